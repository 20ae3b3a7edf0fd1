#include "helpers.h"
#include "samples.idem.h"

#include <malloc.h>

#define TYPE(type) TYPE_IN(samples_map, type)
#define DECODED(type, notation) ((const type *)decoded(TYPE(type), packed(notation)))
#define REFUSED(type, notation, words) expect_refused(TYPE(type), packed(notation), words)

Test(decode, names_may_come_in_any_order_and_any_width)
{
    const point *p = DECODED(point, "<df00000002-db0000000179-d3ffffffffffffffff-d90178-cd0007>");
    cr_expect(p->x == 7 && p->y == -1);
}

Test(decode, a_number_is_taken_in_any_form_that_holds_it_exactly)
{
    const numbers *n = DECODED(numbers, "{flag:1 i8:-128.0 u8:true f32:16777216 f64:-3}");
    cr_expect(n->flag && n->i8 == -128 && n->u8 == 1 && n->f32 == 16777216 && n->f64 == -3);
}

Test(decode, a_number_that_does_not_fit_is_refused)
{
    const char *const cases[] = {
        "{flag:2}",
        "{flag:-1}",
        "{flag:256}",
        "{i8:128}",
        "{i8:-129}",
        "{i16:32768}",
        "{i32:-2147483649}",
        "{i64:9223372036854775808}",
        "{u8:256}",
        "{u8:-1}",
        "{u16:65536}",
        "{u32:4294967296}",
        "{u64:-1}",
        "{i8:18446744073709551615}",
        "{i32:0.5}",
        "{i32:'1'}",
        "{u64:18446744073709551616.0}",
        "{i64:<cb7ff8000000000000>}",
        "{f32:0.1}",
        "{f32:1.0e39}",
        "{f32:16777217}",
        "{f64:9007199254740993}",
        "{f64:18446744073709551615}",
        "{f64:[]}",
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        REFUSED(numbers, cases[i], "does not fit");
    REFUSED(numbers, "{i8:nil}", "field 'i8' of the stored result holds another type");
    REFUSED(squeezed, "{small:4}", "does not fit");
    REFUSED(squeezed, "{mask:512}", "does not fit");
    REFUSED(squeezed, "{mask:-1}", "does not fit");
    REFUSED(squeezed, "{on:2}", "does not fit");
}

Test(decode, text_and_bytes_are_never_cut)
{
    cr_expect_arr_eq(DECODED(runs, "{text:'full'}")->text, "full", 4);
    REFUSED(runs, "{text:'fuller'}", "longer than its array");
    REFUSED(runs, "{letter:'ab'}", "longer than its array");
    REFUSED(runs, "{bytes:<c40401020304>}", "longer than its array");
    REFUSED(runs, "{text:<a3610062>}", "NUL inside");
    REFUSED(runs, "{string:<a3610062>}", "NUL inside");
    REFUSED(runs, "{string:1}", "another type");
    REFUSED(runs, "{blob:[1]}", "another type");
    REFUSED(lists, "{grid:[[1 2] [1 2 3]]}", "'grid[1]'");
}

Test(decode, nil_is_empty_for_what_was_once_a_pointer)
{
    cr_expect_str_empty(DECODED(runs, "{text:nil}")->text);
    cr_expect_eq(DECODED(lists, "{slots:nil used:0}")->used, 0);
    REFUSED(lists, "{grid:nil}", "another type");
}

Test(decode, a_missing_count_is_taken_from_its_data)
{
    const lists *l = DECODED(lists, "{values:[1 2] labels:['a' 'b'] slots:[{}]}");
    cr_expect(l->n == 2 && l->used == 1 && l->values[1] == 2);
    cr_expect_eq(DECODED(runs, "{blob:'abc'}")->blob_size, 3);
}

Test(decode, a_count_must_agree_with_its_data)
{
    REFUSED(lists, "{used:2 slots:[{}]}", "disagree");
    REFUSED(lists, "{slots:[{}] used:2}", "disagree");
    REFUSED(lists, "{slots:[{}] used:-1}", "disagree");
    REFUSED(lists, "{labels:['a'] values:[1 2]}", "disagree");
    REFUSED(lists, "{n:1 labels:nil values:[1]}", "disagree");
    REFUSED(lists, "{n:1 labels:['a']}", "'values'");
    REFUSED(lists, "{values:[1]}", "'labels'");
    REFUSED(lists, "{used:4}", "past the end");
    REFUSED(lists, "{used:-1}", "negative");
    REFUSED(lists, "{slots:[{} {} {} {}]}", "longer than its array");

    unsigned char too_many[9 + 256] = "\x81\xa4"
                                      "blob\xc5\x01";
    expect_refused(TYPE(runs), (idem_bytes){ too_many, sizeof too_many }, "does not fit");
}

Test(decode, a_tag_may_follow_its_union)
{
    cr_expect_str_eq(DECODED(method, "{as:{card:'visa'} gone:[1 {}] kind:1}")->as.card, "visa");
    cr_expect_eq(DECODED(inline_method, "{points:5 kind:4}")->points, 5);
}

Test(decode, a_union_member_must_be_the_one_that_its_tag_selects)
{
    REFUSED(method, "{kind:1 as:{points:4096}}", "'as.points'");
    REFUSED(method, "{as:{points:4096} kind:1}", "its tag");
    REFUSED(method, "{kind:1 as:{card:'a' points:4096}}", "its tag");
    REFUSED(method, "{as:{card:'a'}}", "its tag");
    REFUSED(inline_method, "{points:4096 kind:1}", "its tag");
    REFUSED(inline_method, "{points:4096 kind:4 kind:1}", "twice");
    REFUSED(inline_method, "{kind:4 points:4096 kind:1}", "twice");
}

Test(decode, a_name_may_come_only_once)
{
    REFUSED(point, "{x:1 x:1}", "'x' of the stored result is given twice");
    REFUSED(point, "{x:1 y:2 x:3}", "twice");
    REFUSED(broad, "{g8:1 g8:1}", "twice");
    REFUSED(point, "{1:1}", "not text");
}

Test(decode, the_input_is_exactly_one_map)
{
    REFUSED(point, "<8000>", "bytes after its end");
    REFUSED(point, "nil", "another type");
    REFUSED(point, "[1 2]", "another type");
    REFUSED(point, "<>", "cut short");
    REFUSED(point, "{x:1 y:2 gone:<c1>}", "not msgpack");
    REFUSED(optionals, "{note:[]}", "another type");
    REFUSED(everything, "{price:'free'}", "refused by its unpack function");
}

Test(decode, a_caller_may_not_send_unknown_fields)
{
    everything value;
    cr_expect_eq(decode_as(IDEM_UNKNOWN_REFUSED, TYPE(everything),
                           packed("{lists:{slots:[{x:1 <a27a0a>:2}]}}"), &value),
                 IDEM_ERR_UNREPLAYABLE);
    cr_expect_str_eq(error.message, "field 'lists.slots[0].z?' of the payload is unknown");
}

Test(decode, a_callers_double_is_rounded_to_a_float)
{
    numbers value;
    cr_assert_eq(decode_as(IDEM_UNKNOWN_REFUSED, TYPE(numbers), packed("{f32:0.1}"), &value), 0);
    cr_expect_eq(value.f32, 0.1F);
}

Test(decode, list_elements_are_aligned_for_their_type)
{
    for (int i = 0; i < 4; i++)
        cr_expect_eq((uintptr_t)DECODED(book, "{pages:[{}]}")->pages % _Alignof(page), 0);
}

static idem_bytes repeated(const char *start, const char *piece, size_t times, size_t padding)
{
    idem_buffer out = { .arena = &memory };
    idem_bytes first = packed(start);
    idem_bytes next = packed(piece);
    idem_buffer_append(&out, first.data, first.size);
    for (size_t i = 0; i < times; i++)
        idem_buffer_append(&out, next.data, next.size);
    for (size_t i = 0; i < padding; i++)
        idem_buffer_append(&out, "\x80", 1);
    return idem_buffer_bytes(&out);
}

Test(decode, nesting_is_limited_in_known_unknown_and_custom_fields)
{
    decoded(TYPE(node), repeated("<>", "<81a46c656674>", IDEM_DEPTH_MAX - 1, 1));
    expect_refused(TYPE(node), repeated("<>", "<81a46c656674>", IDEM_DEPTH_MAX, 1), "'...left.");
    expect_refused(TYPE(point), repeated("<81a17a>", "<91>", 100000, 1), "nested too deeply");
    expect_refused(TYPE(custom), repeated("<81a176>", "<91>", 100000, 1), "nested too deeply");
}

static void expect_little_allocated(const idem_type *type, idem_bytes input)
{
    idem_arena own = { 0 };
    void *value = idem_arena_alloc(&memory, type->size);
    cr_expect_eq(idem_decode(type, input, IDEM_UNKNOWN_SKIPPED, value, &own, NULL),
                 IDEM_ERR_UNREPLAYABLE);
    /* The newest block is the largest, and at least half of the whole. */
    cr_expect_leq(own.blocks ? malloc_usable_size(own.blocks) : 0, 64 * input.size + 1024);
    idem_arena_free(&own);
}

Test(decode, a_claimed_length_allocates_nothing_out_of_proportion)
{
    expect_little_allocated(TYPE(book), packed("{pages:<ddffffffff>}"));
    expect_little_allocated(TYPE(runs), packed("{string:<db7fffffff>}"));
    expect_little_allocated(TYPE(custom), packed("{v:<df00ffffff>}"));
    /* Each claim is no more than the bytes that follow it, but they are not all there. */
    expect_little_allocated(TYPE(book), repeated("{pages:<dc1000>}", "{a:1}", 2000, 0));
    expect_little_allocated(TYPE(book), repeated("<>", "{volumes:<dc1000>}", 60, 4096));
    expect_little_allocated(TYPE(custom), repeated("<81a176>", "<dc1000>", 100, 4096));
    /* These are all there, but would take 257 MiB. */
    expect_little_allocated(TYPE(book), repeated("{pages:<dd00010100>}", "<>", 0, 0x10100));
}

Test(decode, a_tag_inside_a_union_counts_only_while_it_is_live)
{
    const formula *f =
        DECODED(formula, "{arguments:[{chars:'x' is_text:1 op:2} {digits:5 op:2}] op:1}");
    cr_expect(f->arity == 2 && f->arguments[1].digits == 5);
    cr_expect_str_eq(f->arguments[0].chars, "x");
    cr_expect(
        same_bytes(encoded(TYPE(formula), f), packed("{op:1 arguments:[{op:2 chars:'x' is_text:1}"
                                                     " {op:2 digits:5 is_text:0}] arity:2}")));
    REFUSED(formula, "{op:1 digits:5}", "its tag");
    REFUSED(formula, "{digits:5 is_text:0 op:1}", "its tag");
    REFUSED(formula, "{op:2 digits:4096 is_text:1}", "its tag");
    REFUSED(formula, "{op:1 arity:1}", "'arguments'");
}
