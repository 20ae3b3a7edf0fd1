/* The time per byte of binding a JSON body, by its shape, up to the default limit on its size. */
#include "base/arena.h"
#include "bench/measure.h"
#include "bodies.idem.h"
#include "codec/json.h"
#include "support/process.h"

#include <limits.h>
#include <malloc.h>
#include <stdio.h>

typedef struct shape {
    const char *name;
    const char *head;
    const char *item; /* repeated, with a scrambled number */
    const char *tail;
    bool is_deep;
} shape;

static const shape shapes[] = {
    { "small objects", "\"items\":[", "{\"sku\":\"s%u\",\"cents\":1500,\"currency\":\"USD\"},",
      "{}]", false },
    { "empty objects of 44 bytes each", "\"slots\":[", "{},", "{}]", false },
    { "integers", "\"integers\":[", "%u,", "0]", false },
    { "reals", "\"reals\":[", "%u.25,", "0]", false },
    { "one string", "\"text\":\"", "%010u", "\"", false },
    { "escapes", "\"text\":\"", "\\u00e9\\n%u", "\"", false },
    { "base64", "\"photo\":\"", "%012u", "\"", false },
    { "120 unions deep, each before its tag", "{\"leaves\":[", "7,", "0],\"kind\":2}", true },
};

enum { DEPTH = 120, BYTES_PER_ROUND = 4 << 20, ROOM_FOR_THE_TAIL = 2048 };

static void append(idem_buffer *body, const char *text, size_t times)
{
    while (times-- > 0)
        idem_buffer_append(body, text, strlen(text));
}

static idem_buffer build(const shape *of, size_t size)
{
    idem_buffer body = { 0 };
    const size_t depth = of->is_deep ? DEPTH : 0;
    append(&body, of->is_deep ? "{\"tree\":" : "{", 1);
    append(&body, "{\"branch\":", depth);
    append(&body, of->head, 1);
    for (unsigned i = 0; body.size + ROOM_FOR_THE_TAIL < size; i++) {
        char item[128];
        snprintf(item, sizeof item, of->item, i * 2654435761U);
        append(&body, item, 1);
    }
    append(&body, of->tail, 1);
    append(&body, ",\"kind\":1}", depth);
    append(&body, "}", 1);
    REQUIRE(!body.failed);
    return body;
}

static double ns_per_byte(void *context)
{
    const idem_buffer *const body = context;
    const size_t repeats = 1 + BYTES_PER_ROUND / (body->size + 1);
    const double start = bench_seconds();
    for (size_t i = 0; i < repeats; i++) {
        idem_arena memory = { 0 };
        void *payload;
        idem_error error;
        if (idem_json_bind(&idem_command_parcel, NULL, 0, idem_buffer_bytes(body), &memory,
                           &payload, &error) != IDEM_OK)
            test_die(__FILE__, __LINE__, error.message);
        idem_arena_free(&memory);
    }
    return (bench_seconds() - start) * 1e9 / (double)(repeats * body->size);
}

static void compare_sizes(const char *condition)
{
    for (const shape *each = shapes; each < shapes + sizeof shapes / sizeof *shapes; each++) {
        idem_buffer bodies[] = { build(each, 16 << 20), build(each, 1 << 20),
                                 build(each, 16 << 10) };
        char work[96];
        snprintf(work, sizeof work, "Binding JSON%s: %s", condition, each->name);
        bench_compare(work, "ns/byte", 3,
                      (const bench_contender[]){ { "16 MiB", ns_per_byte, &bodies[0] },
                                                 { "1 MiB", ns_per_byte, &bodies[1] },
                                                 { "16 KiB", ns_per_byte, &bodies[2] },
                                                 { 0 } });
        for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++)
            idem_buffer_free(&bodies[i]);
    }
}

int main(void)
{
    bench_pin(0);
    compare_sizes("");
    /* malloc() gives only the largest bodies fresh pages, and that is no part of the binding. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    compare_sizes(", on reused pages");
    return 0;
}
