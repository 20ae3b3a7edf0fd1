/* Cases for values that a careless store would cut, round or take for code. */
#include "store/conformance/harness.h"

#include <string.h>

static void store_outcome(idem_test *test, size_t size)
{
    unsigned char *const bytes = idem_test_alloc(test, size);
    if (!bytes)
        return;
    /* Every byte value, repeating at a length that no block size divides. */
    size_t filled = 0;
    for (; filled < size && filled < 257; filled++)
        bytes[filled] = (unsigned char)filled;
    for (; filled < size; filled *= 2)
        memcpy(bytes + filled, bytes, filled < size - filled ? filled : size - filled);

    idem_test_key *const key = idem_test_key_in(test, IDEM_TEST_LIVE);
    idem_test_send(test);
    idem_test_queue(test, key, IDEM_OP_COMPLETE)->outcome =
        (idem_bytes){ size > 0 ? bytes : NULL, size };
    idem_test_send(test);
    idem_test_queue_rival(test, key, IDEM_OP_CLAIM);
    idem_test_send(test);
}

void idem_case_outcomes(idem_test *test)
{
    static const size_t sizes[] = { 0, 1, 256, 65536, 1 << 20 };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        store_outcome(test, sizes[i]);
    idem_test_check_all(test);
}

static void largest_outcome(idem_test *test)
{
    store_outcome(test, IDEM_RESULT_MAX);
}

/* Take every key through its whole life. */
static void live_out(idem_test *test, uint64_t duration_ms)
{
    static const idem_op_kind kinds[] = {
        IDEM_OP_CLAIM, IDEM_OP_RENEW, IDEM_OP_ABANDON, IDEM_OP_CLAIM, IDEM_OP_COMPLETE,
    };
    for (size_t step = 0; step < sizeof kinds / sizeof *kinds; step++) {
        for (idem_test_key *key = test->keys; key < test->keys + test->key_count; key++) {
            idem_op *const op = idem_test_queue(test, key, kinds[step]);
            op->lease_ms = op->ttl_ms = duration_ms;
            op->take_over = step == 3;
            if (step >= 3)
                op->owner ^= UINT64_C(1) << 63;
        }
        idem_test_check_all(test);
    }
}

enum { HOUR_MS = 60 * IDEM_TEST_MINUTE_MS };

static void ids(idem_test *test)
{
    idem_test_key *const first = idem_test_key_in(test, IDEM_TEST_NONE);
    memcpy(first->id.bytes, "\0{a}'\xff", sizeof "\0{a}'\xff" - 1);
    for (size_t i = 0; i < sizeof first->id.bytes; i++) {
        idem_test_key *const key = idem_test_key_in(test, IDEM_TEST_NONE);
        key->id = first->id;
        key->id.bytes[i] ^= 'a' ^ 'A';
        key->fingerprint.bytes[i] = 0;
    }
    live_out(test, HOUR_MS);
}

static void owners(idem_test *test)
{
    static const uint64_t tokens[] = { 1, UINT32_MAX, (UINT64_C(1) << 53) + 1, UINT64_MAX };
    for (size_t i = 0; i < sizeof tokens / sizeof *tokens; i++)
        idem_test_key_in(test, IDEM_TEST_NONE)->owner = tokens[i];
    live_out(test, HOUR_MS);

    idem_test_key *const key = idem_test_key_in(test, IDEM_TEST_LIVE);
    idem_test_send(test);
    for (unsigned bit = 0; bit < 64; bit++)
        idem_test_queue(test, key, IDEM_OP_COMPLETE)->owner ^= UINT64_C(1) << bit;
    idem_test_check_all(test);
}

static void names(idem_test *test)
{
    static const char *const samples[] = {
        "",
        "'); -- \"$1\" \\ %s ]]\r\n",
        "\xc3\xa9\xe2\x82\xac\xf0\x9f\x92\xb8",
        ("POST /accounts/{account}/payments/{payment}/refunds/{refund}/adjustments/{adjustment}"
         "/approvals/{approval}/comments/{comment}/attachments/{attachment}/versions"),
    };
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++)
        idem_test_key_in(test, IDEM_TEST_NONE)->name = samples[i];
    live_out(test, HOUR_MS);
}

static void long_durations(idem_test *test)
{
    idem_test_key_in(test, IDEM_TEST_NONE);
    live_out(test, UINT64_C(10) * 365 * 24 * HOUR_MS);
}

static void attempts(idem_test *test)
{
    static const uint32_t counts[] = { 3, UINT8_MAX, UINT16_MAX, INT32_MAX, UINT32_MAX };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        idem_test_key *const done = idem_test_key_in(test, IDEM_TEST_NONE);
        idem_test_key *const retried = idem_test_key_in(test, IDEM_TEST_NONE);
        idem_test_queue(test, done, IDEM_OP_COMPLETE)->attempt = counts[i];
        idem_test_queue(test, retried, IDEM_OP_ABANDON)->attempt = counts[i];
        idem_test_send(test);
        idem_test_queue_rival(test, retried, IDEM_OP_CLAIM)->take_over = true;
    }
    idem_test_check_all(test);
}

const idem_case idem_value_cases[] = {
    { "values/empty_and_binary_outcomes", .run = idem_case_outcomes },
    { "values/largest_outcome", .run = largest_outcome },
    { "values/every_byte_of_an_id_counts", .run = ids },
    { "values/every_bit_of_an_owner_counts", .run = owners },
    { "values/names_stay_text", .run = names },
    { "values/durations_of_years", .run = long_durations },
    { "values/high_attempts", .run = attempts },
    { 0 },
};
