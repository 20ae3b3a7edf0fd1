/* The checker on histories written by hand: each rule must catch its fault, and no more. */
#include "checker.h"

#include <criterion/criterion.h>

enum { TTL_MS = 1000, LEASE_MS = 100 };

static history *written;
static int64_t now_ms = 1;
static uint32_t last_claim;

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
    last_claim = add((event){ .kind = EVENT_CLAIM, .call = by.call, .grant.made_ms = now_ms });
}

static trail run(trail by, uint32_t attempt)
{
    by.run =
        add((event){ .kind = EVENT_RUN, .call = by.call, .claim = last_claim, .attempt = attempt });
    return by;
}

static trail claim_and_run(request asked, uint32_t attempt)
{
    const trail by = call(asked);
    claim(by);
    return run(by, attempt);
}

static trail end(trail by, ending how)
{
    add((event){ .kind = EVENT_RAN, .call = by.call, .run = by.run, .ending = how });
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
    const trail by = end(claim_and_run(asked, 1), ENDING_RESULT);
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
    end(claim_and_run(plain, 1), ENDING_FAILURE);
    end(claim_and_run(plain, 1), ENDING_ABANDON);
    cr_assert_eq(broken_promise(), 0);
    claim_and_run(plain, 2);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_overlapping_runs_even_if_the_first_then_fails)
{
    const trail first = claim_and_run(plain, 1);
    claim_and_run(plain, 1);
    end(first, ENDING_FAILURE);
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
    claim_and_run(rerun, 2);
    cr_assert_eq(broken_promise(), 0);
    now_ms += 1;
    add((event){ .kind = EVENT_RENEWAL, .claim = last_claim });
    now_ms += LEASE_MS - 1;
    claim_and_run(rerun, 3);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_a_rerun_that_forgets_the_attempt)
{
    end(claim_and_run(rerun, 1), ENDING_ABANDON);
    claim_and_run(rerun, 1);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_a_rerun_with_another_payload)
{
    end(claim_and_run(rerun, 1), ENDING_ABANDON);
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
    reply(end(claim_and_run(plain, 1), ENDING_RESULT), IDEM_OK, UINT32_MAX);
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
    const trail first = end(claim_and_run(plain, 1), ENDING_RESULT);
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
    const trail heir = end(claim_and_run(rerun, 2), ENDING_RESULT);
    reply(heir, IDEM_OK, heir.run);
    reply(end(stale, ENDING_RESULT), IDEM_OK, stale.run);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_an_error_that_hides_a_run)
{
    reply(end(claim_and_run(plain, 1), ENDING_RESULT), IDEM_ERR_STORE, 0);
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
    end(claim_and_run(transactional, 1), ENDING_RESULT);
    commit(end(claim_and_run(transactional, 1), ENDING_RESULT));
    cr_assert_eq(broken_promise(), 0);
    commit(end(claim_and_run(transactional, 1), ENDING_RESULT));
    cr_assert_eq(broken_promise(), 5);
}

Test(checker, catches_a_result_whose_writes_were_lost)
{
    succeed(transactional);
    cr_assert_eq(broken_promise(), 5);
}

Test(checker, catches_the_writes_of_a_rejection)
{
    commit(end(claim_and_run(transactional, 1), ENDING_REJECTION));
    cr_assert_eq(broken_promise(), 5);
}

static void close_transaction(void)
{
    add((event){ .kind = EVENT_END, .claim = last_claim });
}

Test(checker, allows_a_run_after_a_transactions_doubt_only_if_the_store_missed_it)
{
    end(claim_and_run(transactional, 1), ENDING_ABANDON);
    end(claim_and_run(transactional, 1), ENDING_ABANDON);
    close_transaction();
    cr_assert_eq(broken_promise(), 0);
    claim_and_run(transactional, 1);
    cr_assert_eq(broken_promise(), 1);
}

Test(checker, catches_a_key_that_a_nested_failure_freed)
{
    end(claim_and_run(plain, 1), ENDING_STRAY);
    claim_and_run(plain, 1);
    cr_assert_eq(broken_promise(), 1);
}

/* A transactional command of key 2, which succeeds inside `parent`. */
static trail succeed_inside(trail parent, bool recorded)
{
    const request asked = { .key = 2, .parent = parent.run, .transactional = true };
    const trail by = end(claim_and_run(asked, 1), ENDING_RESULT);
    add((event){ .kind = EVENT_REPLY, .call = by.call, .run = by.run, .reply.recorded = recorded });
    return by;
}

Test(checker, allows_a_savepoint_to_vanish_with_its_parent_and_then_commit_with_it)
{
    const trail first = claim_and_run(transactional, 1);
    succeed_inside(first, false);
    end(first, ENDING_FAILURE);

    const trail second = claim_and_run(transactional, 1);
    commit(succeed_inside(second, false));
    commit(end(second, ENDING_RESULT));
    cr_assert_eq(broken_promise(), 0);
}

Test(checker, catches_a_savepoint_that_outlives_its_parent)
{
    const trail outer = claim_and_run(transactional, 1);
    commit(succeed_inside(outer, false));
    end(outer, ENDING_REJECTION);
    cr_assert_eq(broken_promise(), 5);
}

Test(checker, catches_a_savepoint_that_its_parent_commits_without)
{
    const trail outer = claim_and_run(transactional, 1);
    succeed_inside(outer, false);
    commit(end(outer, ENDING_RESULT));
    cr_assert_eq(broken_promise(), 5);
}

Test(checker, catches_a_savepoint_that_says_recorded)
{
    succeed_inside(claim_and_run(transactional, 1), true);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_notice_of_a_savepoint_that_vanishes)
{
    const trail inner = succeed_inside(claim_and_run(transactional, 1), false);
    add((event){ .kind = EVENT_NOTICE, .call = inner.call });
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_transaction_that_joins_past_a_plain_parent)
{
    const trail outer = claim_and_run(transactional, 1);
    succeed_inside(claim_and_run((request){ .key = 1, .parent = outer.run }, 1), false);
    end(outer, ENDING_FAILURE);
    cr_assert_eq(broken_promise(), 5);
}

Test(checker, catches_a_failure_that_frees_its_key_after_a_savepoints_doubt)
{
    const trail outer = claim_and_run(transactional, 1);
    close_transaction();
    end(claim_and_run((request){ .key = 1, .parent = outer.run, .transactional = true }, 1),
        ENDING_ABANDON);
    reply(end(outer, ENDING_FAILURE), IDEM_ERR_ABANDONED, 0);
    cr_assert_eq(broken_promise(), 0);
    claim_and_run(transactional, 1);
    cr_assert_eq(broken_promise(), 1);
}

static void consume(trail message, idem_status status)
{
    add((event){ .kind = EVENT_CONSUMED, .call = message.call, .reply.status = status });
}

Test(checker, allows_a_message_to_be_passed_only_once_its_body_is_handled)
{
    consume(end(claim_and_run(rerun, 1), ENDING_RESULT), IDEM_OK);
    consume(call(rerun), IDEM_OK);
    consume(call((request){ .payload = 1 }), IDEM_ERR_KEY_REUSED);
    cr_assert_eq(broken_promise(), 0);
    consume(call((request){ .payload = 1 }), IDEM_OK);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_message_that_is_passed_without_its_commit)
{
    consume(end(claim_and_run(transactional, 1), ENDING_RESULT), IDEM_OK);
    cr_assert_eq(broken_promise(), 2);
}

Test(checker, catches_a_dead_letter_without_a_cause)
{
    consume(call(rerun), IDEM_ERR_ABANDONED);
    cr_assert_eq(broken_promise(), 2);
}
