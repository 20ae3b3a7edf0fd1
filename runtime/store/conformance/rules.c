/* Cases for what each operation does, to each record, and when. */
#include "store/conformance/cases.h"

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
enum { VARIANTS = sizeof variants / sizeof *variants, PAIRS = 2 * IDEM_TRIAL_STATES };

/* Its durations and outcome differ from the record's, so that a needless write shows. */
static idem_op *queue_variant(idem_trial *trial, idem_trial_key *key, const variant *what, bool own)
{
    idem_op *const op = idem_trial_queue_rival(trial, key, what->kind);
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
static idem_trial_key *keys_in_every_state(idem_trial *trial)
{
    idem_trial_key *const keys = &trial->keys[trial->key_count];
    for (unsigned i = 0; i < PAIRS; i++)
        idem_trial_key_in(trial, (idem_trial_state)(i / 2));
    return keys;
}

static void twice_in_every_state(idem_trial *trial, idem_op_kind kind)
{
    for (const variant *what = variants; what < variants + VARIANTS; what++) {
        if (what->kind != kind)
            continue;
        idem_trial_key *const keys = keys_in_every_state(trial);
        idem_trial_let_time_pass(trial);
        for (unsigned i = 0; i < 2 * PAIRS; i++) {
            queue_variant(trial, &keys[i % PAIRS], what, i % 2);
            idem_trial_send(trial);
            if (i % PAIRS == PAIRS - 1)
                idem_trial_audit(trial);
        }
    }
}

#define IN_EVERY_STATE(name, kind) \
    static void name(idem_trial *trial) \
    { \
        twice_in_every_state(trial, kind); \
    }
IN_EVERY_STATE(claims, IDEM_OP_CLAIM)
IN_EVERY_STATE(completions, IDEM_OP_COMPLETE)
IN_EVERY_STATE(releases, IDEM_OP_RELEASE)
IN_EVERY_STATE(abandonments, IDEM_OP_ABANDON)
IN_EVERY_STATE(renewals, IDEM_OP_RENEW)
IN_EVERY_STATE(peeks, IDEM_OP_PEEK)
IN_EVERY_STATE(forgettings, IDEM_OP_FORGET)

void idem_case_every_pair(idem_trial *trial)
{
    for (unsigned i = 0; i < VARIANTS; i++)
        keys_in_every_state(trial);
    idem_trial_let_time_pass(trial);
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < VARIANTS * PAIRS; i++)
            queue_variant(trial, &trial->keys[i], &variants[i / PAIRS], i % 2);
        idem_trial_audit(trial);
    }
}

void idem_case_order(idem_trial *trial)
{
    enum { KEYS = 8, CALLS = 4, STEPS = 120 };
    for (unsigned i = 0; i < KEYS; i++)
        idem_trial_key_in(trial, IDEM_TRIAL_NONE);

    /* The ids are fresh, but the walk is the same on every run. */
    trial->random = 1;
    for (unsigned call = 0; call < CALLS; call++) {
        for (unsigned step = 0; step < STEPS; step++) {
            const uint64_t choice = idem_trial_random(trial) >> 8;
            idem_op *const op =
                queue_variant(trial, &trial->keys[choice % KEYS],
                              &variants[choice / KEYS % VARIANTS], choice / KEYS / VARIANTS % 2);
            op->fingerprint = trial->keys[choice % KEYS].fingerprint;
        }
        idem_trial_audit(trial);
    }
}

void idem_case_large_array(idem_trial *trial)
{
    enum { KEYS = 2000 };
    for (unsigned i = 0; i < KEYS; i++)
        idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
    idem_trial_send(trial);
    for (unsigned i = 0; i < KEYS; i++)
        idem_trial_queue(trial, &trial->keys[i], i % 8 ? IDEM_OP_COMPLETE : IDEM_OP_RENEW);
    idem_trial_send(trial);
    for (unsigned i = 0; i < KEYS; i++)
        idem_trial_queue_rival(trial, &trial->keys[i], IDEM_OP_CLAIM);
    idem_trial_send(trial);
}

static void stale_owner(idem_trial *trial)
{
    idem_trial_key *const key = idem_trial_key_in(trial, IDEM_TRIAL_LAPSED);
    idem_trial_let_time_pass(trial);
    idem_trial_queue_rival(trial, key, IDEM_OP_CLAIM)->take_over = true;
    for (unsigned round = 0; round < 2; round++) {
        for (idem_op_kind kind = IDEM_OP_CLAIM; kind <= IDEM_OP_RENEW; kind++) {
            idem_trial_audit(trial);
            idem_trial_queue(trial, key, kind);
        }
        idem_trial_audit(trial);
        idem_trial_queue_rival(trial, key, IDEM_OP_COMPLETE);
    }
}

/* The lease that is left follows from the owner's durations, never from the caller's. */
static void different_ttls(idem_trial *trial)
{
    static const uint64_t ttls_ms[] = { IDEM_TRIAL_MINUTE_MS, 1000 * IDEM_TRIAL_MINUTE_MS };
    idem_trial_key *const live = idem_trial_key_in(trial, IDEM_TRIAL_LIVE);
    idem_trial_key *const lapsed = idem_trial_key_in(trial, IDEM_TRIAL_LAPSED);
    idem_trial_let_time_pass(trial);
    for (unsigned i = 0; i < 4; i++) {
        idem_op *const op = idem_trial_queue_rival(trial, i % 2 ? lapsed : live, IDEM_OP_CLAIM);
        op->ttl_ms = ttls_ms[i / 2];
        op->take_over = i % 2 == 0;
        idem_trial_audit(trial);
    }
}

enum { TIMED_MS = 120, TICK_MS = 40 };

/* A key whose lease, or else TTL, has been seen to run its course. */
static idem_trial_key *timed_to_its_end(idem_trial *trial, bool lease)
{
    /* A coarse clock may stall and then jump, but not every time. */
    for (unsigned tries_left = 2;; tries_left--) {
        idem_trial_key *const key = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
        idem_op *const op = idem_trial_queue(trial, key, lease ? IDEM_OP_CLAIM : IDEM_OP_COMPLETE);
        *(lease ? &op->lease_ms : &op->ttl_ms) = TIMED_MS;
        const int64_t sent_ms = idem_now_ms();
        idem_trial_send(trial);
        const int64_t lasted_ms = idem_trial_outwait(trial, key, TIMED_MS) - sent_ms;
        trial->model_ms += TIMED_MS;
        if (lasted_ms < TIMED_MS - TICK_MS && tries_left == 0)
            idem_trial_fail(trial, "a %s of %d ms ended within %d", lease ? "lease" : "TTL",
                            TIMED_MS, (int)lasted_ms);
        if (lasted_ms >= TIMED_MS - TICK_MS || trial->failed)
            return key;
    }
}

static void lease_lasts(idem_trial *trial)
{
    idem_trial_key *const key = timed_to_its_end(trial, true);
    idem_trial_queue(trial, key, IDEM_OP_RENEW);
    idem_trial_send(trial);

    const idem_op *const peek = idem_trial_queue(trial, key, IDEM_OP_PEEK);
    idem_trial_send(trial);
    if (peek->now_ms - peek->record.claimed_at_ms < TIMED_MS - TICK_MS)
        idem_trial_fail(trial, "RENEW changed `claimed_at_ms`");
}

static void ttl_lasts(idem_trial *trial)
{
    idem_trial_key *const key = timed_to_its_end(trial, false);
    idem_trial_queue_rival(trial, key, IDEM_OP_CLAIM);
    idem_trial_audit(trial);
}

static void claim_outlives_ttl(idem_trial *trial)
{
    idem_trial_key *const key = idem_trial_key_in(trial, IDEM_TRIAL_NONE);
    for (unsigned i = 0; i < 2; i++) {
        idem_trial_queue(trial, key, i ? IDEM_OP_RENEW : IDEM_OP_CLAIM)->ttl_ms =
            IDEM_TRIAL_BRIEF_MS;
        idem_trial_let_time_pass(trial);
        idem_trial_queue_rival(trial, key, IDEM_OP_CLAIM)->take_over = true;
        idem_trial_audit(trial);
    }
}

const idem_case idem_rule_cases[] = {
    { "rules/claim_in_every_state", claims, NULL },
    { "rules/complete_in_every_state", completions, NULL },
    { "rules/release_in_every_state", releases, NULL },
    { "rules/abandon_in_every_state", abandonments, NULL },
    { "rules/renew_in_every_state", renewals, NULL },
    { "rules/peek_in_every_state", peeks, NULL },
    { "rules/forget_in_every_state", forgettings, NULL },
    { "rules/takeover_locks_out_the_old_owner", stale_owner, NULL },
    { "time/callers_with_different_ttls_agree", different_ttls, NULL },
    { "time/lease_lasts_then_lapses", lease_lasts, NULL },
    { "time/record_lasts_then_expires", ttl_lasts, NULL },
    { "time/live_claim_outlasts_a_short_ttl", claim_outlives_ttl, NULL },
    { "arrays/every_operation_in_one_call", idem_case_every_pair, NULL },
    { "arrays/one_id_keeps_its_order", idem_case_order, NULL },
    { "arrays/thousands_in_one_call", idem_case_large_array, NULL },
    { 0 },
};
