/* Fingerprint time per byte, by the body's shape and size, beside hashing it as plain bytes. */
#include "base/buffer.h"
#include "bench/measure.h"
#include "http/fingerprint/request.h"
#include "support/process.h"

#include <stdio.h>

typedef struct shape {
    const char *name;
    const char *type;
    const char *head;
    const char *item; /* repeated, with a scrambled number */
    const char *tail;
    size_t depth; /* of objects around it all */
    idem_buffer body;
} shape;

#define JSON "application/json"
static shape shapes[] = {
    { "bytes", "application/octet-stream", "", "%010u", "" },
    { "JSON, one object", JSON, "{", "\"member_%010u\":1500,", "\"z\":0}" },
    { "JSON, array of small objects", JSON, "[", "{\"id\":%u,\"currency\":\"EUR\",\"paid\":true},",
      "0]" },
    { "JSON, one string", JSON, "\"", "%010u", "\"" },
    { "JSON, 120 objects deep", JSON, "[", "%u,", "0]", 120 },
    { "form", "application/x-www-form-urlencoded", "", "field_%010u=1500&", "z" },
    { "multipart, small parts", "multipart/form-data; boundary=B0", "",
      "--B0\r\nContent-Disposition: form-data; name=\"%u\"\r\n\r\n1500\r\n", "--B0--" },
};
enum { SHAPES = sizeof shapes / sizeof *shapes, BYTES_PER_ROUND = 8 << 20 };

static void append(idem_buffer *body, const char *text)
{
    idem_buffer_append(body, text, strlen(text));
}

static void build(shape *made, size_t size, size_t items)
{
    idem_buffer *const body = &made->body;
    const size_t depth = made->depth < size / 20 ? made->depth : size / 20;
    body->size = 0;
    for (size_t i = 0; i < depth; i++)
        append(body, "{\"b\":0,\"a\":");
    append(body, made->head);
    for (unsigned i = 0; i < items && body->size < size; i++) {
        char item[128];
        snprintf(item, sizeof item, made->item, i * 2654435761U);
        append(body, item);
    }
    append(body, made->tail);
    for (size_t i = 0; i < depth; i++)
        append(body, "}");
    REQUIRE(!body->failed);
}

static double ns_per_byte(void *context)
{
    const shape *const timed = context;
    const idem_http_header type = { "Content-Type", timed->type };
    const idem_http_request request = { 0, "POST",           "/payments",     &type,
                                        1, timed->body.data, timed->body.size };
    const size_t repeats = 1 + BYTES_PER_ROUND / timed->body.size;
    idem_digest digest;
    const double start = bench_seconds();
    for (size_t i = 0; i < repeats; i++)
        REQUIRE(idem_http_fingerprint_request(&request, "key", false, &digest));
    return (bench_seconds() - start) * 1e9 / (double)(repeats * timed->body.size);
}

static void compare(const char *work, size_t size, size_t items, size_t count)
{
    bench_contender list[SHAPES + 1] = { 0 };
    for (size_t i = 0; i < count; i++) {
        build(&shapes[i], size, items);
        list[i] = (bench_contender){ shapes[i].name, ns_per_byte, &shapes[i] };
    }
    bench_compare(work, "ns/byte", 5, list);
}

int main(void)
{
    bench_pin(0);
    compare("Fingerprint of 100 bytes", 100, SIZE_MAX, SHAPES);
    compare("Fingerprint of 10 KiB", 10 << 10, SIZE_MAX, SHAPES);
    compare("Fingerprint of 1 MiB", 1 << 20, SIZE_MAX, SHAPES);
    compare("Fingerprint of 10 MiB", 10 << 20, SIZE_MAX, SHAPES);
    compare("Fingerprint of 100,000 members", SIZE_MAX, 100000, 2);
    for (size_t i = 0; i < SHAPES; i++)
        idem_buffer_free(&shapes[i].body);
    return 0;
}
