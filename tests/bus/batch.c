/* Dispatching arrays. */
#include "fixture.h"

#include <stdio.h>

enum { MANY = 200 };

static charge cmds[MANY];
static receipt results[MANY];
static idem_reply replies[MANY];
static char keys[MANY][12];

static void free_replies(void)
{
    for (int i = 0; i < MANY; i++)
        idem_reply_free(&replies[i]);
    tear_down();
}

TestSuite(batch, .init = set_up, .fini = free_replies);

#define BATCH(...) \
    charge_dispatch_many(bus, (charge[]){ __VA_ARGS__ }, \
                         sizeof((charge[]){ __VA_ARGS__ }) / sizeof(charge), results, replies)

Test(batch, runs_in_order_across_chunks_and_then_replays)
{
    for (int i = 0; i < MANY; i++) {
        snprintf(keys[i], sizeof keys[i], "%d", i);
        cmds[i] = (charge){ keys[i], i, keys[i] };
    }
    for (int round = 0; round < 2; round++) {
        EXPECT_STATUS(IDEM_OK, charge_dispatch_many(bus, cmds, MANY, results, replies));
        for (int i = 0; i < MANY; i++)
            CHECK(results[i].run == i + 1U && !strcmp(results[i].note, keys[i]) &&
                  replies[i].recorded && replies[i].replayed == (round == 1));
    }
}

Test(batch, each_item_has_its_own_outcome)
{
    EXPECT_STATUS(IDEM_ERR_KEY_MISSING,
                  BATCH({ "a" }, { "" }, { "b", .then = reject }, { "c", .then = fail },
                        { "d", .then = abandon }, { "e" }));
    idem_status wanted[] = { IDEM_OK,         IDEM_ERR_KEY_MISSING, IDEM_ERR_REJECTED,
                             IDEM_ERR_FAILED, IDEM_ERR_ABANDONED,   IDEM_OK };
    for (int i = 0; i < 6; i++) {
        EXPECT_STATUS(wanted[i], replies[i].status);
        CHECK((results[i].run != 0) == (wanted[i] == IDEM_OK));
    }
}

Test(batch, duplicate_follows_its_first_occurrence)
{
    BATCH({ "a", 1 }, { "a", 1 }, { "a", 2 }, { "b", 1, .then = fail }, { "b", 2 }, { "b", 2 });
    CHECK(!replies[0].replayed && replies[1].replayed && results[1].run == results[0].run);
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, replies[2].status);
    EXPECT_STATUS(IDEM_ERR_FAILED, replies[3].status);
    EXPECT_STATUS(IDEM_OK, replies[4].status);
    CHECK(replies[5].replayed && results[5].amount == 2 && shared->runs == 3);
    CHECK(NOTICES(KEY_REUSED) == 1 && NOTICES(IN_PROGRESS) == 0);
}

Test(batch, one_key_many_times_runs_once)
{
    for (int i = 0; i < MANY; i++)
        cmds[i] = (charge){ "k", 1 };
    EXPECT_STATUS(IDEM_OK, charge_dispatch_many(bus, cmds, MANY, results, replies));
    CHECK(shared->runs == 1 && results[MANY - 1].run == 1);
}

Test(batch, key_held_elsewhere_does_not_hold_up_the_rest)
{
    background first;
    start_and_hold(&first, (charge){ "held", .then = hold });
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, BATCH({ "held" }, { "free" }));
    EXPECT_STATUS(IDEM_OK, replies[1].status);
    finish(&first);
}

static idem_status let_holder_go(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    shared->let_go = true;
    return IDEM_OK;
}

Test(batch, waits_only_once_its_own_claims_have_run)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 60000 });
    background first;
    start_and_hold(&first, (charge){ "held", .then = hold });
    EXPECT_STATUS(IDEM_OK, BATCH({ "held" }, { "free", .then = let_holder_go }));
    CHECK(replies[0].replayed);
    finish(&first);
}

static idem_status take_a_while(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    test_sleep_ms(15);
    return IDEM_OK;
}

static idem_status expect_one_recorded(idem_call *call, receipt *draft)
{
    return NOTICES(RECORDED) == 1 ? IDEM_OK : fail(call, draft);
}

Test(batch, slow_handler_is_recorded_before_the_next_one_runs)
{
    EXPECT_STATUS(IDEM_OK,
                  BATCH({ "a", .then = take_a_while }, { "b", .then = expect_one_recorded }));
}

Test(batch, takes_commands_without_keys_or_results)
{
    ping pings[] = { { NULL }, { "k" }, { NULL }, { "k" } };
    EXPECT_STATUS(IDEM_OK, ping_dispatch_many(bus, pings, 4, replies));
    CHECK(shared->runs == 3 && replies[3].replayed);
}

Test(batch, empty_batch_succeeds_and_null_arrays_are_refused)
{
    EXPECT_STATUS(IDEM_OK, charge_dispatch_many(bus, NULL, 0, NULL, NULL));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_dispatch_many(bus, cmds, 2, results, NULL));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_dispatch_many(bus, NULL, 2, results, replies));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, replies[1].status);
}
