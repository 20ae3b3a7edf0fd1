/* Every encoding in msgpack-test-suite, whose JSON file is named by MSGPACK_TEST_SUITE. */
#include "helpers.h"
#include "samples.idem.h"

#include <jansson.h>
#include <msgpack.h>
#include <stdio.h>

#define TYPE(type) TYPE_IN(samples_map, type)

static idem_bytes in_map(const char *start, const char *encoding)
{
    char notation[512];
    cr_assert_lt(snprintf(notation, sizeof notation, "{%s:<%s>}", start, encoding),
                 (int)sizeof notation);
    return packed(notation);
}

static void check_number(const json_t *item, const char *encoding)
{
    const json_t *number = json_object_get(item, "number");
    const char *big = json_string_value(json_object_get(item, "bignum"));
    const numbers *got;
    if (number) {
        got = decoded(TYPE(numbers), in_map("f64", encoding));
        cr_expect_eq(got->f64, json_number_value(number), "%s", encoding);
    }
    if (big && *big != '-') {
        got = decoded(TYPE(numbers), in_map("u64", encoding));
        cr_expect_eq(got->u64, strtoull(big, NULL, 10), "%s", encoding);
    } else if (big || json_is_integer(number)) {
        got = decoded(TYPE(numbers), in_map("i64", encoding));
        cr_expect_eq(got->i64, big ? strtoll(big, NULL, 10) : json_integer_value(number), "%s",
                     encoding);
    }
}

static void check_typed(const json_t *item, const char *encoding)
{
    const json_t *value;
    if ((value = json_object_get(item, "bool"))) {
        const numbers *got = decoded(TYPE(numbers), in_map("flag", encoding));
        cr_expect_eq(got->flag, json_is_true(value));
    } else if ((value = json_object_get(item, "string"))) {
        const runs *got = decoded(TYPE(runs), in_map("string", encoding));
        cr_expect_str_eq(got->string, json_string_value(value));
    } else if ((value = json_object_get(item, "binary"))) {
        const runs *got = decoded(TYPE(runs), in_map("blob", encoding));
        idem_bytes wanted = in_map("b", json_string_value(value));
        cr_expect(same_bytes((idem_bytes){ got->blob, got->blob_size },
                             (idem_bytes){ wanted.data + 3, wanted.size - 3 }));
    } else if (json_object_get(item, "nil")) {
        cr_expect_null(((runs *)decoded(TYPE(runs), in_map("string", encoding)))->string);
    } else if ((value = json_object_get(item, "array")) &&
               json_is_integer(json_array_get(value, 0))) {
        const series *got = decoded(TYPE(series), in_map("values", encoding));
        cr_assert_eq(got->count, json_array_size(value));
        for (size_t i = 0; i < got->count; i++)
            cr_expect_eq(got->values[i], json_integer_value(json_array_get(value, i)));
    } else {
        check_number(item, encoding);
    }
}

/* A custom codec gets the object that msgpack-c's own unpacker would give. */
static void check_custom(const char *encoding)
{
    idem_bytes input = in_map("v", encoding);
    const custom *got = decoded(TYPE(custom), input);
    msgpack_unpacked theirs;
    msgpack_unpacked_init(&theirs);
    cr_assert_eq(msgpack_unpack_next(&theirs, (const char *)input.data + 3, input.size - 3, NULL),
                 MSGPACK_UNPACK_SUCCESS);
    anything wanted;
    cr_assert_eq(anything_unpack(&theirs.data, &wanted, &memory), 0);
    cr_expect(same_bytes(got->v.raw, wanted.raw), "%s", encoding);
    msgpack_unpacked_destroy(&theirs);
}

static void check_skipped(const char *encoding)
{
    idem_bytes input = in_map("x:1 y:2 gone", encoding);
    cr_expect_eq(((point *)decoded(TYPE(point), input))->y, 2);
    while (input.size-- > 0)
        expect_refused(TYPE(point), input, "cut short");
}

Test(msgpack_test_suite, every_encoding_is_read_skipped_and_given_to_a_custom_codec)
{
    json_t *suite = json_load_file(MSGPACK_TEST_SUITE, JSON_ALLOW_NUL, NULL);
    cr_assert(suite);
    size_t checked = 0;
    for (void *it = json_object_iter(suite); it; it = json_object_iter_next(suite, it)) {
        const json_t *group = json_object_iter_value(it);
        for (size_t i = 0; i < json_array_size(group); i++) {
            const json_t *item = json_array_get(group, i);
            const json_t *encodings = json_object_get(item, "msgpack");
            for (size_t j = 0; j < json_array_size(encodings); j++, checked++) {
                const char *encoding = json_string_value(json_array_get(encodings, j));
                check_typed(item, encoding);
                check_custom(encoding);
                check_skipped(encoding);
            }
        }
    }
    cr_expect_gt(checked, 200);
    json_decref(suite);
}
