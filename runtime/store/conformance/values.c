/* Cases for values that a careless store would cut, round or take for code. */
#include "store/conformance/cases.h"

#include <string.h>

static void store_outcome(idem_trial *trial, size_t size)
{
    unsigned char *const bytes = idem_arena_take(&trial->memory, size);
    if (!bytes) {
        idem_trial_fail(trial, "out of memory");
        return;
    }
    /* Every byte value, repeating at a length that no block size divides. */
    size_t filled = 0;
    for (; filled < size && filled < 257; filled++)
        bytes[filled] = (unsigned char)filled;
    for (; filled < size; filled *= 2)
        memcpy(bytes + filled, bytes, filled < size - filled ? filled : size - filled);

    idem_trial_key *const key = idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
    idem_trial_send(trial);
    idem_trial_queue(trial, key, IDEM_OP_COMPLETE)->outcome =
        (idem_bytes){ size > 0 ? bytes : NULL, size };
    idem_trial_send(trial);
    idem_trial_queue_rival(trial, key, IDEM_OP_CLAIM);
    idem_trial_send(trial);
}

void idem_case_outcomes(idem_trial *trial)
{
    static const size_t sizes[] = { 0, 1, 256, 65536, 1 << 20 };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        store_outcome(trial, sizes[i]);
    idem_trial_audit(trial);
}

static void largest_outcome(idem_trial *trial)
{
    store_outcome(trial, IDEM_RESULT_MAX);
}

/* Take every key through its whole life. */
static void live_out(idem_trial *trial, uint64_t duration_ms)
{
    static const idem_op_kind kinds[] = {
        IDEM_OP_CLAIM, IDEM_OP_RENEW, IDEM_OP_ABANDON, IDEM_OP_CLAIM, IDEM_OP_COMPLETE,
    };
    for (size_t step = 0; step < sizeof kinds / sizeof *kinds; step++) {
        for (idem_trial_key *key = trial->keys; key < trial->keys + trial->key_count; key++) {
            idem_op *const op = idem_trial_queue(trial, key, kinds[step]);
            op->lease_ms = op->ttl_ms = duration_ms;
            op->take_over = step == 3;
            if (step >= 3)
                op->owner ^= UINT64_C(1) << 63;
        }
        idem_trial_audit(trial);
    }
}

enum { HOUR_MS = 60 * IDEM_TRIAL_MINUTE_MS };

static void ids(idem_trial *trial)
{
    idem_trial_key *const first = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    memcpy(first->id.bytes, "\0{a}'\xff", sizeof "\0{a}'\xff" - 1);
    for (size_t i = 0; i < sizeof first->id.bytes; i++) {
        idem_trial_key *const key = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
        key->id = first->id;
        key->id.bytes[i] ^= 'a' ^ 'A';
        key->fingerprint.bytes[i] = 0;
    }
    live_out(trial, HOUR_MS);
}

static void owners(idem_trial *trial)
{
    static const uint64_t tokens[] = { 1, UINT32_MAX, (UINT64_C(1) << 53) + 1, UINT64_MAX };
    for (size_t i = 0; i < sizeof tokens / sizeof *tokens; i++)
        idem_trial_key_in(trial, IDEM_TRIAL_NONE)->owner = tokens[i];
    live_out(trial, HOUR_MS);

    idem_trial_key *const key = idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
    idem_trial_send(trial);
    for (unsigned bit = 0; bit < 64; bit++)
        idem_trial_queue(trial, key, IDEM_OP_COMPLETE)->owner ^= UINT64_C(1) << bit;
    idem_trial_audit(trial);
}

static void names(idem_trial *trial)
{
    static const char *const samples[] = {
        "",
        "'); -- \"$1\" \\ %s ]]\r\n",
        "\xc3\xa9\xe2\x82\xac\xf0\x9f\x92\xb8",
        ("POST /accounts/{account}/payments/{payment}/refunds/{refund}/adjustments/{adjustment}"
         "/approvals/{approval}/comments/{comment}/attachments/{attachment}/versions"),
    };
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++)
        idem_trial_key_in(trial, IDEM_TRIAL_NONE)->name = samples[i];
    live_out(trial, HOUR_MS);
}

static void long_durations(idem_trial *trial)
{
    idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    live_out(trial, UINT64_C(10) * 365 * 24 * HOUR_MS);
}

static void attempts(idem_trial *trial)
{
    static const uint32_t counts[] = { 3, UINT8_MAX, UINT16_MAX, INT32_MAX, UINT32_MAX };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        idem_trial_key *const done = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
        idem_trial_key *const retried = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
        idem_trial_queue(trial, done, IDEM_OP_COMPLETE)->attempt = counts[i];
        idem_trial_queue(trial, retried, IDEM_OP_ABANDON)->attempt = counts[i];
        idem_trial_send(trial);
        idem_trial_queue_rival(trial, retried, IDEM_OP_CLAIM)->take_over = true;
    }
    idem_trial_audit(trial);
}

const idem_case idem_value_cases[] = {
    { "values/empty_and_binary_outcomes", idem_case_outcomes, NULL },
    { "values/largest_outcome", largest_outcome, NULL },
    { "values/every_byte_of_an_id_counts", ids, NULL },
    { "values/every_bit_of_an_owner_counts", owners, NULL },
    { "values/names_stay_text", names, NULL },
    { "values/durations_of_years", long_durations, NULL },
    { "values/high_attempts", attempts, NULL },
    { 0 },
};
