/* The codec beside direct msgpack-c code, and identifying a command beside hashing its msgpack. */
#include "base/arena.h"
#include "bench/measure.h"
#include "codec/codec.h"
#include "codec/identity.h"
#include "direct.h"
#include "shapes.idem.h"
#include "support/process.h"

#include <openssl/evp.h>
#include <stdio.h>

#define TYPE(type) TYPE_IN(shapes_map, type)

enum { ROUNDS = 15, BYTES_PER_ROUND = 4 << 20, LINES_MAX = 10000, LINKS_MAX = 120 };

/* Both sides reuse their buffers, as a busy program would. */
typedef struct work {
    const idem_type *type;
    const void *value;
    const direct_codec *direct;
    const idem_command *command;
    idem_buffer encoded;
    msgpack_sbuffer packed;
    msgpack_zone *zone;
    idem_arena memory;
    void *copy;
    EVP_MD_CTX *sha;
} work;

static void idem_encodes(work *w)
{
    w->encoded.size = 0;
    REQUIRE(idem_encode(w->type, w->value, &w->encoded, NULL) == IDEM_OK);
}

static void direct_encodes(work *w)
{
    msgpack_sbuffer_clear(&w->packed);
    w->direct->pack(&w->packed, w->value);
}

static void idem_decodes(work *w)
{
    idem_arena_reset(&w->memory);
    REQUIRE(idem_decode(w->type, idem_buffer_bytes(&w->encoded), IDEM_UNKNOWN_SKIPPED, w->copy,
                        &w->memory, NULL) == IDEM_OK);
}

static void direct_decodes(work *w)
{
    msgpack_object map;
    idem_arena_reset(&w->memory);
    msgpack_zone_clear(w->zone);
    REQUIRE(msgpack_unpack(w->packed.data, w->packed.size, NULL, w->zone, &map) ==
            MSGPACK_UNPACK_SUCCESS);
    REQUIRE(w->direct->read(&map, memset(w->copy, 0, w->type->size), &w->memory));
}

static void idem_identifies(work *w)
{
    idem_identity identity;
    REQUIRE(idem_identify(w->command, w->value, "", NULL, &w->memory, &identity, NULL) == IDEM_OK);
}

static void sha256(work *w, const void *data, size_t size)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    REQUIRE(EVP_DigestInit_ex2(w->sha, NULL, NULL) && EVP_DigestUpdate(w->sha, data, size) &&
            EVP_DigestFinal_ex(w->sha, digest, NULL));
}

/* The floor for two digests: the key, and the command's msgpack, which is made beforehand. */
static void only_hashes(work *w)
{
    const char *key = *(const char *const *)w->value;
    sha256(w, key, strlen(key));
    sha256(w, w->encoded.data, w->encoded.size);
}

typedef struct side {
    void (*step)(work *w);
    work *work;
} side;

static double time_side(void *context)
{
    const side *s = context;
    const size_t times = BYTES_PER_ROUND / (s->work->encoded.size + 64) + 1;
    const double start = bench_seconds();
    for (size_t i = 0; i < times; i++)
        s->step(s->work);
    return (bench_seconds() - start) * 1e9 / (double)times;
}

static void compare(const char *verb, const char *shape, const char *other, side ours, side theirs)
{
    char title[128];
    snprintf(title, sizeof title, "%s %s (%zu bytes)", verb, shape, ours.work->encoded.size);
    bench_compare(
        title, "ns", ROUNDS,
        (bench_contender[]){ { "idem", time_side, &ours }, { other, time_side, &theirs }, { 0 } });
}

static void compare_codecs(const char *shape, const idem_type *type, const direct_codec *direct,
                           const void *value)
{
    work w = { .type = type, .value = value, .direct = direct, .copy = malloc(type->size) };
    idem_encodes(&w);
    direct_encodes(&w);
    w.zone = msgpack_zone_new(32 * w.packed.size + MSGPACK_ZONE_CHUNK_SIZE);
    REQUIRE(w.packed.size == w.encoded.size &&
            memcmp(w.packed.data, w.encoded.data, w.packed.size) == 0);

    compare("encode", shape, "msgpack-c", (side){ idem_encodes, &w }, (side){ direct_encodes, &w });
    compare("decode", shape, "msgpack-c", (side){ idem_decodes, &w }, (side){ direct_decodes, &w });
    msgpack_zone_free(w.zone);
    msgpack_sbuffer_destroy(&w.packed);
    idem_buffer_free(&w.encoded);
    idem_arena_free(&w.memory);
    free(w.copy);
}

/* The payload starts with its key. */
static void compare_identity(const char *shape, const idem_command *command, const void *payload)
{
    work w = { .type = command->type, .value = payload, .command = command };
    w.sha = EVP_MD_CTX_new();
    REQUIRE(w.sha && EVP_DigestInit_ex2(w.sha, EVP_sha256(), NULL));
    idem_encodes(&w);
    compare("identify", shape, "SHA-256 alone", (side){ idem_identifies, &w },
            (side){ only_hashes, &w });
    EVP_MD_CTX_free(w.sha);
    idem_buffer_free(&w.encoded);
}

int main(void)
{
    static line_item lines[LINES_MAX];
    static int64_t values[LINES_MAX];
    static chain links[LINKS_MAX];
    static wide broad;
    static char long_key[IDEM_KEY_MAX + 1];
    const char *const descriptions[] = { "Tea", "Stoneware teapot, 1.2 litres", "Gift wrapping" };
    unsigned seed = 1;
    for (int i = 0; i < LINES_MAX; i++) {
        values[i] = rand_r(&seed) % 100000;
        lines[i] = (line_item){ values[i], descriptions[i % 3], 1 + (uint32_t)i % 9, "" };
        snprintf(lines[i].sku, sizeof lines[i].sku, "SKU-%d", i);
    }
    for (int i = 0; i < LINKS_MAX; i++)
        links[i] = (chain){ i > 0 ? &links[i - 1] : NULL, values[i] };
    memcpy(&broad, values, sizeof broad);
    memset(long_key, 'k', IDEM_KEY_MAX);
    const invoice largest = { 77, LINES_MAX, lines };
    const char *const key = "0b9f6c1e-5d3a-4c7b-9e21-7f4a8d2c6b10";
    bench_pin(0);

    compare_codecs("3 fields", TYPE(receipt), &direct_receipt,
                   &(receipt){ 1999, "pay_8f3k2m9x7q1w", "succeeded" });
    compare_codecs("10 line items", TYPE(invoice), &direct_invoice, &(invoice){ 77, 10, lines });
    compare_codecs("100 line items", TYPE(invoice), &direct_invoice, &(invoice){ 77, 100, lines });
    compare_codecs("10,000 line items", TYPE(invoice), &direct_invoice, &largest);
    compare_codecs("10,000 integers", TYPE(series), &direct_series, &(series){ LINES_MAX, values });
    compare_codecs("200 fields", TYPE(wide), &direct_wide, &broad);
    /* msgpack-c's unpacker stops at 32 levels. */
    compare_codecs("30 levels", TYPE(chain), &direct_chain, &links[29]);

    compare_identity("4 fields", &idem_command_charge, &(charge){ key, 42, 1999, "EUR" });
    compare_identity("a 4 KiB key", &idem_command_charge, &(charge){ long_key, 42, 1999, "EUR" });
    compare_identity("200 fields", &idem_command_send_wide, &(send_wide){ key, &broad });
    compare_identity("120 levels", &idem_command_send_chain,
                     &(send_chain){ key, &links[LINKS_MAX - 1] });
    compare_identity("10,000 line items", &idem_command_send_invoice,
                     &(send_invoice){ key, &largest });
    return 0;
}
