/* Dispatching with each allocation failing in turn, and with none. */
#include "fixture.h"
#include "support/allocations.h"

#include <stdio.h>

TestSuite(starved, .fini = tear_down);

enum { WAYS = 5 };

static char long_note[3000];
static int runs_of[WAYS];

static idem_status count_run(idem_call *call, receipt *draft)
{
    runs_of[draft->amount]++;
    draft->note = idem_strdup(call, draft->note);
    return IDEM_OK;
}

static void judge(idem_reply *ending, const receipt *got)
{
    CHECK(ending->status == IDEM_OK ? got->note && !strcmp(got->note, long_note) : !got->note);
    CHECK(ending->status == IDEM_OK || ending->status == IDEM_ERR_MEMORY ||
          ending->status == IDEM_ERR_UNREPLAYABLE || ending->status == IDEM_ERR_STORE);
    idem_reply_free(ending);
}

static void dispatch_every_way(const charge *cmds)
{
    charge_dispatch(bus, &cmds[0], &result, &reply);
    judge(&reply, &result);

    receipt results[3];
    idem_reply replies[3] = { 0 };
    charge_dispatch_many(bus, &cmds[1], 3, results, replies);
    for (int i = 0; i < 3; i++)
        judge(&replies[i], &results[i]);

    idem_loop *loop;
    if (idem_loop_open(&loop, bus, NULL, NULL) == IDEM_OK) {
        int unanswered =
            charge_submit(loop, &cmds[4], &result, &reply, count_down, &unanswered) == IDEM_OK;
        run_loop_until_zero(loop, &unanswered);
        judge(&reply, &result);
    }
    idem_loop_close(loop);

    /* A key function that cannot build its key must not be taken to have none. */
    if (top_up_dispatch(bus, &(top_up){ long_note }, &result, &reply) == IDEM_OK)
        CHECK(NOTICES(STARTED) + NOTICES(REPLAYED) > 0 &&
              (reply.recorded || NOTICES(STORE_ERROR) > 0));
    judge(&reply, &result);
}

Test(starved, no_failed_allocation_crashes_leaks_or_runs_a_handler_twice)
{
    memset(long_note, 'n', sizeof long_note - 1);
    charge cmds[WAYS];
    for (int i = 0; i < WAYS; i++)
        cmds[i] = (charge){ long_note + i, i, long_note, count_run };

    /* A run that ends before the allocation that was to fail has met no fault. */
    for (long nth = 1; allocations.count >= allocations.fail_at; nth++) {
        char name_space[32];
        snprintf(name_space, sizeof name_space, "starved-%ld", nth);
        idem_bus_options options = { .name_space = name_space, .wait_ms = 5000 };
        memset(runs_of, 0, sizeof runs_of);
        allocations.count = 0;
        allocations.fail_at = nth;

        if (idem_bus_open(&bus, test_store_url(), &options, NULL) == IDEM_OK) {
            dispatch_every_way(cmds);
            dispatch_every_way(cmds);
            for (int i = 0; i < WAYS; i++)
                CHECK(runs_of[i] == 1);
        }
        idem_bus_close(bus);
        bus = NULL;
    }
    CHECK(allocations.fail_at > 20);
    allocations.fail_at = 0;
}

static long allocations_of_100_replays(void)
{
    long before = allocations.count;
    for (int i = 0; i < 100; i++)
        CHECK(CHARGE("k", 1, "note") == IDEM_OK && reply.replayed);
    return allocations.count - before;
}

Test(starved, replay_with_a_reused_reply_allocates_nothing)
{
    set_up();
    CHARGE("k", 1, "note");
    CHARGE("k", 1, "note");
    /* The keeper may still be dialling. */
    AWAIT(allocations_of_100_replays() == 0);
}
