/* The codec beside direct msgpack-c code, and identifying a command beside hashing its msgpack. */
#include "bench/measure.h"
#include "codec/identity.h"
#include "shapes.idem.h"
#include "support/process.h"
#include "work.h"

#include <stdio.h>

#define TYPE(type) TYPE_IN(shapes_map, type)

enum { ROUNDS = 15 };

static void idem_identifies(work *w)
{
    idem_identity identity;
    REQUIRE(idem_identify(w->command, w->value, "", NULL, NULL, &w->memory, &identity, NULL) ==
            IDEM_OK);
}

/* The floor for two digests: the key, and the command's msgpack, which is made beforehand. */
static void only_hashes(work *w)
{
    const char *key = *(const char *const *)w->value;
    sha256(w, key, strlen(key));
    sha256(w, w->encoded.data, w->encoded.size);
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
    work w = { .type = type, .value = value, .direct = direct };
    work_open(&w);

    compare("encode", shape, "msgpack-c", (side){ idem_encodes, &w }, (side){ direct_encodes, &w });
    compare("decode", shape, "msgpack-c", (side){ idem_decodes, &w }, (side){ direct_decodes, &w });
    work_close(&w);
}

/* The payload starts with its key. */
static void compare_identity(const char *shape, const idem_command *command, const void *payload)
{
    work w = { .type = command->type, .value = payload, .command = command };
    work_open(&w);
    compare("identify", shape, "SHA-256 alone", (side){ idem_identifies, &w },
            (side){ only_hashes, &w });
    work_close(&w);
}

int main(void)
{
    make_samples();
    const invoice largest = { 77, LINES_MAX, sample_lines };
    const char *const key = "0b9f6c1e-5d3a-4c7b-9e21-7f4a8d2c6b10";
    bench_pin(0);

    compare_codecs("3 fields", TYPE(receipt), &direct_receipt,
                   &(receipt){ 1999, "pay_8f3k2m9x7q1w", "succeeded" });
    compare_codecs("10 line items", TYPE(invoice), &direct_invoice,
                   &(invoice){ 77, 10, sample_lines });
    compare_codecs("100 line items", TYPE(invoice), &direct_invoice,
                   &(invoice){ 77, 100, sample_lines });
    compare_codecs("10,000 line items", TYPE(invoice), &direct_invoice, &largest);
    compare_codecs("10,000 integers", TYPE(series), &direct_series,
                   &(series){ LINES_MAX, sample_values });
    compare_codecs("200 fields", TYPE(wide), &direct_wide, &sample_wide);
    /* msgpack-c's unpacker stops at 32 levels. */
    compare_codecs("30 levels", TYPE(chain), &direct_chain, &sample_links[29]);

    compare_identity("4 fields", &idem_command_charge, &(charge){ key, 42, 1999, "EUR" });
    compare_identity("a 4 KiB key", &idem_command_charge,
                     &(charge){ sample_text(IDEM_KEY_MAX), 42, 1999, "EUR" });
    compare_identity("200 fields", &idem_command_send_wide, &(send_wide){ key, &sample_wide });
    compare_identity("120 levels", &idem_command_send_chain,
                     &(send_chain){ key, &sample_links[LINKS_MAX - 1] });
    compare_identity("10,000 line items", &idem_command_send_invoice,
                     &(send_invoice){ key, &largest });
    return 0;
}
