/* A type in a header that the user cannot edit is refused with advice, and the advice works. */
#include "workspace.h"

TestSuite(extents, WORKSPACE);

/* `member` is refused with `advice`, and accepted once `declarations` follow the command. */
static void expect_mended(const char *vendor, const char *member, const char *advice,
                          const char *declarations)
{
    SUCCEEDS("mkdir -p system");
    test_write_file("system/vendor.h", vendor);
    const char *const header =
        text_of(INCLUDE_IDEM "#include <vendor.h>\n"
                             "typedef struct IDEM_COMMAND { IDEM_KEY int id; %s } a;\n"
                             "IDEM_HANDLER idem_status on_a(idem_call *, const a *);\n",
                member);
    test_write_file("a.h", header);
    FAILS_WITH(advice, "\"$GEN\" --no-lock -o a a.h -- -isystem system");
    test_write_file("a.h", text_of("%s%s\n", header, declarations ? declarations : advice));
    SUCCEEDS("\"$GEN\" --no-lock -o a a.h -- -isystem system\n"
             "gcc $FLAGS -isystem system -fsyntax-only a.idem.c\n"
             "echo '#include \"a.idem.h\"' | clang++ $FLAGS -isystem system -fsyntax-only -xc++ -");
}

Test(extents, a_length_in_an_unnamed_struct_is_named_by_its_path)
{
    expect_mended("struct m { struct { unsigned memo_len; char *memo_val; } memo; };",
                  "struct m m;",
                  "IDEM_FOREIGN_FIELD(struct m, memo.memo_val, IDEM_COUNT(memo_len));", NULL);
}

Test(extents, a_library_pair_needs_no_telling_names)
{
    expect_mended("typedef struct { char *dptr; int dsize; } datum;", "datum d;",
                  "IDEM_FOREIGN_FIELD(datum, dptr, IDEM_COUNT(dsize));", NULL);
}

Test(extents, a_length_may_have_two_names)
{
    expect_mended(
        "struct frame { union { unsigned char len, dlc; }; char a, b; unsigned char data[8]; };\n"
        "IDEM_FOREIGN_FIELD(struct frame, dlc, IDEM_IGNORE);\n",
        "struct frame f;", "IDEM_FOREIGN_FIELD(struct frame, data, IDEM_COUNT(len));", NULL);
}

Test(extents, a_capacity_is_left_out)
{
    expect_mended("struct buf { char *ptr; long asize, size; };\n"
                  "IDEM_FOREIGN_FIELD(struct buf, ptr, IDEM_COUNT(size));",
                  "struct buf b;", "IDEM_FOREIGN_FIELD(struct buf, asize, IDEM_IGNORE);", NULL);
}

Test(extents, the_head_of_a_larger_object_is_refused)
{
    expect_mended("typedef struct { int type; long refcount; } json;", "IDEM_OPTIONAL json *j;",
                  "[partial-type]", "IDEM_FOREIGN(json, IDEM_FIXED);");
    expect_mended("struct head { unsigned msg_len; int kind; };", "IDEM_OPTIONAL struct head *h;",
                  "[partial-type]", "IDEM_FOREIGN(struct head, IDEM_FIXED);");
    expect_mended("typedef char *sds;", "sds s;", "[partial-type]",
                  "IDEM_FOREIGN(sds, IDEM_TEXT);");
    expect_mended("#include <sys/select.h>", "__sigset_t s;", "[partial-type]",
                  "IDEM_FOREIGN(__sigset_t, IDEM_IGNORE);");
}

Test(extents, a_key_of_several_fields_becomes_bytes)
{
    expect_mended("struct guid { unsigned a; unsigned short b, c; unsigned char d[8]; };",
                  "IDEM_KEY struct guid guid;", "IDEM_FOREIGN(struct guid, IDEM_BYTES);", NULL);
}

Test(extents, an_anonymous_union_is_tagged_through_its_members)
{
    expect_mended("struct pay { int how; union { int card; const char *iban; }; };",
                  "struct pay p;",
                  "IDEM_FOREIGN_FIELD(struct pay, card, IDEM_TAG(field) IDEM_CASE(value));",
                  "IDEM_FOREIGN_FIELD(struct pay, card, IDEM_TAG(how) IDEM_CASE(1));\n"
                  "IDEM_FOREIGN_FIELD(struct pay, iban, IDEM_CASE(2, 3));");
}
