/* Dispatching from inside a handler. */
#include "fixture.h"

BUS_SUITE(nested);

static idem_status refund_same_key(idem_call *call, receipt *draft)
{
    receipt first, later;
    EXPECT_STATUS(IDEM_OK, refund_dispatch(idem_call_bus(call), &(refund){ "k", 1, "inner" },
                                           &first, idem_call_reply(call)));
    for (int i = 0; i < 3; i++)
        EXPECT_STATUS(IDEM_OK,
                      refund_dispatch(idem_call_bus(call), &(refund){ "other", 1, "later" }, &later,
                                      idem_call_reply(call)));
    CHECK(idem_call_reply(call)->replayed);
    idem_reply_free(idem_call_reply(call));
    draft->note = first.note;
    return IDEM_OK;
}

Test(nested, two_commands_with_one_key_both_run_and_inner_results_outlive_the_handler)
{
    EXPECT_STATUS(IDEM_OK, CHARGE("k", 1, .then = refund_same_key));
    CHECK(shared->runs == 3 && !strcmp(result.note, "inner"));
}

static idem_status refund_itself(idem_call *call, receipt *draft)
{
    idem_reply *inner = idem_call_reply(call);
    receipt ignored;
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS,
                  refund_dispatch(bus, &(refund){ "k", draft->amount }, &ignored, inner));
    CHECK(inner->retry_after_ms > 0);
    EXPECT_STATUS(IDEM_ERR_KEY_REUSED, refund_dispatch(bus, &(refund){ "k", -1 }, &ignored, inner));
    return IDEM_OK;
}

Test(nested, running_key_is_in_progress_at_once_even_with_a_long_wait)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 3600000 });
    EXPECT_STATUS(IDEM_OK, REFUND("k", 1, .then = refund_itself));
    CHECK(shared->runs == 1 && reply.recorded);
}

static idem_status pass_on_inner_failure(idem_call *call, receipt *draft)
{
    return refund_dispatch(bus, &(refund){ "k", .then = fail }, draft, idem_call_reply(call));
}

Test(nested, inner_failure_that_is_passed_on_does_not_free_the_outer_key)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k", .then = pass_on_inner_failure));
    SAYS("IDEM_ERR_FAILED");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
}

static idem_status go_on_after_failing(idem_call *call, receipt *draft)
{
    fail(call, draft);
    return pass_on_inner_failure(call, draft);
}

static idem_status go_on_after_rejecting(idem_call *call, receipt *draft)
{
    reject(call, draft);
    return refund_dispatch(bus, &(refund){ "k", .then = reject }, draft, idem_call_reply(call));
}

Test(nested, inner_status_is_not_taken_for_a_declaration_that_the_handler_went_past)
{
    behaviour *const handlers[] = { go_on_after_failing, go_on_after_rejecting };
    for (int i = 0; i < 2; i++) {
        EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE(text_of("%d", i), .then = handlers[i]));
        EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE(text_of("%d", i)));
    }
}

static idem_status fail_and_tidy_up(idem_call *call, receipt *draft)
{
    idem_status failed = fail(call, draft);
    EXPECT_STATUS(IDEM_OK, refund_dispatch(bus, &(refund){ "k" }, draft, idem_call_reply(call)));
    return failed;
}

Test(nested, declaration_outlasts_an_inner_dispatch_that_ends_otherwise)
{
    EXPECT_STATUS(IDEM_ERR_FAILED, CHARGE("k", .then = fail_and_tidy_up));
    EXPECT_STATUS(IDEM_OK, CHARGE("k"));
}

static pthread_t finisher;

static void *finish_with_inner_failure(void *call)
{
    idem_reply own = IDEM_REPLY_INIT;
    receipt ignored;
    fail(call, &(receipt){ 0 });
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS,
                  charge_dispatch(idem_call_bus(call), &(charge){ "k" }, &ignored, &own));
    idem_finish(
        call, refund_dispatch(idem_call_bus(call), &(refund){ "k", .then = fail }, &ignored, &own));
    idem_reply_free(&own);
    return NULL;
}

static idem_status defer_to_thread(idem_call *call, receipt *draft)
{
    (void)draft;
    REQUIRE(pthread_create(&finisher, NULL, finish_with_inner_failure, call) == 0);
    return idem_defer(call);
}

Test(nested, call_is_the_parent_on_the_thread_that_finishes_it)
{
    reopen_bus(NULL, (idem_bus_options){ .wait_ms = 3600000 });
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k", .then = defer_to_thread));
    pthread_join(finisher, NULL);
}

static idem_loop *loop;
static int unanswered;

static void finish_with_reply(void *call, idem_reply *inner)
{
    idem_finish(call, inner->status);
}

static idem_status submit_after_failing(idem_call *call, receipt *draft)
{
    static const refund inner = { "k", .then = fail };
    fail(call, draft);
    refund_submit(loop, &inner, &result, &reply, finish_with_reply, call);
    return idem_defer(call);
}

Test(nested, submitted_commands_status_is_not_taken_for_a_declaration_either)
{
    idem_reply outer = IDEM_REPLY_INIT;
    EXPECT_STATUS(IDEM_OK, idem_loop_open(&loop, bus, NULL, NULL));
    unanswered = 1;
    charge_submit(loop, &(charge){ "k", .then = submit_after_failing }, &(receipt){ 0 }, &outer,
                  count_down, &unanswered);
    idem_loop_close(loop);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, outer.status);
    idem_reply_free(&outer);
}
