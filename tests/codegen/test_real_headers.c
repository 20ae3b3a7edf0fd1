/* Valid headers and builds, as code that was not written for idem has them. */
#include "workspace.h"

#define HANDLER "IDEM_HANDLER idem_status on_a(idem_call *, const a *);\n"
#define KEYED(members) "typedef struct IDEM_COMMAND { IDEM_KEY int id; " members " } a;\n" HANDLER

TestSuite(real_headers, WORKSPACE);

static void expect_accepted(const char *header)
{
    test_write_file("a.h", header);
    SUCCEEDS("\"$GEN\" -o a a.h && for cc in gcc clang; do $cc $FLAGS -c a.idem.c; done");
}

Test(real_headers, generated_code_compiles_as_c99_and_under_rare_warnings)
{
    test_write_file("a.h",
                    INCLUDE_IDEM "#include <stdio.h>\n" KEYED("char code[4]; unsigned on : 1;"));
    SUCCEEDS("\"$GEN\" -o a a.h -- -std=c99\n"
             "gcc $FLAGS -std=c99 -pedantic-errors -Wc++-compat -Wunused-const-variable=2"
             " -c a.idem.c\n"
             "clang $FLAGS -std=c99 -pedantic-errors -c a.idem.c\n"
             "clang $FLAGS -Weverything -Wno-padded -c a.idem.c");
}

Test(real_headers, a_cxx_compiler_is_told_to_leave_the_tables_to_c)
{
    test_write_file("a.h", INCLUDE_IDEM KEYED(""));
    FAILS_WITH("compile this file as C",
               "\"$GEN\" -o a a.h && g++ $FLAGS -Wfatal-errors -fsyntax-only a.idem.c");
}

Test(real_headers, qualifiers_make_no_difference)
{
    expect_accepted(INCLUDE_IDEM "typedef const struct { unsigned on : 1; } fixed;\n" KEYED(
        "fixed flags; IDEM_COUNT(id) volatile uint8_t *port;"
        "IDEM_COUNT(id) const volatile void *memory;"));
}

Test(real_headers, macros_named_after_attributes_are_harmless)
{
    expect_accepted(INCLUDE_IDEM
                    "#define unused __attribute__((unused))\n"
                    "#define aligned(n) __attribute__((aligned(n)))\n" KEYED("int on : 2;"));
}

Test(real_headers, a_ttl_or_case_may_use_a_macro_that_is_undefined_later)
{
    expect_accepted(INCLUDE_IDEM "#define DAY 86400\n#define CARD 3\n"
                                 "typedef struct IDEM_COMMAND IDEM_TTL(2 * DAY) { IDEM_KEY int id;"
                                 " IDEM_TAG(id) union { IDEM_CASE(CARD) int card; }; } a;\n" HANDLER
                                 "#undef DAY\n# undef CARD\n");
    CONTAINS(test_read_file("a.idem.c"), ".ttl_s = 2 * 86400,");
    CONTAINS(test_read_file("a.idem.c"), "(const int64_t[]){ 3 }");
}

Test(real_headers, identifiers_need_not_be_ascii)
{
    expect_accepted(INCLUDE_IDEM "typedef struct IDEM_COMMAND { int id; } caf\xc3\xa9;\n"
                                 "IDEM_HANDLER idem_status h(idem_call *, const caf\xc3\xa9 *);\n"
                                 "/* Unlike \xe2\x80\x9cpay_idempotency_key()\xe2\x80\x9d. */\n");
}

Test(real_headers, accessors_of_a_key_field_are_not_key_functions)
{
    expect_accepted(INCLUDE_IDEM KEYED("") "void a_set_idempotency_key(a *, int);\n"
                                           "bool a_has_idempotency_key(const a *);\n"
                                           "const char *http_idempotency_key(void *connection);\n");
}

Test(real_headers, a_macro_may_give_a_key_function_a_prefix)
{
    expect_accepted(INCLUDE_IDEM "#define b_idempotency_key acme_b_idempotency_key\n"
                                 "typedef struct IDEM_COMMAND { int id; } a;\n" HANDLER
                                 "typedef struct IDEM_COMMAND { int id; } b;\n"
                                 "const char *b_idempotency_key(const b *);\n"
                                 "IDEM_HANDLER idem_status on_b(idem_call *, const b *);\n");
    CONTAINS(test_read_file("a.idem.c"), "return acme_b_idempotency_key(");
}

Test(real_headers, rusage_is_stored_by_its_public_names)
{
    expect_accepted(INCLUDE_IDEM "#include <sys/resource.h>\n" KEYED("struct rusage used;"));
    CONTAINS(test_read_file("a.idem.c"), "IDEM_FIELD(\"ru_maxrss\"");
    LACKS(test_read_file("a.idem.c"), "IDEM_FIELD(\"ru_maxrss_word\"");
}

Test(real_headers, an_error_in_a_system_struct_points_to_the_field_that_holds_it)
{
    test_write_file("a.h", INCLUDE_IDEM "#include <sys/uio.h>\n" KEYED("struct iovec part;"));
    FAILS_WITH("a.h:4:61: note: 'part' leads there", "\"$GEN\" -o a a.h");
}

Test(real_headers, a_codec_for_another_type_of_the_same_size_is_refused)
{
    test_write_file("a.h",
                    INCLUDE_IDEM "#include <idem/map.h>\n"
                                 "int p(struct msgpack_packer *, const long double *);\n"
                                 "int u(const struct msgpack_object *, long double *, idem_arena "
                                 "*);\n" KEYED("IDEM_CODEC(p, u) NUMBER amount;"));
    SUCCEEDS("\"$GEN\" -o a a.h -- '-DNUMBER=long double'");
    FAILS_WITH("[bad-codec]", "\"$GEN\" -o a a.h -- '-DNUMBER=_Complex double'");
}

Test(real_headers, types_that_only_gcc_has_may_stand_anywhere)
{
    test_write_file("a.h", INCLUDE_IDEM
                    "_Decimal64 add(_Decimal32, _Decimal128, _Float128);\n"
                    "static const _Decimal64 cent = 0.01DD;\n_Float32 ratio(_Float64x);\n"
                    "#include <math.h>\n" KEYED("MARK _Decimal64 amount; _Float64 rate;"));
    FAILS_WITH("holds '_Decimal64'", "\"$GEN\" -o a a.h -- -DMARK= -D_GNU_SOURCE");
    PRINTED("add IDEM_BYTES");
    SUCCEEDS("\"$GEN\" -o a a.h --depfile a.d -- -DMARK=IDEM_BYTES\n"
             "gcc $FLAGS -Wno-pedantic -DMARK=IDEM_BYTES -c a.idem.c");
    LACKS(test_read_file("a.d"), "prelude");
}

Test(real_headers, a_cxx_header_is_told_what_to_move)
{
    test_write_file("a.h", INCLUDE_IDEM "#include <cstddef>\n" KEYED("std::size_t size;"));
    FAILS_WITH("this compiles as C++, and idem-gen reads C", "\"$GEN\" -o a a.h -- -std=c11");
    LACKS(printed(), "-I flags");
}

Test(real_headers, a_wildcard_that_takes_in_the_last_output_changes_nothing)
{
    test_write_file("a.h", INCLUDE_IDEM KEYED(""));
    SUCCEEDS("\"$GEN\" -o a *.h && cp a.idem.h first && \"$GEN\" -o a *.h && cmp first a.idem.h");
    FAILS_WITH("is the output", "\"$GEN\" -o a a.idem.h");
    FAILS_WITH("idem_map is a type", "\"$GEN\" -o build/idem a.h");
}

Test(real_headers, a_header_that_includes_its_own_output_is_told_so)
{
    test_write_file("a.h", INCLUDE_IDEM KEYED("") "#include \"a.idem.h\"\n");
    FAILS_WITH("cannot include the file that is generated from it", "\"$GEN\" -o a a.h");
}

Test(real_headers, two_maps_compile_in_a_unity_build)
{
    test_write_file("a.h", INCLUDE_IDEM KEYED(""));
    test_write_file("all.c", "#include \"a.idem.c\"\n#include \"b.idem.c\"\n");
    SUCCEEDS("sed 's/\\(\\b\\|_\\)a\\b/\\1b/g' a.h >b.h && \"$GEN\" -o a a.h && \"$GEN\" -o b b.h\n"
             "gcc $FLAGS -c all.c");
}
