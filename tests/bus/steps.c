/* Settling a record by hand while a recovery could still run one of its steps. */
#include "bank.h"

#include "bus/engine.h"

#define KEY "8c1f3a5be2d7409c6a1e0f4b7d92c35e8a6b1d0f3c5e7a9b2d4f6081a3c5e7f9"

BUS_SUITE(steps);

/* The order is durable, its step only reruns, and that step's transfer has a recovery function. */
static const order the_order = { "header", 1 };
static const order_step the_step = { 1, 0 };
static const payout the_transfer = { 7, "transfer", 1500, "DE02" };
static idem_digest order_id, transfer_id;

static idem_status transfer(idem_call *call)
{
    idem_reply *const inner = idem_call_reply(call);
    const idem_status status = payout_dispatch(idem_call_bus(call), &the_transfer, &got, inner);
    transfer_id = inner->id;
    return status;
}

static void leave_the_transfer_in_doubt(void)
{
    bank.on_step[0] = transfer;
    bank.on_pay = time_out;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, order_dispatch(bus, &the_order, &reply));
    order_id = reply.id;
}

static void expect_refused(idem_status status, const idem_error *why)
{
    char id[IDEM_ID_TEXT_SIZE];
    idem_id_text(&transfer_id, id);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, status);
    CONTAINS(why->message, id);
    CONTAINS(why->message, "settle that 'payout' first");
}

Test(steps, records_around_a_step_in_doubt_are_settled_only_after_it)
{
    leave_the_transfer_in_doubt();
    expect_refused(idem_record_reject(bus, &order_id, 402, "no", &error), &error);
    expect_refused(idem_record_forget(bus, &order_id, false, &error), &error);
    expect_refused(order_resolve(bus, &the_order, &reply), &reply.error);
    expect_refused(order_forget(bus, &the_order, &reply), &reply.error);
    expect_refused(order_step_resolve(bus, &the_step, &reply), &reply.error);
    expect_refused(order_step_forget(bus, &the_step, &reply), &reply.error);

    EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &transfer_id, false, &error));
    EXPECT_STATUS(IDEM_OK, idem_record_reject(bus, &order_id, 402, "no", &error));
    CHECK(recover_now() == 0 && bank.payments == 1 && bank.questions == 0);
}

static idem_status reject_the_order_meanwhile(idem_call *call)
{
    expect_refused(idem_record_reject(bus, &order_id, 402, "no", &error), &error);
    return time_out(call);
}

Test(steps, step_counts_while_it_runs_again_and_afterwards)
{
    leave_the_transfer_in_doubt();
    bank.on_ask = reject_the_order_meanwhile;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, payout_dispatch(bus, &the_transfer, &got, &reply));
    CHECK(bank.questions == 1);
    expect_refused(order_forget(bus, &the_order, &reply), &reply.error);
}

Test(steps, sealed_step_counts_without_its_key)
{
    reopen_bus(NULL, (idem_bus_options){ .seal_keys = KEY });
    leave_the_transfer_in_doubt();
    bus->engine->keyring.count = 0;
    expect_refused(idem_record_forget(bus, &order_id, false, &error), &error);
}

static idem_status go_deeper(idem_call *call)
{
    const int64_t depth = bank.steps[0];
    return depth == 6 ? transfer(call)
                      : order_step_dispatch(idem_call_bus(call), &(order_step){ 1 + depth, 0 },
                                            idem_call_reply(call));
}

Test(steps, deep_step_holds_up_its_parent_and_the_outermost_record)
{
    bank.on_step[0] = go_deeper;
    bank.on_pay = time_out;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, order_dispatch(bus, &the_order, &reply));
    expect_refused(order_forget(bus, &the_order, &reply), &reply.error);
    expect_refused(order_step_forget(bus, &(order_step){ 6, 0 }, &reply), &reply.error);
}

Test(steps, step_holds_up_no_other_record_and_yields_to_force)
{
    leave_the_transfer_in_doubt();
    bank.on_step[0] = time_out;
    EXPECT_STATUS(IDEM_ERR_ABANDONED, order_dispatch(bus, &(order){ "other", 2 }, &reply));
    EXPECT_STATUS(IDEM_OK, order_resolve(bus, &(order){ "other", 2 }, &reply));
    EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &order_id, true, &error));
}
