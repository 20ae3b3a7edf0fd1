/* Cases for what each operation does, to each record, and when. */
#include "store/conformance/harness.h"

#include "base/clock.h"

typedef struct variant {
    idem_op_kind kind;
    bool take_over, other_payload, force, anyones, other_attempt;
} variant;

static const variant variants[] = {
    { .kind = IDEM_OP_CLAIM },
    { .kind = IDEM_OP_CLAIM, .take_over = true },
    { .kind = IDEM_OP_CLAIM, .take_over = true, .other_payload = true },
    { .kind = IDEM_OP_COMPLETE },
    { .kind = IDEM_OP_RELEASE },
    { .kind = IDEM_OP_ABANDON },
    { .kind = IDEM_OP_RENEW },
    { .kind = IDEM_OP_PEEK },
    { .kind = IDEM_OP_FORGET },
    { .kind = IDEM_OP_FORGET, .force = true },
    { .kind = IDEM_OP_FORGET, .other_attempt = true },
    { .kind = IDEM_OP_FORGET, .anyones = true },
    { .kind = IDEM_OP_FORGET, .anyones = true, .force = true },
};
enum { VARIANTS = sizeof variants / sizeof *variants, PAIRS = 2 * IDEM_TEST_STATES };

/* Its durations and outcome differ from the record's, so that a needless write shows. */
static idem_op *queue_variant(idem_test *test, idem_test_key *key, const variant *what, bool own)
{
    idem_op *const op = idem_test_queue_rival(test, key, what->kind);
    op->take_over = what->take_over;
    op->force = what->force;
    op->attempt += what->other_attempt;
    if (what->anyones)
        op->owner = 0;
    else if (own)
        op->owner = key->owner;
    else if (what->other_payload)
        op->fingerprint.bytes[sizeof op->fingerprint.bytes - 1] ^= 1;
    if (what->kind == IDEM_OP_COMPLETE)
        op->outcome.size--;
    return op;
}

/* A key in each state for its owner, and another for a rival. */
static idem_test_key *keys_in_every_state(idem_test *test)
{
    idem_test_key *const keys = &test->keys[test->key_count];
    for (unsigned i = 0; i < PAIRS; i++)
        idem_test_key_in(test, (idem_test_state)(i / 2));
    return keys;
}

static void twice_in_every_state(idem_test *test)
{
    for (const variant *what = variants; what < variants + VARIANTS; what++) {
        if (what->kind != test->current->kind)
            continue;
        idem_test_key *const keys = keys_in_every_state(test);
        idem_test_let_time_pass(test);
        for (unsigned i = 0; i < 2 * PAIRS; i++) {
            queue_variant(test, &keys[i % PAIRS], what, i % 2);
            idem_test_send(test);
            if (i % PAIRS == PAIRS - 1)
                idem_test_check_all(test);
        }
    }
}

void idem_case_every_pair(idem_test *test)
{
    for (unsigned i = 0; i < VARIANTS; i++)
        keys_in_every_state(test);
    idem_test_let_time_pass(test);
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < VARIANTS * PAIRS; i++)
            queue_variant(test, &test->keys[i], &variants[i / PAIRS], i % 2);
        idem_test_check_all(test);
    }
}

void idem_case_order(idem_test *test)
{
    enum { KEYS = 8, CALLS = 4, STEPS = 120 };
    for (unsigned i = 0; i < KEYS; i++)
        idem_test_key_in(test, IDEM_TEST_NONE);

    /* The ids are fresh, but the walk is the same on every run. */
    test->random = 1;
    for (unsigned call = 0; call < CALLS; call++) {
        for (unsigned step = 0; step < STEPS; step++) {
            const uint64_t choice = idem_test_random(test) >> 8;
            idem_op *const op =
                queue_variant(test, &test->keys[choice % KEYS], &variants[choice / KEYS % VARIANTS],
                              choice / KEYS / VARIANTS % 2);
            op->fingerprint = test->keys[choice % KEYS].fingerprint;
        }
        idem_test_check_all(test);
    }
}

void idem_case_large_array(idem_test *test)
{
    enum { KEYS = 2000 };
    for (unsigned i = 0; i < KEYS; i++)
        idem_test_key_in(test, IDEM_TEST_LIVE);
    idem_test_send(test);
    for (unsigned i = 0; i < KEYS; i++)
        idem_test_queue(test, &test->keys[i], i % 8 ? IDEM_OP_COMPLETE : IDEM_OP_RENEW);
    idem_test_send(test);
    for (unsigned i = 0; i < KEYS; i++)
        idem_test_queue_rival(test, &test->keys[i], IDEM_OP_CLAIM);
    idem_test_send(test);
}

static void stale_owner(idem_test *test)
{
    idem_test_key *const key = idem_test_key_in(test, IDEM_TEST_LAPSED);
    idem_test_let_time_pass(test);
    idem_test_queue_rival(test, key, IDEM_OP_CLAIM)->take_over = true;
    for (unsigned round = 0; round < 2; round++) {
        for (idem_op_kind kind = IDEM_OP_CLAIM; kind <= IDEM_OP_RENEW; kind++) {
            idem_test_check_all(test);
            idem_test_queue(test, key, kind);
        }
        idem_test_check_all(test);
        idem_test_queue_rival(test, key, IDEM_OP_COMPLETE);
    }
}

/* The lease that is left follows from the owner's durations, never from the caller's. */
static void different_ttls(idem_test *test)
{
    static const uint64_t ttls_ms[] = { IDEM_TEST_MINUTE_MS, 1000 * IDEM_TEST_MINUTE_MS };
    idem_test_key *const live = idem_test_key_in(test, IDEM_TEST_LIVE);
    idem_test_key *const lapsed = idem_test_key_in(test, IDEM_TEST_LAPSED);
    idem_test_let_time_pass(test);
    for (unsigned i = 0; i < 4; i++) {
        idem_op *const op = idem_test_queue_rival(test, i % 2 ? lapsed : live, IDEM_OP_CLAIM);
        op->ttl_ms = ttls_ms[i / 2];
        op->take_over = i % 2 == 0;
        idem_test_check_all(test);
    }
}

enum { TIMED_MS = 120, TICK_MS = 40 };

/* A key whose lease, or else TTL, has been seen to run its course. */
static idem_test_key *timed_to_its_end(idem_test *test, bool lease)
{
    /* A coarse clock may stall and then jump, but not every time. */
    for (unsigned tries_left = 2;; tries_left--) {
        idem_test_key *const key = idem_test_key_in(test, IDEM_TEST_NONE);
        idem_op *const op = idem_test_queue(test, key, lease ? IDEM_OP_CLAIM : IDEM_OP_COMPLETE);
        *(lease ? &op->lease_ms : &op->ttl_ms) = TIMED_MS;
        const int64_t sent_ms = idem_now_ms();
        idem_test_send(test);
        const int64_t lasted_ms = idem_test_wait_out(test, key, TIMED_MS) - sent_ms;
        test->model_ms += TIMED_MS;
        if (lasted_ms < TIMED_MS - TICK_MS && tries_left == 0)
            idem_test_fail(test, "a %s of %d ms ended within %d", lease ? "lease" : "TTL", TIMED_MS,
                           (int)lasted_ms);
        if (lasted_ms >= TIMED_MS - TICK_MS || test->failed)
            return key;
    }
}

static void lease_lasts(idem_test *test)
{
    idem_test_key *const key = timed_to_its_end(test, true);
    idem_test_queue(test, key, IDEM_OP_RENEW);
    idem_test_send(test);

    const idem_op *const peek = idem_test_queue(test, key, IDEM_OP_PEEK);
    idem_test_send(test);
    if (peek->now_ms - peek->record.claimed_at_ms < TIMED_MS - TICK_MS)
        idem_test_fail(test, "RENEW changed `claimed_at_ms`");
}

static void ttl_lasts(idem_test *test)
{
    idem_test_key *const key = timed_to_its_end(test, false);
    idem_test_queue_rival(test, key, IDEM_OP_CLAIM);
    idem_test_check_all(test);
}

static void claim_outlives_ttl(idem_test *test)
{
    idem_test_key *const key = idem_test_key_in(test, IDEM_TEST_NONE);
    for (unsigned i = 0; i < 2; i++) {
        idem_test_queue(test, key, i ? IDEM_OP_RENEW : IDEM_OP_CLAIM)->ttl_ms = IDEM_TEST_BRIEF_MS;
        idem_test_let_time_pass(test);
        idem_test_queue_rival(test, key, IDEM_OP_CLAIM)->take_over = true;
        idem_test_check_all(test);
    }
}

const idem_case idem_rule_cases[] = {
    { "rules/claim_in_every_state", twice_in_every_state, .kind = IDEM_OP_CLAIM },
    { "rules/complete_in_every_state", twice_in_every_state, .kind = IDEM_OP_COMPLETE },
    { "rules/release_in_every_state", twice_in_every_state, .kind = IDEM_OP_RELEASE },
    { "rules/abandon_in_every_state", twice_in_every_state, .kind = IDEM_OP_ABANDON },
    { "rules/renew_in_every_state", twice_in_every_state, .kind = IDEM_OP_RENEW },
    { "rules/peek_in_every_state", twice_in_every_state, .kind = IDEM_OP_PEEK },
    { "rules/forget_in_every_state", twice_in_every_state, .kind = IDEM_OP_FORGET },
    { "rules/takeover_locks_out_the_old_owner", .run = stale_owner },
    { "time/callers_with_different_ttls_agree", .run = different_ttls },
    { "time/lease_lasts_then_lapses", .run = lease_lasts },
    { "time/record_lasts_then_expires", .run = ttl_lasts },
    { "time/live_claim_outlasts_a_short_ttl", .run = claim_outlives_ttl },
    { "arrays/every_operation_in_one_call", .run = idem_case_every_pair },
    { "arrays/one_id_keeps_its_order", .run = idem_case_order },
    { "arrays/thousands_in_one_call", .run = idem_case_large_array },
    { 0 },
};
