#include "codec/hasher.h"
#include "helpers.h"
#include "samples.idem.h"

#include <math.h>

#define TYPE(type) TYPE_IN(samples_map, type)
#define PRINT(type, ...) fingerprint(TYPE(type), &(type){ __VA_ARGS__ })

static void expect_all_differ(const char *const prints[])
{
    for (size_t i = 0; prints[i]; i++)
        for (size_t j = 0; j < i; j++)
            cr_expect_str_neq(prints[i], prints[j], "%zu and %zu match", j, i);
}

#define ALL_DIFFER(...) expect_all_differ((const char *const[]){ __VA_ARGS__, NULL })

Test(fingerprint, numbers_count_by_value_and_by_name)
{
    ALL_DIFFER(PRINT(numbers, 0), PRINT(numbers, .i64 = 1), PRINT(numbers, .i64 = -1),
               PRINT(numbers, .i64 = -2), PRINT(numbers, .i64 = INT64_MIN),
               PRINT(numbers, .i32 = 1), PRINT(numbers, .u64 = UINT64_MAX),
               PRINT(numbers, .f64 = -0.0), PRINT(numbers, .f64 = 0.1), PRINT(numbers, .f64 = 0.1F),
               PRINT(numbers, .f64 = 5e-324), PRINT(numbers, .f64 = 0x1p64),
               PRINT(numbers, .f64 = 0x1p63), PRINT(numbers, .f64 = -0x1p63),
               PRINT(numbers, .f64 = INFINITY), PRINT(numbers, .f64 = -INFINITY),
               PRINT(numbers, .f64 = NAN));
}

Test(fingerprint, every_nan_is_the_same)
{
    cr_expect_str_eq(PRINT(numbers, .f64 = NAN), PRINT(numbers, .f64 = -nan("7")));
}

Test(fingerprint, empty_text_is_not_null_and_text_does_not_run_together)
{
    ALL_DIFFER(PRINT(runs, 0), PRINT(runs, ""), PRINT(runs, "ab"), PRINT(runs, "a", "b"),
               PRINT(runs, "", "ab"), PRINT(runs, NULL, "ab"), PRINT(runs, "a\4text\4\1b"));
}

Test(fingerprint, an_optional_that_points_to_zero_counts)
{
    ALL_DIFFER(PRINT(optionals, 0), PRINT(optionals, .number = &(int){ 0 }),
               PRINT(optionals, .place = &(point){ 0 }),
               PRINT(optionals, .note = &(const char *){ NULL }),
               PRINT(optionals, .note = &(const char *){ "" }));
}

Test(fingerprint, length_and_positions_count)
{
    const unsigned char zeros[2] = { 0 };
    ALL_DIFFER(PRINT(lists, .used = 0), PRINT(lists, .used = 1), PRINT(lists, .used = 2),
               PRINT(lists, .grid[0][0] = 1), PRINT(lists, .grid[0][1] = 1),
               PRINT(lists, .grid[1][0] = 1), PRINT(lists, .slots[0].x = 1, .used = 2),
               PRINT(lists, .slots[1].x = 1, .used = 2), PRINT(runs, .bytes = { 1 }),
               PRINT(runs, .bytes = { 0, 1 }), PRINT(runs, .blob = zeros, .blob_size = 1),
               PRINT(runs, .blob = zeros, .blob_size = 2));
}

Test(fingerprint, the_tag_and_the_live_member_count)
{
    ALL_DIFFER(PRINT(method, 0), PRINT(method, BY_BANK), PRINT(method, BY_GIRO),
               PRINT(method, BY_BANK, .as.bank.x = 1), PRINT(method, BY_POINTS, .as.points = 1));
}

Test(fingerprint, what_is_not_part_of_the_value_does_not_count)
{
    cr_expect_str_eq(PRINT(runs, .text = "a\0x"), PRINT(runs, .text = "a\0y"));
    cr_expect_str_eq(PRINT(method, BY_NOTHING, .as.points = 1), PRINT(method, 0));
    cr_expect_str_eq(PRINT(lists, .slots[2].x = 1, .used = 2), PRINT(lists, .used = 2));
    cr_expect_str_eq(PRINT(lists, .values = (int[]){ 1 }), PRINT(lists, .n = 0));
    cr_expect_str_eq(PRINT(everything, .context = &error), PRINT(point, 0));
}

Test(fingerprint, a_custom_field_counts_by_what_it_packs)
{
    ALL_DIFFER(PRINT(everything, .price.cents = 0), PRINT(everything, .price.cents = 1),
               PRINT(everything, .price.whole = 1), PRINT(custom, { packed("0") }),
               PRINT(custom, { packed("false") }), PRINT(custom, { packed("[nil]") }));
    cr_expect_str_eq(PRINT(custom, { packed("nil") }), PRINT(point, 0));
}

Test(hasher, agrees_with_sha256_however_the_input_is_split)
{
    unsigned char input[3 * IDEM_HASHER_BATCH] = { IDEM_HASH_HTTP_PAYLOAD };
    for (size_t i = 1; i < sizeof input; i++)
        input[i] = (unsigned char)(i * 7 % 128);
    size_t wrong = 0;
    for (size_t size = 1; size <= sizeof input; size++) {
        unsigned char wanted[SHA256_DIGEST_LENGTH];
        SHA256(input, size, wanted);
        for (size_t piece = 1; piece <= sizeof input; piece = piece * 3 + 1) {
            idem_hasher hasher;
            idem_hasher_start(&hasher, IDEM_HASH_HTTP_PAYLOAD);
            for (size_t at = 1; at < size; at += piece)
                if (piece == 1)
                    idem_hash_number(&hasher, input[at]);
                else
                    idem_hash_raw(&hasher, input + at, piece < size - at ? piece : size - at);
            idem_digest got = idem_hasher_finish(&hasher);
            wrong += memcmp(got.bytes, wanted, sizeof got.bytes) != 0;
        }
    }
    cr_expect_eq(wrong, 0);
}

Test(golden, fingerprint_with_every_form)
{
    cr_expect_str_eq(PRINT(everything,
                           .numbers = { .flag = true, .i16 = -300, .f32 = 2, .f64 = 0.1 },
                           .runs = { .string = "", .bytes = { 0, 7, 0 } },
                           .lists = { .grid[1][0] = 200, .used = 1 },
                           .optionals = { .number = &(int){ 0 }, .place = &(point){ .y = 1 } },
                           .method = { BY_CARD, .as.card = "visa" }, .price = { 1, 2 }),
                     "b42ab6ae6fb127842dc09aa939fa3b7d");
}

static const char *array_print(idem_kind kind, size_t size, const void *items, size_t length)
{
    const idem_type element = { .kind = kind, .size = size };
    const idem_type array = {
        .kind = IDEM_KIND_ARRAY, .size = size * length, .length = length, .element = &element
    };
    return fingerprint(&array, items);
}

/* Integers take a path of their own through an array, and reals the general one. */
Test(fingerprint, long_arrays_of_integers_match_the_same_values_as_reals)
{
    enum { LENGTH = 3000 };
    static int64_t large[LENGTH];
    static int8_t small[LENGTH];
    static uint64_t huge[LENGTH];
    static double reals[3][LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        large[i] = (int64_t)((uint64_t)(i % 7 - 3) << (i % 64));
        small[i] = (int8_t)i;
        huge[i] = (uint64_t)(i | 2048) << (i < 1000 ? i % 52 : 52);
        reals[0][i] = (double)large[i];
        reals[1][i] = small[i];
        reals[2][i] = (double)huge[i];
    }
    cr_expect_str_eq(array_print(IDEM_KIND_INT, 8, large, LENGTH),
                     array_print(IDEM_KIND_FLOAT, 8, reals[0], LENGTH));
    cr_expect_str_eq(array_print(IDEM_KIND_INT, 1, small, LENGTH),
                     array_print(IDEM_KIND_FLOAT, 8, reals[1], LENGTH));
    cr_expect_str_eq(array_print(IDEM_KIND_UINT, 8, huge, LENGTH),
                     array_print(IDEM_KIND_FLOAT, 8, reals[2], LENGTH));
}
