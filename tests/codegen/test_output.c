#include "workspace.h"

#define SHOP "\"$SOURCE/examples/shop/shop.h\""
#define GOLDEN "\"$SOURCE/tests/codegen/golden\""

TestSuite(output, WORKSPACE);

static void expect_clean_compile(const char *name)
{
    SUCCEEDS("for cc in gcc clang; do\n"
             "  $cc -std=c11 -D_GNU_SOURCE $FLAGS -Wconversion -Wshadow -Wcast-qual -Wundef"
             " -Wwrite-strings -Wmissing-prototypes -c %s.idem.c\n"
             "done",
             name);
}

static void generate(const char *name)
{
    SUCCEEDS("cp " GOLDEN "/%s.h . && \"$GEN\" -o %s %s.h -- -D_GNU_SOURCE", name, name, name);
    expect_clean_compile(name);
}

Test(output, the_three_strategies_match_their_golden_files)
{
    SUCCEEDS("cp " SHOP " . && \"$GEN\" -o shop \"$PWD/shop.h\"");
    expect_golden("shop");
    expect_clean_compile("shop");
}

Test(output, every_type_matches_its_golden_files)
{
    generate("types");
    expect_golden("types");
}

Test(output, unions_and_codecs_match_their_golden_files)
{
    generate("unions");
    expect_golden("unions");
}

Test(output, every_kind_of_key_matches_its_golden_files)
{
    generate("keys");
    expect_golden("keys");
}

Test(output, events_and_their_handlers_match_their_golden_files)
{
    generate("events");
    expect_golden("events");
}

Test(output, routes_match_their_golden_files)
{
    generate("routes");
    expect_golden("routes");
    SUCCEEDS("\"$GEN\" --list routes.h | grep -E '^POST /v1/payments +required +create_payment "
             "+604800'");
    SUCCEEDS("\"$GEN\" --list=json routes.h | grep -F '\"keep\": \"+5xx, -404\", \"ttl_s\": null, "
             "\"rerun\": true}'");
}

Test(output, recovery_and_labels_match_their_golden_files)
{
    generate("recovery");
    expect_golden("recovery");
    SUCCEEDS("\"$GEN\" --json recovery.h");
    PRINTED("\"recovery\": \"ask_bank\", "
            "\"labels\": [\"amount\", \"from.desk\", \"from.tenant\", \"urgent\"]");
    PRINTED("\"durable\": true");
}

Test(output, defaults_and_former_keys_match_their_golden_files)
{
    generate("changes");
    expect_golden("changes");
}

Test(output, system_types_compile_without_their_padding)
{
    generate("system");
    CONTAINS(test_read_file("system.idem.c"), "IDEM_FIELD(\"st_size\"");
    LACKS(test_read_file("system.idem.c"), "IDEM_FIELD(\"sin_zero\"");
}

Test(output, crlf_a_bom_and_odd_comments_change_nothing)
{
    SUCCEEDS("{ printf '\\357\\273\\277/* \\303\\251 \\377 */'; sed 's/$/\\r/' " GOLDEN
             "/keys.h; } >keys.h\n"
             "\"$GEN\" -o keys keys.h");
    expect_golden("keys");
}

Test(output, another_target_gives_the_same_bytes_and_they_compile_for_it)
{
    SUCCEEDS("cp " GOLDEN "/types.h .\n"
             "target='--target=armv7-linux-gnueabihf -ffreestanding -fshort-enums'\n"
             "\"$GEN\" -o types types.h -- $target\n"
             "clang $target $FLAGS -c types.idem.c");
    expect_golden("types");
}

Test(output, cxx_can_dispatch_and_define_handlers)
{
    test_write_file("use.cpp",
                    "#include \"shop.idem.h\"\n"
                    "idem_status set_name(idem_call *, const rename_user *) { return IDEM_OK; }\n"
                    "idem_status use(idem_bus *bus, const process_payment &cmd, payment &paid)\n"
                    "{ idem_reply reply = IDEM_REPLY_INIT;\n"
                    "  return process_payment_dispatch(bus, &cmd, &paid, &reply); }\n");
    SUCCEEDS("cp " SHOP " . && \"$GEN\" -o shop shop.h\n"
             "for cxx in g++ clang++; do\n"
             "  $cxx -std=c++11 $FLAGS -c use.cpp\n"
             "  nm use.o | grep ' T set_name$'\n"
             "done");
}

Test(output, names_in_a_header_do_not_collide_with_generated_ones)
{
    test_write_file("plain.h", INCLUDE_IDEM
                    "typedef struct { char id[4]; } reply;\n"
                    "struct cmd { struct { union { int a; char b[9]; }; int c; }; int d[2][2]; };\n"
                    "typedef struct IDEM_COMMAND { IDEM_KEY int id; reply r; } cmd;\n"
                    "struct IDEM_COMMAND bus { struct cmd value; _Atomic(void *) end; };\n"
                    "extern int cmd_command, context;\n"
                    "IDEM_HANDLER idem_status call(idem_call *, const cmd *, reply *);\n"
                    "IDEM_HANDLER idem_status result(idem_call *, const struct bus *);\n");
    SUCCEEDS("\"$GEN\" -o my-plain.v2 plain.h && grep my_plain_v2_map my-plain.v2.idem.h");
    expect_clean_compile("my-plain.v2");
}
