/* Dispatching through an event loop. */
#include "fixture.h"

#include <poll.h>
#include <stdio.h>

enum { MANY = 300 };

typedef struct request {
    charge cmd;
    char key[12];
    receipt result;
    idem_reply reply;
    int callbacks;
} request;

static request requests[MANY];
static idem_loop *loop;
static int unanswered;

static void open_loop(idem_bus_options options, uint64_t max_in_flight)
{
    bus = test_bus_open(NULL, options);
    idem_loop_options loop_options = IDEM_LOOP_OPTIONS_INIT;
    loop_options.max_in_flight = max_in_flight;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, &loop_options, NULL));
}

static void close_loop(void)
{
    idem_loop_close(loop);
    for (int i = 0; i < MANY; i++)
        idem_reply_free(&requests[i].reply);
    tear_down();
}

TestSuite(loop, .fini = close_loop);

static void on_done(void *context, idem_reply *given)
{
    request *done = context;
    CHECK(given == &done->reply);
    done->callbacks++;
    unanswered--;
}

static idem_status submit(int index, int key, behaviour *then)
{
    request *next = &requests[index];
    snprintf(next->key, sizeof next->key, "%d", key);
    next->cmd = (charge){ next->key, key, next->key, then };
    idem_status status =
        charge_submit(loop, &next->cmd, &next->result, &next->reply, on_done, next);
    unanswered += status == IDEM_OK;
    return status;
}

Test(loop, many_in_flight_run_once_each_and_then_replay)
{
    open_loop((idem_bus_options){ 0 }, 0);
    for (int round = 1; round <= 2; round++) {
        for (int i = 0; i < MANY; i++)
            EXPECT_STATUS(IDEM_OK, submit(i, i, NULL));
        CHECK(unanswered == MANY);
        run_loop_until_zero(loop, &unanswered);
        for (request *r = requests; r < requests + MANY; r++)
            CHECK(r->callbacks == round && r->reply.recorded && r->reply.replayed == (round == 2) &&
                  !strcmp(r->result.note, r->key));
    }
    CHECK(shared->runs == MANY);
    idem_loop_process(loop);
    CHECK(poll(&(struct pollfd){ .fd = idem_loop_fd(loop), .events = POLLIN }, 1, 0) == 0);
}

Test(loop, every_ending_comes_through_the_callback)
{
    open_loop((idem_bus_options){ 0 }, 0);
    submit(0, 0, reject), submit(1, 1, fail), submit(2, 2, abandon);
    unanswered += 2;
    EXPECT_STATUS(IDEM_OK, charge_submit(loop, &(charge){ "" }, &result, &requests[3].reply,
                                         on_done, &requests[3]));
    audit unkeyed = { "note" };
    EXPECT_STATUS(IDEM_OK, audit_submit(loop, &unkeyed, &requests[4].result, &requests[4].reply,
                                        on_done, &requests[4]));
    run_loop_until_zero(loop, &unanswered);
    idem_status wanted[] = { IDEM_ERR_REJECTED, IDEM_ERR_FAILED, IDEM_ERR_ABANDONED,
                             IDEM_ERR_KEY_MISSING, IDEM_OK };
    for (int i = 0; i < 5; i++)
        EXPECT_STATUS(wanted[i], requests[i].reply.status);
}

Test(loop, full_loop_pushes_back_without_a_callback)
{
    open_loop((idem_bus_options){ 0 }, 2);
    submit(0, 0, NULL), submit(1, 1, NULL);
    EXPECT_STATUS(IDEM_ERR_BUSY, submit(2, 2, NULL));
    run_loop_until_zero(loop, &unanswered);
    CHECK(requests[2].callbacks == 0);
    EXPECT_STATUS(IDEM_OK, submit(2, 2, NULL));
}

Test(loop, reply_that_is_in_flight_cannot_be_submitted_again)
{
    open_loop((idem_bus_options){ 0 }, 0);
    submit(0, 0, NULL);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, submit(0, 0, NULL));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  charge_submit(loop, &requests[0].cmd, &result, &reply, NULL, NULL));
    run_loop_until_zero(loop, &unanswered);
    EXPECT_STATUS(IDEM_OK, requests[0].reply.status);
}

static idem_call *deferred_call;
static int undeferred = 1;

static idem_status defer(idem_call *call, receipt *draft)
{
    (void)draft;
    deferred_call = call;
    undeferred--;
    return idem_defer(call);
}

Test(loop, deferred_handler_keeps_its_lease)
{
    open_loop((idem_bus_options){ .lease_ms = 1000 }, 0);
    submit(0, 5, defer);
    run_loop_until_zero(loop, &undeferred);
    test_sleep_ms(1300);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE("5", 5, "5"));
    idem_finish(deferred_call, IDEM_OK);
    run_loop_until_zero(loop, &unanswered);
    EXPECT_STATUS(IDEM_OK, CHARGE("5", 5, "5"));
    CHECK(reply.replayed && requests[0].result.run == 1);
}

static idem_status finish_before_returning(idem_call *call, receipt *draft)
{
    idem_finish(call, fail(call, draft));
    return idem_defer(call);
}

Test(loop, call_may_be_finished_before_its_handler_returns)
{
    open_loop((idem_bus_options){ 0 }, 0);
    submit(0, 0, finish_before_returning);
    run_loop_until_zero(loop, &unanswered);
    EXPECT_STATUS(IDEM_ERR_FAILED, requests[0].reply.status);
}

Test(loop, duplicates_wait_without_blocking_the_loop)
{
    open_loop((idem_bus_options){ .wait_ms = 60000 }, 0);
    for (int i = 0; i < 50; i++)
        submit(i, 5, defer);
    run_loop_until_zero(loop, &undeferred);
    submit(50, 6, NULL);
    while (requests[50].callbacks == 0)
        idem_loop_process(loop), test_sleep_ms(1);
    CHECK(unanswered == 50);
    idem_finish(deferred_call, IDEM_OK);
    run_loop_until_zero(loop, &unanswered);
    CHECK(NOTICES(REPLAYED) == 49 && shared->runs == 2);
}

Test(loop, wait_ends_in_progress)
{
    open_loop((idem_bus_options){ .wait_ms = 30 }, 0);
    background first;
    start_and_hold(&first, (charge){ "5", 5, "5", hold });
    submit(0, 5, NULL);
    run_loop_until_zero(loop, &unanswered);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, requests[0].reply.status);
    finish(&first);
}

Test(loop, closing_finishes_what_is_in_flight)
{
    open_loop((idem_bus_options){ 0 }, 0);
    for (int i = 0; i < 10; i++)
        submit(i, i, NULL);
    idem_loop_close(loop);
    loop = NULL;
    CHECK(unanswered == 0 && NOTICES(RECORDED) == 10);
}

Test(loop, transactional_command_needs_a_sql_store)
{
    open_loop((idem_bus_options){ 0 }, 0);
    bool sql = !strncmp(test_store_url(), "sqlite", 6) || !strncmp(test_store_url(), "postgres", 8);
    post_entry cmds[] = { { "a" }, { "a" } };
    unanswered++;
    post_entry_submit(loop, cmds, &requests[0].reply, on_done, &requests[0]);
    run_loop_until_zero(loop, &unanswered);
    EXPECT_STATUS(sql ? IDEM_OK : IDEM_ERR_ARGUMENT, requests[0].reply.status);
    EXPECT_STATUS(sql ? IDEM_OK : IDEM_ERR_ARGUMENT, post_entry_dispatch(bus, cmds, &reply));
    EXPECT_STATUS(sql ? IDEM_OK : IDEM_ERR_ARGUMENT,
                  post_entry_dispatch_many(bus, cmds, 1, &reply));
    CHECK(shared->runs == sql);
}
