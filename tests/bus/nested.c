/* Dispatching from inside a handler. */
#include "fixture.h"

BUS_SUITE(nested);

static idem_status refund_same_key(idem_call *call, receipt *draft)
{
    receipt first, later;
    EXPECT(IDEM_OK, refund_dispatch(idem_call_bus(call), &(refund){ "k", 1, "inner" }, &first,
                                    idem_call_reply(call)));
    for (int i = 0; i < 3; i++)
        EXPECT(IDEM_OK, refund_dispatch(idem_call_bus(call), &(refund){ "other", 1, "later" },
                                        &later, idem_call_reply(call)));
    CHECK(idem_call_reply(call)->replayed);
    idem_reply_free(idem_call_reply(call));
    draft->note = first.note;
    return IDEM_OK;
}

Test(nested, two_commands_with_one_key_both_run_and_inner_results_outlive_the_handler)
{
    EXPECT(IDEM_OK, CHARGE("k", 1, .then = refund_same_key));
    CHECK(shared->runs == 3 && !strcmp(result.note, "inner"));
}

static idem_status refund_itself(idem_call *call, receipt *draft)
{
    idem_reply *inner = idem_call_reply(call);
    receipt ignored;
    EXPECT(IDEM_ERR_IN_PROGRESS,
           refund_dispatch(bus, &(refund){ "k", draft->amount }, &ignored, inner));
    CHECK(inner->retry_after_ms > 0);
    EXPECT(IDEM_ERR_KEY_REUSED, refund_dispatch(bus, &(refund){ "k", -1 }, &ignored, inner));
    return IDEM_OK;
}

Test(nested, running_key_is_in_progress_at_once_even_with_a_long_wait)
{
    reopen((idem_bus_options){ .wait_ms = 3600000 });
    EXPECT(IDEM_OK, REFUND("k", 1, .then = refund_itself));
    CHECK(shared->runs == 1 && reply.recorded);
}

static idem_status pass_on_inner_failure(idem_call *call, receipt *draft)
{
    return refund_dispatch(bus, &(refund){ "k", .then = fail }, draft, idem_call_reply(call));
}

Test(nested, inner_failure_that_is_passed_on_does_not_free_the_outer_key)
{
    EXPECT(IDEM_ERR_ABANDONED, CHARGE("k", .then = pass_on_inner_failure));
    SAYS("IDEM_ERR_FAILED");
    EXPECT(IDEM_ERR_ABANDONED, CHARGE("k"));
}
