/* How far batches and loops claim ahead, and how long they keep outcomes and answers back. */
#include "bus/engine.h"
#include "fixture.h"
#include "spy.h"

#include <limits.h>
#include <unistd.h>

TestSuite(pacing, .fini = tear_down);

static void open_for(way how, idem_bus_options options)
{
    idem_bus_close(bus);
    options.name_space = text_of("%d-%d", getpid(), how);
    spy = (spy_controls){ 0 };
    bus = open_spied_bus(options);
}

static useconds_t handler_us;
static int most_in_doubt;

/* What a kill would leave in doubt at the handler's start or end, beside the handler itself. */
static idem_status count_doubt(idem_call *call, receipt *draft)
{
    (void)call, (void)draft;
    for (int i = 0; i < 2; i++) {
        int in_doubt =
            spy.ops[IDEM_OP_CLAIM] - spy.ops[IDEM_OP_COMPLETE] - spy.ops[IDEM_OP_RELEASE] - 1;
        most_in_doubt = in_doubt > most_in_doubt ? in_doubt : most_in_doubt;
        usleep(i == 0 ? handler_us : 0);
    }
    return IDEM_OK;
}

Test(pacing, few_keys_are_ever_in_doubt_however_far_away_the_store_is)
{
    const struct {
        int handler_us, keys, limit;
    } rows[] = { { 1000, 40, 3 }, { 50, 300, 40 } };
    for (int i = 0; i < 2 * WAYS_TOGETHER; i++) {
        open_for(i, (idem_bus_options){ 0 });
        spy.delay_ms = 3;
        handler_us = rows[i / 2].handler_us;
        most_in_doubt = 0;
        crowd_gather(rows[i / 2].keys, count_doubt);
        crowd_dispatch(i % 2);
        CHECK(crowd_count(IDEM_OK) == crowd.size);
        CHECK(most_in_doubt <= rows[i / 2].limit);
    }
}

static idem_status expect_lone_claim(idem_call *call, receipt *draft)
{
    return spy.ops[IDEM_OP_CLAIM] == 1 ? IDEM_OK : fail(call, draft);
}

Test(pacing, claims_begin_with_one)
{
    for (way how = 0; how < WAYS_TOGETHER; how++) {
        open_for(how, (idem_bus_options){ 0 });
        crowd_gather(50, NULL);
        crowd.cmds[0].then = expect_lone_claim;
        crowd_dispatch(how);
        CHECK(crowd_count(IDEM_OK) == 50);
    }
}

static bool batch_takes_two_round_trips(void)
{
    static int batches;
    crowd_gather(64, NULL);
    for (int i = 0; i < 64; i++)
        crowd.cmds[i].key = text_of("%d-%d", batches, i);
    batches++;
    spy.calls = 0;
    crowd_dispatch(IN_A_BATCH);
    return spy.calls == 2;
}

Test(pacing, quick_handlers_come_to_share_two_round_trips)
{
    open_for(IN_A_BATCH, (idem_bus_options){ 0 });
    spy.delay_ms = 1;
    AWAIT(batch_takes_two_round_trips());
}

Test(pacing, replays_share_a_round_trip_on_a_bus_that_has_run_nothing)
{
    open_for(IN_A_BATCH, (idem_bus_options){ 0 });
    crowd_gather(64, NULL);
    crowd_dispatch(IN_A_BATCH);
    open_for(IN_A_BATCH, (idem_bus_options){ 0 });
    if (!strcmp(test_store_url(), "memory:")) { /* its records went with the first bus */
        crowd_dispatch(IN_A_BATCH);
        memset(&bus->engine->paces, 0, sizeof bus->engine->paces);
    }
    spy.calls = 0;
    crowd_dispatch(IN_A_BATCH);
    CHECK(spy.calls == 1 && NOTICES(REPLAYED) == 64);
}

static idem_status turn_slow(idem_call *call, receipt *draft)
{
    if (draft->run > 1)
        return count_doubt(call, draft);
    test_sleep_ms(2);
    return IDEM_OK;
}

Test(pacing, claims_are_given_back_when_handlers_turn_slow)
{
    open_for(IN_A_BATCH, (idem_bus_options){ 0 });
    seem_quick("charge");
    handler_us = 1000;
    crowd_gather(30, turn_slow);
    crowd_dispatch(IN_A_BATCH);
    CHECK(most_in_doubt <= 3 && NOTICES(RELEASED) >= 26);
    for (int i = 0; i < 30; i++)
        CHECK(crowd.results[i].run == i + 1U && crowd.results[i].attempt == 1);
}

static idem_status expect_answers_delivered(idem_call *call, receipt *draft)
{
    test_sleep_ms(5);
    return crowd.size - crowd.unanswered >= (int)draft->run - 3 ? IDEM_OK : fail(call, draft);
}

Test(pacing, loop_delivers_answers_between_slow_handlers)
{
    set_up();
    crowd_gather(30, expect_answers_delivered);
    crowd_dispatch(IN_A_LOOP);
    CHECK(crowd_count(IDEM_OK) == 30);
}

Test(pacing, store_that_is_down_fails_the_whole_line_together)
{
    for (way how = 0; how < WAYS_TOGETHER; how++) {
        open_for(how, (idem_bus_options){ 0 });
        spy.refuse[IDEM_OP_CLAIM] = spy.refuse[IDEM_OP_PEEK] = INT_MAX;
        crowd_gather(64, NULL);
        crowd_dispatch(how);
        CHECK(crowd_count(IDEM_ERR_STORE) == 64 && spy.calls <= 2);
    }
}

/* Item 1 dispatches the keys of item 0, which has run, and of item 2, which has not. */
static idem_status dispatch_neighbours(idem_call *call, receipt *draft)
{
    idem_reply *inner = idem_call_reply(call);
    receipt neighbour;
    EXPECT_STATUS(IDEM_OK, charge_dispatch(bus, &crowd.cmds[0], &neighbour, inner));
    CHECK(inner->replayed == (neighbour.run < draft->run));
    EXPECT_STATUS(IDEM_OK, charge_dispatch(bus, &crowd.cmds[2], &neighbour, inner));
    return IDEM_OK;
}

Test(pacing, nested_dispatch_fares_as_if_nothing_were_claimed_ahead)
{
    for (int i = 0; i < 2 * WAYS_TOGETHER; i++) {
        reopen_bus(NULL, (idem_bus_options){ .wait_ms = i < 2 ? 0 : 3600000,
                                             .name_space = text_of("%d-%d", getpid(), i) });
        crowd_gather(3, NULL);
        /* Only one shard keeps the order of its answers. */
        const bool in_order = i % 2 == IN_A_BATCH || !strstr(test_store_url(), "cluster");
        if (in_order)
            seem_quick("charge");
        crowd.cmds[1].then = dispatch_neighbours;
        shared->runs = 0;
        crowd_dispatch(i % 2);
        CHECK(crowd_count(IDEM_OK) == 3 && shared->runs == 3);
        CHECK(crowd.replies[2].replayed == (crowd.results[2].run > crowd.results[1].run));
        CHECK(!in_order || (crowd.results[0].run == 1 && crowd.replies[2].replayed));
    }
}

static idem_call *deferred_call;

static idem_status defer_or_meet_the_deferred(idem_call *call, receipt *draft)
{
    if (!deferred_call)
        return idem_defer(deferred_call = call);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, charge_dispatch(bus, idem_call_payload(deferred_call),
                                                        draft, idem_call_reply(call)));
    idem_finish(deferred_call, IDEM_OK);
    return IDEM_OK;
}

Test(pacing, loop_does_not_wait_for_a_call_that_it_has_deferred)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 3600000 });
    crowd_gather(2, defer_or_meet_the_deferred);
    crowd_dispatch(IN_A_LOOP);
    CHECK(crowd_count(IDEM_OK) == 2);
}

static idem_call *deferred_calls[2];
static int undeferred = 2;

static idem_status defer_each(idem_call *call, receipt *draft)
{
    undeferred--;
    return idem_defer(deferred_calls[draft->amount] = call);
}

Test(pacing, nor_does_a_deferred_call_that_goes_on_between_its_turns)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 3600000 });
    idem_loop *loop;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    crowd_gather(2, defer_each);
    crowd_submit(loop);
    run_loop_until_zero(loop, &undeferred);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, charge_dispatch(idem_call_bus(deferred_calls[0]),
                                                        &crowd.cmds[1], &result, &reply));
    idem_finish(deferred_calls[0], IDEM_OK);
    idem_finish(deferred_calls[1], IDEM_OK);
    idem_loop_close(loop);
}
