/* What idem-gen cannot see must still break the build, at compile or link time. */
#include "workspace.h"

#include <stdio.h>

#define SEEN_DIFFERENTLY "give idem-gen the compiler's flags"
#define RERUN "rerun it with the flags"
#define HANDLER(name) \
    "IDEM_HANDLER static inline idem_status on_" name "(idem_call *call, const " name " *cmd)\n" \
    "{ (void)call; (void)cmd; return IDEM_OK; }\n"
#define KEYLESS(name) "typedef struct IDEM_COMMAND { int id; } " name ";\n" HANDLER(name)

TestSuite(guards, WORKSPACE);

/* `members` compile as idem-gen saw them, but not with EXTRA defined, even with warnings off. */
static void expect_caught(const char *members, const char *message)
{
    char header[1024];
    snprintf(header, sizeof header,
             INCLUDE_IDEM "#ifdef EXTRA\n#define EITHER(seen, unseen) unseen\n"
                          "#else\n#define EITHER(seen, unseen) seen\n#endif\n"
                          "typedef struct IDEM_COMMAND { %s } a;\n" HANDLER("a"),
             members);
    test_write_file("a.h", header);
    SUCCEEDS("\"$GEN\" --no-lock -o a a.h && gcc $FLAGS -fsyntax-only a.idem.c");
    FAILS_WITH(message, "gcc -Iidem-headers -w -DEXTRA -fsyntax-only a.idem.c");
    FAILS_WITH("error", "clang -Iidem-headers -w -DEXTRA -fsyntax-only a.idem.c");
}

Test(guards, an_unseen_member_fails_to_compile)
{
    expect_caught("IDEM_KEY char id; EITHER(, char in_padding;) int64_t amount;", SEEN_DIFFERENTLY);
    expect_caught("IDEM_KEY char id[8]; EITHER(, int last[2];)", SEEN_DIFFERENTLY);
    expect_caught("EITHER(, int first;) IDEM_KEY char id[8];", RERUN);
    expect_caught("int keyless; EITHER(, const char *key;)", SEEN_DIFFERENTLY);
}

Test(guards, an_unseen_member_of_an_anonymous_or_flexible_struct_fails_to_compile)
{
    test_write_file("a.h", INCLUDE_IDEM
                    "typedef struct IDEM_COMMAND { IDEM_KEY int id; struct { int x;\n"
                    "#ifdef INNER\n int y;\n#endif\n };\n#ifdef OUTER\n int z;\n#endif\n"
                    "IDEM_COUNT(id) char text[]; } a;\n" HANDLER("a"));
    SUCCEEDS("\"$GEN\" -o a a.h && gcc $FLAGS -fsyntax-only a.idem.c");
    FAILS_WITH("missing initializer", "gcc -Iidem-headers -DINNER -fsyntax-only a.idem.c");
    FAILS_WITH("missing initializer", "gcc -Iidem-headers -DOUTER -fsyntax-only a.idem.c");
}

Test(guards, a_member_of_another_kind_fails_to_compile)
{
    expect_caught("IDEM_KEY EITHER(const char *id, char id[8]);", RERUN);
    expect_caught("IDEM_KEY EITHER(char id[8], const char *id);", RERUN);
    expect_caught("IDEM_KEY EITHER(int, double) id;", "_Generic");
}

Test(guards, an_unseen_annotation_fails_to_compile)
{
    expect_caught("\n#ifdef EXTRA\nIDEM_KEY\n#endif\nint id;", "other annotations");
    expect_caught("IDEM_KEY int id; IDEM_TAG(id) union { IDEM_CASE(1) int x;\n"
                  "#ifdef EXTRA\nIDEM_CASE(2) int y;\n#endif\n};",
                  "other annotations");
}

Test(guards, an_annotation_in_a_source_file_fails_to_compile)
{
    test_write_file("a.h", INCLUDE_IDEM
                    "struct a { IDEM_KEY int id : 4; IDEM_IGNORE union { int b; }; };\n"
                    "IDEM_RERUN idem_status on_a(idem_call *, const void *);\n");
    test_write_file("a.c", "#include \"a.h\"\nBEFORE\n"
                           "MARK idem_status on_a(idem_call *, const void *);\n");
    static const char *const compilers[] = { "gcc -xc", "clang -xc", "g++ -xc++", "clang++ -xc++" };
    static const char *const marks[] = {
        "-DBEFORE= -DMARK=IDEM_AT_MOST_ONCE",
        "-DMARK= '-DBEFORE=struct IDEM_COMMAND IDEM_TTL(5) b { int id; };'",
        "-DMARK= '-DBEFORE=IDEM_FOREIGN_FIELD(struct a, b, IDEM_IGNORE);'",
    };
    for (size_t i = 0; i < sizeof compilers / sizeof *compilers; i++) {
        /* An editor opens a header by itself, and IDEM_HANDLER is never lost in silence. */
        SUCCEEDS("%s $FLAGS -Wno-pedantic -fsyntax-only -DBEFORE= -DMARK=IDEM_HANDLER a.c\n"
                 "sed 1d a.h >alone.h && %s $FLAGS -Wno-pedantic -fsyntax-only alone.h",
                 compilers[i], compilers[i]);
        for (size_t j = 0; j < sizeof marks / sizeof *marks; j++)
            FAILS_WITH("move_this_annotation_to_a_header_that_idem_gen_reads",
                       "%s -Iidem-headers -w -fsyntax-only %s a.c", compilers[i], marks[j]);
    }
}

Test(guards, a_ttl_with_another_value_fails_to_compile)
{
    test_write_file(
        "a.h", INCLUDE_IDEM
        "typedef struct IDEM_COMMAND IDEM_TTL(TTL) { IDEM_KEY int id; } a;\n" HANDLER("a"));
    FAILS_WITH(RERUN, "\"$GEN\" -o a a.h -- -DTTL=60 && gcc $FLAGS -DTTL=0 -c a.idem.c");
}

Test(guards, other_idem_headers_fail_to_compile)
{
    test_write_file("a.h", INCLUDE_IDEM KEYLESS("a"));
    FAILS_WITH("a.idem.h does not match these idem headers",
               "\"$GEN\" -o a a.h && mkdir idem\n"
               "sed 's/define IDEM_GEN_ABI/& 100 +/' idem-headers/idem/map.h >idem/map.h\n"
               "gcc $FLAGS -c a.idem.c");
}

Test(guards, an_unseen_key_function_fails_to_compile_or_link)
{
    test_write_file("a.h", INCLUDE_IDEM KEYLESS("a"));
    test_write_file("key.c", "#include HEADER\n"
                             "const char *NAME(const a *cmd) { return cmd->id ? \"k\" : NULL; }\n"
                             "int main(void) { return 0; }\n");
    SUCCEEDS("\"$GEN\" -o a a.h && gcc $FLAGS -c a.idem.c");
    SUCCEEDS("gcc $FLAGS '-DHEADER=\"a.idem.h\"' -DNAME=unrelated key.c a.idem.o && ./a.out");
    FAILS_WITH("declare it in a header that idem-gen reads",
               "gcc $FLAGS '-DHEADER=\"a.idem.h\"' -DNAME=a_idempotency_key -c key.c");

    static const char *const names[] = { "a_idempotency_key", "on_a_idempotency_key",
                                         "idempotency_key" };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        FAILS_WITH("declare_this_in_a_header_that_idem_gen_reads",
                   "gcc $FLAGS '-DHEADER=\"a.h\"' -DNAME=%s key.c a.idem.o", names[i]);
}

Test(guards, a_key_function_for_a_type_with_a_suffix_fails_to_link)
{
    test_write_file("a.h", INCLUDE_IDEM KEYLESS("pay_t"));
    test_write_file("key.c", "const char *pay_idempotency_key(void) { return 0; }\n"
                             "int main(void) { return 0; }\n");
    FAILS_WITH("declare_this_in_a_header", "\"$GEN\" -o a a.h && gcc $FLAGS key.c a.idem.c");
}

Test(guards, a_key_function_of_any_name_under_an_unseen_if_fails_to_compile)
{
    test_write_file("a.h",
                    INCLUDE_IDEM KEYLESS("a") "#ifdef EXTRA\n"
                                              "const char *shop_idempotency_key (const a *);\n"
                                              "#endif\n");
    SUCCEEDS("\"$GEN\" -o a a.h && gcc $FLAGS -fsyntax-only a.idem.c");
    FAILS_WITH(SEEN_DIFFERENTLY, "gcc $FLAGS -DEXTRA -fsyntax-only a.idem.c");
}

Test(guards, a_key_function_that_is_a_macro_fails_to_compile)
{
    test_write_file("a.h", INCLUDE_IDEM KEYLESS("a") "#define a_idempotency_key(cmd) \"k\"\n");
    FAILS_WITH("make it a function", "\"$GEN\" -o a a.h && gcc $FLAGS -fsyntax-only a.idem.c");
}

Test(guards, a_shared_command_that_is_keyed_in_one_map_only_fails_to_link)
{
    test_write_file("a.h", INCLUDE_IDEM KEYLESS("a"));
    test_write_file("b.h", "#include \"a.h\"\n"
                           "static inline const char *my_idempotency_key(const a *cmd)\n"
                           "{ return cmd->id ? \"k\" : NULL; }\n");
    test_write_file("main.c", "int main(void) { return 0; }\n");
    SUCCEEDS("\"$GEN\" -o a a.h && \"$GEN\" -o b b.h");
    FAILS_WITH("idem_stored_as_a", "gcc $FLAGS main.c a.idem.c b.idem.c");
}

Test(guards, a_call_to_a_reserved_name_fails_to_link)
{
    test_write_file("a.h", INCLUDE_IDEM KEYLESS("a"));
    test_write_file("main.c",
                    "int idempotency_key(void);\nint main(void) { return idempotency_key(); }\n");
    FAILS_WITH("idempotency_key", "\"$GEN\" -o a a.h && gcc $FLAGS main.c a.idem.c");
}

Test(guards, one_stored_name_in_two_maps_fails_to_link)
{
    test_write_file("a.h", INCLUDE_IDEM KEYLESS("a"));
    test_write_file("b.h", INCLUDE_IDEM
                    "typedef struct IDEM_COMMAND IDEM_NAME(\"a\") { int id; } b;\n" HANDLER("b"));
    test_write_file("main.c", "int main(void) { return 0; }\n");
    SUCCEEDS("\"$GEN\" -o a a.h && \"$GEN\" -o b b.h");
    FAILS_WITH("idem_stored_as_a", "gcc $FLAGS main.c a.idem.c b.idem.c");
    FAILS_WITH("idem_stored_as_a", "gcc $FLAGS -flto main.c a.idem.c b.idem.c");
}

Test(guards, two_maps_may_share_the_commands_of_a_header)
{
    test_write_file("shared.h",
                    INCLUDE_IDEM KEYLESS(
                        "common") "typedef struct IDEM_COMMAND { IDEM_KEY int id; } only_b;\n");
    test_write_file("a.h", "#pragma once\n#include \"shared.h\"\n" KEYLESS("a"));
    test_write_file("b.h", "#include \"a.idem.h\"\n" HANDLER("only_b"));
    test_write_file("main.c",
                    "#include \"a.idem.h\"\n#include \"b.idem.h\"\n"
                    "int main(void) { return a_map.command_count * 10 + b_map.command_count; }\n");
    SUCCEEDS("\"$GEN\" -o a a.h && \"$GEN\" -o b b.h");
    cr_assert_eq(run("gcc $FLAGS main.c a.idem.c b.idem.c && ./a.out"), 23, "%s", printed());
    cr_assert_eq(run("gcc $FLAGS -O2 -flto main.c a.idem.c b.idem.c && ./a.out"), 23, "%s",
                 printed());
}
