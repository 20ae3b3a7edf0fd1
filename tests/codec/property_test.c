/* Random values, made from the tables without the codec's help. */
#include "codec/json.h"
#include "helpers.h"
#include "samples.idem.h"

#include <math.h>

#define TYPE(type) TYPE_IN(samples_map, type)

/* `value` decides what the value is, and `noise` what lies in the bytes that are no part of it. */
typedef struct dice {
    unsigned value;
    unsigned noise;
    int rarity; /* one choice in this many is not zero */
    int depth;
    bool fits_json; /* text is UTF-8, and no pointer leads to a NULL string */
} dice;

static size_t roll(dice *d, size_t most)
{
    return rand_r(&d->value) % d->rarity ? 0 : (size_t)rand_r(&d->value) % (most + 1);
}

static unsigned char *noisy_memory(dice *d, size_t size)
{
    unsigned char *bytes = idem_arena_alloc(&memory, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)rand_r(&d->noise);
    return bytes;
}

static uint64_t random_bits(dice *d)
{
    uint64_t edge = (UINT64_C(1) << roll(d, 63)) - 1;
    edge += roll(d, 1);
    return roll(d, 1) ? ~edge : edge;
}

static void put_integer(const idem_type *type, unsigned char *at, uint64_t bits)
{
    bits = type->kind == IDEM_KIND_BOOL ? bits & 1 : bits;
    for (size_t i = 0; i < type->size; i++)
        at[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? i : type->size - 1 - i] = bits >> 8 * i;
}

static void put_text(dice *d, unsigned char *at, size_t capacity)
{
    size_t length = roll(d, capacity);
    for (size_t i = 0; i < length; i++)
        at[i] = (unsigned char)(1 + roll(d, d->fits_json ? 126 : 254));
    if (d->fits_json && length >= 4)
        memcpy(at, roll(d, 1) ? "\xf0\x9f\x92\xb8" : "\xe2\x80\xa8\\", 4);
    if (length < capacity)
        at[length] = '\0';
}

static void fill(dice *d, const idem_type *type, unsigned char *at, size_t count, size_t tag);

static bool governs(const idem_type *type, const idem_field *field)
{
    for (size_t i = 0; i < type->length; i++)
        if (type->fields[i].count == field || type->fields[i].tag == field)
            return true;
    return false;
}

static void fill_fields(dice *d, const idem_type *type, unsigned char *at, size_t outer_tag)
{
    const size_t count = roll(d, 3);
    const size_t tag = type->kind == IDEM_KIND_UNION ? outer_tag : roll(d, BY_POINTS + 1);
    for (const idem_field *field = type->fields; field < type->fields + type->length; field++) {
        bool live = field->case_count == 0;
        for (size_t i = 0; i < field->case_count; i++)
            live |= field->cases[i] == (int64_t)tag;
        if (field->count)
            put_integer(field->count->type, at + field->count->offset, count);
        if (field->tag)
            put_integer(field->tag->type, at + field->tag->offset, tag);
        if (field->bits)
            field->bits->set(at, random_bits(d));
        else if (live && !governs(type, field))
            fill(d, field->type, at + field->offset, field->count ? count : field->type->length,
                 tag);
    }
}

static void fill_items(dice *d, const idem_type *type, unsigned char *at, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (type->element)
            fill(d, type->element, at + i * type->element->size, type->element->length, 0);
        else
            at[i] = (unsigned char)roll(d, 255);
}

static void fill(dice *d, const idem_type *type, unsigned char *at, size_t count, size_t tag)
{
    static const double reals[] = { 0, -0.0, 1, -1, 0.1, 0x1p63, 1e30, INFINITY, NAN };
    unsigned char *target = NULL;
    switch (type->kind) {
    case IDEM_KIND_BOOL:
    case IDEM_KIND_INT:
    case IDEM_KIND_UINT:
        put_integer(type, at, random_bits(d));
        return;
    case IDEM_KIND_FLOAT: {
        double real = reals[roll(d, sizeof reals / sizeof *reals - 1)];
        memcpy(at, type->size == sizeof real ? (void *)&real : &(float){ (float)real }, type->size);
        return;
    }
    case IDEM_KIND_TEXT:
        put_text(d, at, type->size);
        return;
    case IDEM_KIND_BYTES:
    case IDEM_KIND_ARRAY:
        fill_items(d, type, at, count);
        return;
    case IDEM_KIND_STRUCT:
    case IDEM_KIND_UNION:
        fill_fields(d, type, at, tag);
        return;
    case IDEM_KIND_CUSTOM:
        ((money *)at)->whole = (long)random_bits(d);
        ((money *)at)->cents = (char)roll(d, 99);
        return;
    case IDEM_KIND_STRING:
        if (roll(d, 3) || (d->fits_json && d->depth > 0)) {
            put_text(d, target = noisy_memory(d, 41), 40);
            target[40] = '\0';
        }
        break;
    case IDEM_KIND_OPTIONAL:
        count = d->depth < 5 && roll(d, 1);
        /* fall through */
    case IDEM_KIND_BLOB:
    case IDEM_KIND_LIST:
        if (count > 0)
            target = noisy_memory(d, count * (type->element ? type->element->size : 1));
        d->depth++;
        fill_items(d, type, target, count);
        d->depth--;
    }
    memcpy(at, &target, sizeof target);
}

static const void *random_value(const idem_type *type, unsigned seed, unsigned noise, int rarity)
{
    dice d = { .value = seed, .noise = noise, .rarity = rarity };
    unsigned char *value = noisy_memory(&d, type->size);
    fill(&d, type, value, 0, 0);
    return value;
}

Test(property, a_value_survives_a_round_trip_whatever_lies_around_it)
{
    const idem_type *type = TYPE(everything);
    for (unsigned seed = 0; seed < 1000; seed++) {
        const void *value = random_value(type, seed, 1, 1 + (int)seed % 3);
        const void *twin = random_value(type, seed, 2, 1 + (int)seed % 3);
        idem_bytes bytes = encoded(type, value);
        const void *copy = decoded(type, bytes);
        const char *print = fingerprint(type, value);
        if (!same_bytes(encoded(type, twin), bytes) || !same_bytes(encoded(type, copy), bytes) ||
            strcmp(fingerprint(type, twin), print) != 0 ||
            strcmp(fingerprint(type, copy), print) != 0)
            cr_assert_fail("seed %u", seed);
        idem_arena_reset(&memory);
    }
}

Test(property, a_value_survives_a_round_trip_through_json)
{
    const idem_type *type = TYPE(everything);
    for (unsigned seed = 0; seed < 1000; seed++) {
        dice d = { .value = seed, .noise = 1, .rarity = 1 + (int)seed % 3, .fits_json = true };
        unsigned char *value = noisy_memory(&d, type->size);
        fill(&d, type, value, 0, 0);
        idem_buffer first = { .arena = &memory }, second = first;
        void *copy;
        if (idem_json_write_result(type, value, &first, &error) != IDEM_OK ||
            idem_json_read_result(type, idem_buffer_bytes(&first), &memory, &copy, &error) !=
                IDEM_OK ||
            idem_json_write_result(type, copy, &second, &error) != IDEM_OK)
            cr_assert_fail("seed %u: %s", seed, error.message);
        if (!same_bytes(idem_buffer_bytes(&first), idem_buffer_bytes(&second)) ||
            strcmp(fingerprint(type, value), fingerprint(type, copy)) != 0)
            cr_assert_fail("seed %u: %.*s", seed, (int)first.size, first.data);
        idem_arena_reset(&memory);
    }
}

typedef struct sample {
    const char *print;
    idem_bytes bytes;
} sample;

static int by_print(const void *left, const void *right)
{
    return strcmp(((const sample *)left)->print, ((const sample *)right)->print);
}

/* Nearly empty values differ in the fewest bytes, which is where a form could be ambiguous. */
Test(property, values_that_share_a_fingerprint_are_equal)
{
    enum { COUNT = 3000 };
    static sample samples[COUNT];
    const idem_type *const types[] = {
        TYPE(everything), TYPE(lists), TYPE(optionals), TYPE(runs), TYPE(node), TYPE(method),
    };
    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        for (unsigned seed = 0; seed < COUNT; seed++) {
            const void *value = random_value(types[t], seed, seed, t == 0 ? 30 : 2);
            samples[seed] = (sample){ fingerprint(types[t], value), encoded(types[t], value) };
        }
        qsort(samples, COUNT, sizeof *samples, by_print);
        size_t distinct = 1;
        for (size_t i = 1; i < COUNT; i++)
            if (by_print(&samples[i - 1], &samples[i]) != 0)
                distinct++;
            else if (!same_bytes(samples[i - 1].bytes, samples[i].bytes))
                cr_assert_fail("type %zu: %s", t,
                               hex(samples[i].bytes.data, samples[i].bytes.size));
        cr_expect_gt(distinct, 100);
        idem_arena_reset(&memory);
    }
}

Test(property, a_record_cut_at_any_byte_is_refused)
{
    const idem_type *type = TYPE(everything);
    for (unsigned seed = 0; seed < 8; seed++) {
        idem_bytes bytes = encoded(type, random_value(type, seed, 1, 1));
        cr_assert_gt(bytes.size, 300);
        while (bytes.size-- > 0)
            expect_refused(type, bytes, "cut short");
    }
}
