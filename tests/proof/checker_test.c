/* The checker on histories written by hand: each rule must catch its fault, and no more. */
#include "checker.h"

#include <criterion/criterion.h>

enum { TTL_MS = 1000, LEASE_MS = 100 };

static history *written;
static int64_t now_ms;

static void start(void)
{
    written = history_new(100);
}

static void finish(void)
{
    history_free(written);
}

TestSuite(checker, .init = start, .fini = finish);

static uint32_t add(event happened)
{
    const uint32_t number = history_add(written, happened);
    written->events[number].time_ms = now_ms;
    return number;
}

static trail call(request asked)
{
    asked.ttl_ms = TTL_MS;
    asked.lease_ms = LEASE_MS;
    return (trail){ .call = add((event){ .kind = EVENT_CALL, .request = asked }) };
}

static void claim(trail by)
{
    add((event){ .kind = EVENT_CLAIM, .call = by.call, .claim.since_ms = now_ms });
}

static trail run(trail by, uint32_t attempt)
{
    by.run = add((event){ .kind = EVENT_RUN, .call = by.call, .attempt = attempt });
    return by;
}

static trail claim_and_run(request asked, uint32_t attempt)
{
    const trail by = call(asked);
    claim(by);
    return run(by, attempt);
}

static trail end(trail by, idem_ending ending)
{
    add((event){ .kind = EVENT_RAN, .call = by.call, .run = by.run, .ending = ending });
    return by;
}

static void commit(trail by)
{
    add((event){ .kind = EVENT_COMMIT, .call = by.call, .run = by.run });
}

static void reply(trail to, idem_status status, uint32_t outcome)
{
    add((event){ .kind = EVENT_REPLY,
                 .call = to.call,
                 .run = outcome,
                 .reply = { status, .replayed = outcome != to.run, .recorded = outcome != 0 } });
}

static uint32_t succeed(request asked)
{
    const trail by = end(claim_and_run(asked, 1), IDEM_ENDING_RESULT);
    reply(by, IDEM_OK, by.run);
    return by.run;
}

static int broken_promise(void)
{
    return check_history(written, &(tally){ 0 }).promise;
}

static const request plain = { 0 };
static const request rerun = { .rerun = true };
static const request transactional = { .transactional = true };

Test(checker, accepts_a_run_a_replay_and_a_refused_payload)
{
    const uint32_t outcome = succeed(plain);
    reply(call(plain), IDEM_OK, outcome);
    reply(call((request){ .payload = 1 }), IDEM_ERR_KEY_REUSED, 0);
    cr_assert_eq(broken_promise(), 0);
}

Test(checker, allows_a_second_run_after_a_failure_but_not_after_a_doubt)
{
    end(claim_and_run(plain, 1), IDEM_ENDING_FAILURE);
    end(claim_and_run(plain, 1), IDEM_ENDING_UNKNOWN);
    cr_assert_eq(broken_promise(), 0);
    claim_and_run(plain, 2);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_overlapping_runs_even_if_the_first_then_fails)
{
    const trail first = claim_and_run(plain, 1);
    claim_and_run(plain, 1);
    end(first, IDEM_ENDING_FAILURE);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, allows_a_second_run_only_once_the_ttl_is_over)
{
    succeed(plain);
    now_ms += TTL_MS;
    succeed(plain);
    cr_assert_eq(broken_promise(), 0);
    now_ms += TTL_MS - 1;
    succeed(plain);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, allows_a_rerun_only_once_the_renewed_lease_is_over)
{
    claim_and_run(rerun, 1);
    now_ms += LEASE_MS;
    const trail second = claim_and_run(rerun, 2);
    cr_assert_eq(broken_promise(), 0);
    now_ms += 1;
    add((event){ .kind = EVENT_RENEWAL, .call = second.call });
    now_ms += LEASE_MS - 1;
    claim_and_run(rerun, 3);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_a_rerun_that_forgets_the_attempt)
{
    end(claim_and_run(rerun, 1), IDEM_ENDING_UNKNOWN);
    claim_and_run(rerun, 1);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_a_rerun_with_another_payload)
{
    end(claim_and_run(rerun, 1), IDEM_ENDING_UNKNOWN);
    claim_and_run((request){ .rerun = true, .payload = 1 }, 2);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_a_rerun_of_a_recorded_outcome)
{
    succeed(rerun);
    now_ms += LEASE_MS;
    claim_and_run(rerun, 2);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, allows_one_more_run_for_a_key_that_was_forgotten)
{
    succeed(plain);
    add((event){ .kind = EVENT_FORGET, .call = 1 });
    succeed(plain);
    cr_assert_eq(broken_promise(), 0);
    succeed(plain);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_an_empty_success)
{
    reply(call(plain), IDEM_OK, 0);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_damaged_result)
{
    reply(end(claim_and_run(plain, 1), IDEM_ENDING_RESULT), IDEM_OK, UINT32_MAX);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_the_outcome_of_another_key)
{
    const uint32_t outcome = succeed(plain);
    reply(call((request){ .key = 1 }), IDEM_OK, outcome);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_the_outcome_of_another_payload)
{
    const trail first = end(claim_and_run(plain, 1), IDEM_ENDING_RESULT);
    reply(call((request){ .payload = 1 }), IDEM_OK, first.run);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_lost_record)
{
    succeed(plain);
    reply(call(plain), IDEM_ERR_ABANDONED, 0);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_stale_owner_that_is_recorded_too)
{
    const trail stale = claim_and_run(rerun, 1);
    now_ms += LEASE_MS;
    const trail heir = end(claim_and_run(rerun, 2), IDEM_ENDING_RESULT);
    reply(heir, IDEM_OK, heir.run);
    reply(end(stale, IDEM_ENDING_RESULT), IDEM_OK, stale.run);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_an_error_that_hides_a_run)
{
    reply(end(claim_and_run(plain, 1), IDEM_ENDING_RESULT), IDEM_ERR_STORE, 0);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_refusal_without_a_cause)
{
    reply(call(plain), IDEM_ERR_KEY_REUSED, 0);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_run_without_a_claim)
{
    run(call(plain), 1);
    cr_assert_eq(broken_promise(), 3);
}

Test(checker, catches_two_runs_on_one_claim)
{
    run(claim_and_run(transactional, 1), 1);
    cr_assert_eq(broken_promise(), 3);
}

Test(checker, catches_a_run_that_began_in_an_outage)
{
    const trail earlier = call(plain);
    claim(earlier);
    add((event){ .kind = EVENT_OUTAGE });
    run(earlier, 1);
    cr_assert_eq(broken_promise(), 0);
    claim_and_run((request){ .key = 1 }, 1);
    cr_assert_eq(broken_promise(), 3);
}

Test(checker, allows_a_transaction_to_run_again_until_it_commits)
{
    end(claim_and_run(transactional, 1), IDEM_ENDING_RESULT);
    commit(end(claim_and_run(transactional, 1), IDEM_ENDING_RESULT));
    cr_assert_eq(broken_promise(), 0);
    commit(end(claim_and_run(transactional, 1), IDEM_ENDING_RESULT));
    cr_assert_eq(broken_promise(), 5);
}

Test(checker, catches_a_result_whose_writes_were_lost)
{
    succeed(transactional);
    cr_assert_eq(broken_promise(), 5);
}

Test(checker, catches_the_writes_of_a_rejection)
{
    commit(end(claim_and_run(transactional, 1), IDEM_ENDING_REJECTION));
    cr_assert_eq(broken_promise(), 5);
}
