#include "work.h"

#include "bench/measure.h"
#include "codec/codec.h"
#include "support/process.h"

#include <stdio.h>

enum { BYTES_PER_ROUND = 4 << 20 };

line_item sample_lines[LINES_MAX];
int64_t sample_values[LINES_MAX];
chain sample_links[LINKS_MAX];
wide sample_wide;
narrow sample_narrow;
static char text[(1 << 20) + 1];

void make_samples(void)
{
    const char *const descriptions[] = { "Tea", "Stoneware teapot, 1.2 litres", "Gift wrapping" };
    unsigned seed = 1;
    for (int i = 0; i < LINES_MAX; i++) {
        line_item *const line = &sample_lines[i];
        sample_values[i] = rand_r(&seed) % 100000;
        *line = (line_item){ sample_values[i], descriptions[i % 3], 1 + (uint32_t)i % 9, "" };
        snprintf(line->sku, sizeof line->sku, "SKU-%d", i);
    }
    for (int i = 0; i < LINKS_MAX; i++)
        sample_links[i] = (chain){ i > 0 ? &sample_links[i - 1] : NULL, sample_values[i] };
    memcpy(&sample_wide, sample_values, sizeof sample_wide);
    memcpy(&sample_narrow, sample_values, sizeof sample_narrow);
    memset(text, 'k', sizeof text - 1);
}

const char *sample_text(size_t length)
{
    REQUIRE(length < sizeof text);
    return &text[sizeof text - 1 - length];
}

void work_open(work *w)
{
    w->copy = malloc(w->type->size);
    w->sha = EVP_MD_CTX_new();
    REQUIRE(w->copy && w->sha && EVP_DigestInit_ex2(w->sha, EVP_sha256(), NULL));
    idem_encodes(w);
    w->zone = msgpack_zone_new(32 * w->encoded.size + MSGPACK_ZONE_CHUNK_SIZE);
    if (!w->direct)
        return;
    direct_encodes(w);
    REQUIRE(w->packed.size == w->encoded.size &&
            memcmp(w->packed.data, w->encoded.data, w->packed.size) == 0);
}

void work_close(work *w)
{
    msgpack_zone_free(w->zone);
    msgpack_sbuffer_destroy(&w->packed);
    idem_buffer_free(&w->encoded);
    idem_arena_free(&w->memory);
    EVP_MD_CTX_free(w->sha);
    free(w->copy);
}

void idem_encodes(work *w)
{
    w->encoded.size = 0;
    REQUIRE(idem_encode(w->type, w->value, &w->encoded, NULL) == IDEM_OK);
}

void direct_encodes(work *w)
{
    msgpack_sbuffer_clear(&w->packed);
    w->direct->pack(&w->packed, w->value);
}

void idem_decodes(work *w)
{
    idem_arena_reset(&w->memory);
    REQUIRE(idem_decode(w->type, idem_buffer_bytes(&w->encoded), IDEM_UNKNOWN_SKIPPED, w->copy,
                        &w->memory, NULL) == IDEM_OK);
}

void direct_decodes(work *w)
{
    msgpack_object map;
    idem_arena_reset(&w->memory);
    msgpack_zone_clear(w->zone);
    REQUIRE(msgpack_unpack(w->packed.data, w->packed.size, NULL, w->zone, &map) ==
            MSGPACK_UNPACK_SUCCESS);
    REQUIRE(w->direct->read(&map, memset(w->copy, 0, w->type->size), &w->memory));
}

void sha256(work *w, const void *data, size_t size)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    REQUIRE(EVP_DigestInit_ex2(w->sha, NULL, NULL) && EVP_DigestUpdate(w->sha, data, size) &&
            EVP_DigestFinal_ex(w->sha, digest, NULL));
}

double time_side(void *context)
{
    const side *s = context;
    const size_t times = BYTES_PER_ROUND / (s->work->encoded.size + 64) + 1;
    const double start = bench_seconds();
    for (size_t i = 0; i < times; i++)
        s->step(s->work);
    return (bench_seconds() - start) * 1e9 / (double)times;
}

idem_status give_invoice(idem_call *call, const fetch_invoice *cmd, invoice *result)
{
    (void)call;
    *result = (invoice){ 77, cmd->count, sample_lines };
    return IDEM_OK;
}

idem_status give_text(idem_call *call, const fetch_text *cmd, receipt *result)
{
    (void)call;
    result->status = cmd->count ? sample_text(cmd->count) : NULL;
    return IDEM_OK;
}
