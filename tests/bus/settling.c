/* Resolving and forgetting a record while the store fails or another caller gets there first. */
#include "fixture.h"
#include "spy.h"

#include <stdlib.h>

static const charge cmd = { "k" };
static const receipt found = { .id = "found" };

static void abandon_an_attempt(void)
{
    bus = open_spied_bus((idem_bus_options){ 0 });
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k", .then = abandon));
}

TestSuite(settling, .init = abandon_an_attempt, .fini = tear_down);

static bool replays(const char *id)
{
    return CHARGE("k") == IDEM_OK && reply.replayed && !strcmp(result.id, id);
}

Test(settling, store_that_is_down_leaves_the_attempt_abandoned)
{
    spy.refuse[IDEM_OP_PEEK] = spy.refuse[IDEM_OP_FORGET] = spy.refuse[IDEM_OP_CLAIM] = 1;
    EXPECT_STATUS(IDEM_ERR_STORE, charge_forget(bus, &cmd, &reply));
    EXPECT_STATUS(IDEM_ERR_STORE, charge_forget(bus, &cmd, &reply));
    EXPECT_STATUS(IDEM_ERR_STORE, charge_resolve(bus, &cmd, &found, &reply));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
    CHECK(shared->runs == 1);
}

Test(settling, unacknowledged_result_is_reported_and_recorded_later)
{
    spy.refuse[IDEM_OP_COMPLETE] = 1;
    EXPECT_STATUS(IDEM_ERR_STORE, charge_resolve(bus, &cmd, &found, &reply));
    SAYS("not acknowledged: refused");
    CHECK(!reply.recorded);
    CHECK(replays("found") && shared->runs == 1);
}

static void resolve_as_a_rival(void)
{
    idem_reply own = IDEM_REPLY_INIT;
    EXPECT_STATUS(IDEM_OK, charge_resolve(real_bus, &cmd, &(receipt){ .id = "rival" }, &own));
    idem_reply_free(&own);
}

Test(settling, first_of_two_resolutions_stands)
{
    spy.before_next[IDEM_OP_CLAIM] = resolve_as_a_rival;
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, charge_resolve(bus, &cmd, &found, &reply));
    CHECK(replays("rival"));
}

static void forget_as_a_rival(void)
{
    idem_reply own = IDEM_REPLY_INIT;
    EXPECT_STATUS(IDEM_OK, charge_forget(real_bus, &cmd, &own));
    idem_reply_free(&own);
}

Test(settling, resolution_of_a_record_that_has_just_gone_creates_none)
{
    spy.before_next[IDEM_OP_CLAIM] = forget_as_a_rival;
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, charge_resolve(bus, &cmd, &found, &reply));
    CHECK(CHARGE("k") == IDEM_OK && !reply.replayed);
}

static void finish_as_the_slow_owner(void)
{
    spy.last_claim.outcome = BYTES("\x81\xa2id\xa4slow");
    CHECK(spy_deliver_claim(IDEM_OP_COMPLETE) == IDEM_VERDICT_GRANTED);
}

Test(settling, record_that_is_finished_behind_a_forget_stays)
{
    spy.before_next[IDEM_OP_FORGET] = finish_as_the_slow_owner;
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, charge_forget(bus, &cmd, &reply));
    CHECK(replays("slow"));
}

static void lose_the_key_to_a_new_run(void)
{
    idem_reply own = IDEM_REPLY_INIT;
    CHECK(spy_deliver_claim(IDEM_OP_FORGET) == IDEM_VERDICT_GRANTED);
    EXPECT_STATUS(IDEM_OK, charge_dispatch(real_bus, &cmd, &result, &own));
    idem_reply_free(&own);
}

Test(settling, resolution_that_lost_its_key_overwrites_nothing)
{
    spy.before_next[IDEM_OP_COMPLETE] = lose_the_key_to_a_new_run;
    EXPECT_STATUS(IDEM_ERR_STORE, charge_resolve(bus, &cmd, &found, &reply));
    SAYS("taken over");
    CHECK(replays("run-2"));
}

Test(settling, result_past_the_limit_leaves_the_attempt_abandoned)
{
    char *note = calloc(IDEM_RESULT_MAX + 1, 1);
    REQUIRE(note);
    memset(note, 'n', IDEM_RESULT_MAX);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_resolve(bus, &cmd, &(receipt){ .note = note }, &reply));
    free(note);
    SAYS("limit");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, charge_resolve(bus, &cmd, &found, NULL));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
}
