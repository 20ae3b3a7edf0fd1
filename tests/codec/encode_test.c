#include "helpers.h"
#include "samples.idem.h"

#include <float.h>
#include <math.h>

#define TYPE(type) TYPE_IN(samples_map, type)

/* The value encodes as the notation, and so does what the notation decodes to. */
static void expect_form(const idem_type *type, const void *value, const char *notation)
{
    idem_bytes wanted = packed(notation);
    idem_bytes got = encoded(type, value);
    cr_expect_str_eq(hex(got.data, got.size), hex(wanted.data, wanted.size), "%s", notation);
    cr_expect(same_bytes(encoded(type, decoded(type, wanted)), wanted), "%s", notation);
}

#define EXPECT_FORM(notation, type, ...) expect_form(TYPE(type), &(type){ __VA_ARGS__ }, notation)

Test(encode, numbers_keep_their_extremes)
{
    EXPECT_FORM("{f32:<caff7fffff> f64:<cbfff0000000000000> flag:false i16:-32768 i32:-2147483648"
                " i64:-9223372036854775808 i8:-128 u16:0 u32:0 u64:0 u8:0}",
                numbers, false, INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN, 0, 0, 0, 0, -FLT_MAX,
                -INFINITY);
    EXPECT_FORM("{f32:<ca7fc00000> f64:-0.0 flag:true i16:32767 i32:2147483647"
                " i64:9223372036854775807 i8:127 u16:65535 u32:4294967295"
                " u64:18446744073709551615 u8:255}",
                numbers, true, INT8_MAX, INT16_MAX, INT32_MAX, INT64_MAX, UINT8_MAX, UINT16_MAX,
                UINT32_MAX, UINT64_MAX, NAN, -0.0);
}

Test(encode, text_stops_at_its_nul_or_the_end_of_its_array)
{
    EXPECT_FORM("{blob:<c4020061> blob_size:2 bytes:<c403000100> letter:'z' string:'' text:'full'}",
                runs, "", { 'f', 'u', 'l', 'l' }, 'z', { 0, 1, 0 }, (const unsigned char *)"\0a",
                2);
    EXPECT_FORM("{blob:nil blob_size:0 bytes:<c403000000> letter:'' string:nil text:'a'}", runs,
                .text = { 'a', 0, 'x', 'y' });
}

Test(encode, counted_arrays_stop_at_their_count)
{
    EXPECT_FORM("{grid:[[1 2] [3 0]] labels:['a' nil] n:2 slots:[{x:5 y:6}] used:1 values:[0 -1]}",
                lists, { { 1, 2 }, { 3, 0 } }, { { 5, 6 }, { 7, 8 } }, 1,
                (const char *[]){ "a", NULL }, (int[]){ 0, -1, 9 }, 2);
}

Test(encode, arrays_of_each_integer_type)
{
    EXPECT_FORM("{a:[-1 2] b:[4294967295 2] c:[-4294967296 2] d:[18446744073709551615 2]}",
                integer_arrays, { -1, 2 }, { UINT32_MAX, 2 }, { -(1LL << 32), 2 },
                { UINT64_MAX, 2 });
}

Test(encode, an_array_of_numbers_outgrows_its_buffer)
{
    int64_t values[1000];
    for (int i = 0; i < 1000; i++)
        values[i] = INT64_MIN / (1 + i * i * i);
    const series *copy = decoded(TYPE(series), encoded(TYPE(series), &(series){ values, 1000 }));
    cr_assert_eq(copy->count, 1000);
    cr_expect_arr_eq(copy->values, values, sizeof values);
}

Test(encode, an_empty_list_keeps_whether_it_was_null)
{
    EXPECT_FORM("{grid:[[0 0] [0 0]] labels:nil n:0 slots:[] used:0 values:[]}", lists,
                .values = (int[]){ 1 });
}

Test(encode, an_optional_keeps_null_apart_from_zero)
{
    EXPECT_FORM("{note:nil number:nil place:nil}", optionals, 0);
    EXPECT_FORM("{note:[nil] number:0 place:{x:0 y:0}}", optionals, &(int){ 0 }, &(point){ 0 },
                &(const char *){ NULL });
}

Test(encode, a_union_holds_only_its_live_member)
{
    EXPECT_FORM("{kind:1 as:{card:'visa'}}", method, BY_CARD, .as.card = "visa");
    EXPECT_FORM("{kind:3 as:{bank:{x:1 y:2}}}", method, BY_GIRO, .as.bank = { 1, 2 });
    EXPECT_FORM("{kind:9 as:{}}", method, 9, .as.points = 1);
    EXPECT_FORM("{kind:4 points:7}", inline_method, BY_POINTS, .points = 7);
    EXPECT_FORM("{kind:0}", inline_method, BY_NOTHING, .points = 7);
}

Test(encode, packed_structs_and_bit_fields)
{
    EXPECT_FORM("{mask:511 odd:'o' on:true real:0.5 small:-4 string:'s' wide:4294967296}", squeezed,
                'o', 1ULL << 32, "s", 0.5, -4, 511, true);
}

Test(encode, a_struct_of_many_fields_with_a_union)
{
    broad value = { .a0 = 1, .d5 = 2, .g9 = 2, .two = 3 };
    cr_expect_arr_eq(decoded(TYPE(broad), encoded(TYPE(broad), &value)), &value, sizeof value);
}

Test(encode, ignored_fields_are_left_out_and_custom_ones_kept)
{
    everything value = { .price = { 12, 34 }, .context = &value };
    const everything *copy = decoded(TYPE(everything), encoded(TYPE(everything), &value));
    cr_expect(copy->price.whole == 12 && copy->price.cents == 34 && !copy->context);
}

Test(encode, a_custom_codec_gets_an_aligned_value_from_a_packed_struct)
{
    const packed_prices value = { .first = { 1, 2 }, .second = { 3, 4 } };
    const packed_prices *copy = decoded(TYPE(packed_prices), encoded(TYPE(packed_prices), &value));
    cr_expect(copy->first.whole == 1 && copy->first.cents == 2);
    cr_expect(copy->second.whole == 3 && copy->second.cents == 4);
}

Test(encode, appends_to_what_the_buffer_holds)
{
    idem_buffer out = { .arena = &memory };
    idem_buffer_append(&out, "\x92\x01", 2);
    cr_assert_eq(idem_encode(TYPE(point), &(point){ 1, 2 }, &out, NULL), IDEM_OK);
    cr_assert_eq(idem_encode(TYPE(lists), &(lists){ .used = 4 }, &out, NULL), IDEM_ERR_ARGUMENT);
    cr_expect(same_bytes(idem_buffer_bytes(&out), packed("[1 {x:1 y:2}]")));
}

Test(encode, a_bad_count_is_refused_before_anything_is_read)
{
    expect_unwritable(TYPE(lists), &(lists){ .used = 4 }, "past the end of its array");
    expect_unwritable(TYPE(lists), &(lists){ .used = -1 }, "negative count");
    expect_unwritable(TYPE(lists), &(lists){ .n = 1 }, "'labels'");
    expect_unwritable(TYPE(everything), &(everything){ .runs.blob_size = 1 }, "'runs.blob'");
    static const page one;
    expect_unwritable(TYPE(book), &(book){ .pages = &one, .page_count = SIZE_MAX }, "'pages'");
    expect_unwritable(TYPE(book), &(book){ .pages = &one, .page_count = 1 << 20 }, "256 MiB");
}

Test(encode, a_custom_codec_must_write_one_value)
{
    expect_unwritable(TYPE(custom), &(custom){ 0 }, "refused by its pack function");
    const char *const wrong[] = { "<0102>", "<9201>", "<c1>" };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        expect_unwritable(TYPE(custom), &(custom){ { packed(wrong[i]) } }, "one msgpack value");
    expect_unwritable(TYPE(custom), &(custom){ { { (const void *)"", 0 } } }, "one msgpack value");
}

Test(encode, a_custom_value_shares_the_depth_limit)
{
    unsigned char nest[IDEM_DEPTH_MAX + 1] = { 0 };
    memset(nest, 0x91, IDEM_DEPTH_MAX);
    expect_unwritable(TYPE(custom), &(custom){ { { nest, sizeof nest } } }, "depth limit");
    custom deepest = { { { nest + 1, sizeof nest - 1 } } };
    const custom *copy = decoded(TYPE(custom), encoded(TYPE(custom), &deepest));
    cr_expect(same_bytes(copy->v.raw, deepest.v.raw));
}

Test(encode, the_deepest_value_round_trips_and_one_more_level_is_refused)
{
    node chain[IDEM_DEPTH_MAX + 1] = { [IDEM_DEPTH_MAX].value = 7 };
    for (int i = 0; i < IDEM_DEPTH_MAX; i++)
        chain[i].left = &chain[i + 1];
    const node *copy = decoded(TYPE(node), encoded(TYPE(node), &chain[1]));
    cr_expect_str_eq(fingerprint(TYPE(node), copy), fingerprint(TYPE(node), &chain[1]));
    expect_unwritable(TYPE(node), chain, "nested more than 128 deep");
}

Test(encode, a_cycle_is_refused)
{
    node loop = { 1, &loop, &loop };
    expect_unwritable(TYPE(node), &loop, "cycle");
}

Test(encode, shared_nodes_cannot_multiply_without_bound)
{
    static const page blank[64];
    book shelves[60][2] = { { { blank, 64, NULL, 0 }, { blank, 64, NULL, 0 } } };
    for (int i = 1; i < 60; i++)
        shelves[i][0] = shelves[i][1] = (book){ .volumes = shelves[i - 1], .volume_count = 2 };
    expect_unwritable(TYPE(book), shelves[59], "256 MiB");
}

Test(encode, shared_text_cannot_multiply_without_bound)
{
    enum { MIB = 1 << 20, COUNT = 65 };
    const char *labels[COUNT] = { memset(idem_arena_alloc(&memory, MIB + 1), 'x', MIB) };
    for (int i = 1; i < COUNT; i++)
        labels[i] = labels[0];
    lists value = { .labels = labels, .values = (int[COUNT]){ 0 }, .n = COUNT };
    idem_bytes bytes;
    cr_expect_eq(encode(TYPE(lists), &value, &bytes), IDEM_ERR_ARGUMENT);
    CONTAINS(error.message, "64 MiB");
}
