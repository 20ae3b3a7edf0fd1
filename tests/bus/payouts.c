#include "bank.h"

#include <idem/testing.h>

struct bank bank;
paid got;

static idem_status behave(bank_behaviour *how, idem_call *call)
{
    return how ? how(call) : IDEM_OK;
}

idem_status pay(idem_call *call, const payout *cmd, paid *made)
{
    if (bank.payments++ == 0)
        memcpy(bank.pay_key, idem_derive_key(call, "bank"), sizeof bank.pay_key);
    CHECK(!made->found);
    *made = (paid){ idem_attempt(call), false, cmd->cents };
    return behave(bank.on_pay, call);
}

idem_status ask_bank(idem_call *call, const payout *cmd, paid *made)
{
    if (bank.questions++ == 0) {
        memcpy(bank.ask_key, idem_derive_key(call, "bank"), sizeof bank.ask_key);
        bank.asked = *cmd;
        bank.asked.iban = text_of("%s", cmd->iban);
    }
    *made = (paid){ idem_attempt(call), true, cmd->cents };
    return behave(bank.on_ask, call);
}

const char *order_idempotency_key(const order *cmd)
{
    return cmd->header;
}

idem_status fulfil(idem_call *call, const order *cmd)
{
    idem_status status = IDEM_OK;
    for (int i = 0; i < STEPS && status == IDEM_OK; i++)
        status = order_step_dispatch(idem_call_bus(call), &(order_step){ cmd->number, i },
                                     idem_call_reply(call));
    return status == IDEM_OK ? behave(bank.on_pay, call) : status;
}

idem_status take_step(idem_call *call, const order_step *cmd)
{
    bank.steps[cmd->step]++;
    return behave(bank.on_step[cmd->step], call);
}

idem_status time_out(idem_call *call)
{
    return idem_abandon(call, 504, "the bank did not answer");
}

idem_status be_down(idem_call *call)
{
    return idem_fail(call, 503, "nothing happened");
}

idem_status say_no(idem_call *call)
{
    return idem_reject(call, 402, "SECRET reasons");
}

size_t recover_now(void)
{
    size_t count;
    EXPECT_STATUS(IDEM_OK, idem_testing_recover(bus, &payouts_map, &count, &error));
    return count;
}
