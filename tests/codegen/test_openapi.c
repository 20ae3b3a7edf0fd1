/* idem-gen --openapi. The suite `openapi` gives its output to public tools. */
#include "workspace.h"

#define API "\"$SOURCE/tests/codegen/golden/api.h\""

TestSuite(openapi, WORKSPACE);

Test(openapi, the_document_matches_its_golden_file)
{
    SUCCEEDS("\"$GEN\" --openapi " API " >api.json\n"
             "%s api.json \"$SOURCE/tests/codegen/golden/api.json.expected\"",
             getenv("IDEM_UPDATE_GOLDEN") ? "cp" : "diff -u");
}

Test(openapi, it_is_the_same_from_any_folder_and_beside_the_code)
{
    SUCCEEDS("mkdir a && cp " API " a && \"$GEN\" --openapi " API " >printed\n"
             "\"$GEN\" -o b/api --openapi=c/api.json --depfile api.d a/api.h -- -funsigned-char\n"
             "cmp printed c/api.json && test -s b/api.idem.c && grep -q 'c/api.json:' api.d");
}

Test(openapi, alone_it_writes_no_code_and_no_lock_file)
{
    SUCCEEDS("cp " API " . && \"$GEN\" --openapi=api.json --depfile api.d api.h\n"
             "grep -q '^api.json:' api.d && test \"$(echo api.*)\" = 'api.d api.h api.json'");
}

Test(openapi, names_stay_text)
{
    SUCCEEDS(
        "cat >odd.h <<'END'\n#include <idem/http.h>\n"
        "typedef struct { IDEM_NAME(\"a\\\"%%s\\\\\") IDEM_DEFAULT(\"\\n\\\"\") char *x; } größe;\n"
        "typedef struct IDEM_COMMAND { IDEM_KEY char id[9]; größe size; } odd;\n"
        "IDEM_ROUTE(\"POST /\") IDEM_HANDLER idem_status run(idem_call *, const odd *);\nEND\n"
        "\"$GEN\" --openapi odd.h >odd.json\n"
        "jq -e '.paths.\"/\".post.parameters[0].schema.maxLength == 8' odd.json\n"
        "jq -e '.components.schemas | all(keys[]; test(\"^[A-Za-z0-9._-]+$\"))' odd.json\n"
        "jq -e '[.. | .\"a\\\"%%s\\\\\"? | values][0].default == \"\\n\\\"\"' odd.json");
}

Test(openapi, a_result_may_hold_an_enums_value_that_has_no_name)
{
    SUCCEEDS("cat >tag.h <<'END'\n#include <idem/http.h>\n"
             "typedef enum { PAID = 1 } state;\n"
             "typedef struct { state is; IDEM_TAG(is) union { IDEM_CASE(0, 1) int n; }; } done;\n"
             "typedef struct IDEM_COMMAND { IDEM_KEY char id[9]; } pay;\n"
             "IDEM_ROUTE(\"/\") IDEM_HANDLER idem_status run(idem_call *, const pay *, done *);\n"
             "END\n\"$GEN\" --openapi tag.h | jq '.components.schemas.\"done-Output\"' >done\n"
             "jq -e '.properties.is.anyOf[1].type == \"integer\"' done\n"
             "jq -e '.allOf[0].then.properties.is.enum == [0, \"PAID\"]' done");
}

Test(openapi, headers_with_no_route_on_a_command_are_refused)
{
    FAILS_WITH(
        "nothing to describe",
        "cp \"$SOURCE/examples/shop/shop.h\" . && \"$GEN\" -o shop --openapi=shop.json shop.h");
    SUCCEEDS("test \"$(echo shop.*)\" = shop.h");
}

Test(openapi, a_wrong_command_line_says_what_to_write)
{
    FAILS_WITH("write --openapi=api.json", "\"$GEN\" --openapi api.json " API);
    FAILS_WITH("would both print", "\"$GEN\" --openapi --list " API);
    FAILS_WITH("needs a file name", "\"$GEN\" --openapi= " API);
    FAILS_WITH("--depfile needs", "\"$GEN\" --openapi --depfile api.d " API);
}
