/* A store that misses operations, loses answers, and changes under a running handler. */
#include "fixture.h"
#include "spy.h"

#include "bus/engine.h"
#include "bus/round_trip.h"

#include <limits.h>

TestSuite(faults, .fini = tear_down);

#define OPEN(...) (bus = open_spied_bus((idem_bus_options){ __VA_ARGS__ }))

Test(faults, first_dispatch_is_two_round_trips_and_a_replay_one)
{
    OPEN(0);
    CHARGE("k");
    CHECK(spy.calls == 2);
    CHARGE("k");
    CHECK(spy.calls == 3);
}

Test(faults, options_of_zero_are_the_documented_defaults)
{
    OPEN(0);
    CHARGE("k");
    CHECK(spy.last_claim.ttl_ms == UINT64_C(30) * 86400000 && spy.last_claim.lease_ms == 30000);
    CHECK(bus->engine->options.ttl_s == 86400 && bus->engine->options.max_crashes == 10);
    CHECK(bus->engine->options.timeout_ms == 5000 && bus->engine->options.max_run_ms == 3600000);
}

Test(faults, no_handler_runs_while_the_store_is_down)
{
    OPEN(0);
    spy.refuse[IDEM_OP_CLAIM] = 1;
    EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("k"));
    SAYS("refused");
    CHECK(shared->runs == 0 && NOTICES(STORE_ERROR) == 1 && spy.ops[IDEM_OP_RELEASE] == 0);
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
}

Test(faults, claim_whose_answer_was_lost_is_never_taken_for_a_duplicate)
{
    OPEN(0);
    spy.lose_answer[IDEM_OP_CLAIM] = 1;
    spy.refuse[IDEM_OP_RELEASE] = 3;
    EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("k", 1));
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 2));
    CHECK(!reply.replayed && result.attempt == 1 && shared->runs == 1);
}

Test(faults, claim_that_arrives_after_its_release_is_released_too)
{
    OPEN(0);
    spy.delay_next_claim = true;
    EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("k"));
    AWAIT(spy.ops[IDEM_OP_RELEASE] >= 2);
    CHECK(spy_deliver_claim(IDEM_OP_CLAIM) == IDEM_VERDICT_GRANTED);
    AWAIT(NOTICES(RELEASED) == 1);
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
}

Test(faults, missed_completion_gives_the_real_result_and_is_recorded_later)
{
    OPEN(0);
    spy.refuse[IDEM_OP_COMPLETE] = 2;
    spy.lose_answer[IDEM_OP_COMPLETE] = 1;
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 5, "note"));
    CHECK(!reply.recorded && result.amount == 5 && NOTICES(STORE_ERROR) >= 1);
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 5, "note"));
    CHECK(reply.replayed && !strcmp(result.note, "note"));
    AWAIT(NOTICES(RECORDED) == 1);
}

Test(faults, missed_release_does_not_hold_up_a_retry)
{
    OPEN(0);
    spy.refuse[IDEM_OP_RELEASE] = 3;
    EXPECT_STATUS(IDEM_ERR_FAILED, CHARGE("k", .then = fail));
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
}

Test(faults, missed_abandonment_is_sent_again)
{
    OPEN(0);
    spy.refuse[IDEM_OP_ABANDON] = 2;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k", .then = abandon));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
}

static void count_recorded(void *context, const idem_notice *notice)
{
    *(atomic_int *)context += notice->kind == IDEM_NOTICE_RECORDED;
}

Test(faults, closing_waits_for_a_missed_completion)
{
    atomic_int recorded = 0;
    OPEN(.observer = count_recorded, .context = &recorded);
    spy.refuse[IDEM_OP_COMPLETE] = 5;
    CHARGE("k");
    tear_down();
    CHECK(recorded == 1);
}

Test(faults, closing_gives_up_on_a_store_that_stays_down)
{
    atomic_int recorded = 0;
    OPEN(.observer = count_recorded, .context = &recorded, .timeout_ms = 50);
    spy.refuse[IDEM_OP_COMPLETE] = INT_MAX;
    CHARGE("k");
    tear_down();
    CHECK(recorded == 0 && spy.ops[IDEM_OP_COMPLETE] >= 2);
}

static idem_status delete_own_claim(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    CHECK(spy_deliver_claim(IDEM_OP_FORGET) == IDEM_VERDICT_GRANTED);
    AWAIT(NOTICES(LEASE_LOST) == 1);
    return IDEM_OK;
}

Test(faults, completion_writes_the_record_if_the_claim_was_deleted)
{
    OPEN(.lease_ms = 40);
    EXPECT_STATUS(IDEM_OK, CHARGE("k", .then = delete_own_claim));
    CHECK(reply.recorded);
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
    CHECK(reply.replayed);
}

static idem_status be_taken_over(idem_call *call, receipt *draft)
{
    (void)draft;
    receipt second;
    AWAIT(refund_dispatch(real_bus, &(refund){ "k" }, &second, idem_call_reply(call)) == IDEM_OK);
    return IDEM_OK;
}

Test(faults, owner_that_was_taken_over_gets_its_result_but_cannot_record_it)
{
    OPEN(.lease_ms = 40);
    spy.refuse_keeper = true;
    EXPECT_STATUS(IDEM_OK, REFUND("k", .then = be_taken_over));
    CHECK(result.attempt == 1 && !reply.recorded && NOTICES(LEASE_LOST) == 1);
    EXPECT_STATUS(IDEM_OK, REFUND("k"));
    CHECK(result.attempt == 2 && reply.replayed);
}

static void *refund_slowly(void *outcome)
{
    receipt first;
    refund_dispatch(bus, &(refund){ "k", .then = hold }, &first, outcome);
    idem_reply_free(outcome);
    return NULL;
}

static pthread_t slow_owner;

static void let_owner_complete(void)
{
    shared->let_go = true;
    pthread_join(slow_owner, NULL);
}

Test(faults, owner_that_completes_during_a_takeover_wins)
{
    OPEN(.lease_ms = 20);
    spy.refuse_keeper = true;
    idem_reply first = IDEM_REPLY_INIT;
    pthread_create(&slow_owner, NULL, refund_slowly, &first);
    AWAIT(shared->held == 1);
    test_sleep_ms(40);
    spy.before_next[IDEM_OP_CLAIM] = let_owner_complete;
    EXPECT_STATUS(IDEM_OK, REFUND("k"));
    CHECK(first.recorded && reply.replayed && result.attempt == 1 && shared->runs == 1);
}

static void expire_record(void)
{
    spy_deliver_claim(IDEM_OP_FORGET);
}

static idem_status expect_own_claim(idem_call *call, receipt *draft)
{
    return spy_deliver_claim(IDEM_OP_RENEW) == IDEM_VERDICT_GRANTED ? IDEM_OK : fail(call, draft);
}

Test(faults, record_that_expires_between_two_steps_never_means_a_run_without_a_claim)
{
    OPEN(.wait_ms = 60000);
    background first, second;
    start(&first, real_bus, (charge){ "k", .then = hold });
    AWAIT(shared->held == 1);
    start(&second, bus, (charge){ "k", .then = expect_own_claim });
    AWAIT(spy.ops[IDEM_OP_CLAIM] > 1);
    spy.before_next[IDEM_OP_CLAIM] = expire_record;
    AWAIT(NOTICES(RECORDED) == 1);
    EXPECT_STATUS(IDEM_OK, finish(&second));
    finish(&first);
    CHECK(!first.reply.recorded);
}

Test(faults, crowd_of_waiters_does_not_flood_the_store)
{
    OPEN(.wait_ms = 300);
    background first, waiters[64];
    start(&first, real_bus, (charge){ "k", .then = hold });
    AWAIT(shared->held == 1);
    for (int i = 0; i < 64; i++)
        start(&waiters[i], bus, (charge){ "k" });
    AWAIT(NOTICES(IN_PROGRESS) == 64);
    /* Each alone would ask some 80 times. */
    CHECK(spy.ops[IDEM_OP_CLAIM] < 64 * 40);
    for (int i = 0; i < 64; i++)
        finish(&waiters[i]);
    finish(&first);
}

static idem_status outlast_the_next_claim(idem_call *call, receipt *draft)
{
    (void)draft;
    idem_reply *inner = idem_call_reply(call);
    charge next = { "next" };
    receipt retried;
    AWAIT(charge_dispatch(real_bus, &next, &retried, inner) == IDEM_ERR_ABANDONED);
    EXPECT_STATUS(IDEM_OK, charge_forget(real_bus, &next, inner));
    return charge_dispatch(real_bus, &next, &retried, inner);
}

Test(faults, claim_that_lapsed_before_its_turn_in_a_batch_does_not_run)
{
    OPEN(.lease_ms = 100);
    seem_quick("charge");
    charge cmds[] = { { "slow", .then = outlast_the_next_claim }, { "next" } };
    receipt results[2];
    idem_reply replies[2] = { 0 };
    spy.refuse_keeper = true;
    EXPECT_STATUS(IDEM_OK, charge_dispatch_many(bus, cmds, 2, results, replies));
    CHECK(replies[1].replayed && shared->runs == 2);
    idem_reply_free(&replies[0]);
    idem_reply_free(&replies[1]);
}

static void rerun_behind_the_forget(void)
{
    idem_reply own = IDEM_REPLY_INIT;
    EXPECT_STATUS(IDEM_OK, charge_forget(real_bus, &(charge){ "k" }, &own));
    EXPECT_STATUS(IDEM_OK, charge_dispatch(real_bus, &(charge){ "k" }, &result, &own));
    idem_reply_free(&own);
}

Test(faults, late_forget_spares_the_record_of_the_next_run)
{
    OPEN(0);
    CHARGE("k", .then = abandon);
    spy.before_next[IDEM_OP_FORGET] = rerun_behind_the_forget;
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, charge_forget(bus, &(charge){ "k" }, &reply));
    CHECK(CHARGE("k") == IDEM_OK && reply.replayed && shared->runs == 2);
}

Test(faults, store_that_is_slower_than_the_lease_runs_no_handler)
{
    OPEN(.lease_ms = 10);
    spy.delay_ms = 30;
    EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("k"));
    SAYS("lease_ms");
    CHECK(shared->runs == 0);
}

static idem_status outlast_three_renewals(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    AWAIT(spy.purging);
    int before = spy.ops[IDEM_OP_RENEW];
    AWAIT(spy.ops[IDEM_OP_RENEW] >= before + 3);
    spy.purge_hangs = false;
    return IDEM_OK;
}

Test(faults, purge_that_hangs_holds_up_no_renewal)
{
    OPEN(.lease_ms = 200);
    spy.purge_hangs = true;
    EXPECT_STATUS(IDEM_OK, CHARGE("k", .then = outlast_three_renewals));
}

static void grant_an_earlier_copy(void)
{
    idem_op copy = *spy.current;
    copy.lease_ms = 1;
    idem_pool_execute(&real_bus->engine->pool, (idem_op *[]){ &copy }, 1);
    test_sleep_ms(20);
}

Test(faults, claim_that_a_late_copy_was_granted_long_ago_is_confirmed_before_the_run)
{
    OPEN(0);
    spy.before_next[IDEM_OP_CLAIM] = grant_an_earlier_copy;
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
    CHECK(spy.ops[IDEM_OP_RENEW] == 1);
}
