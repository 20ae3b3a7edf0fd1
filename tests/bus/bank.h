/* What the handlers of payouts.h do, and what they have seen. */
#pragma once

#include "fixture.h"
#include "payouts.idem.h"

enum { STEPS = 3 };

typedef idem_status bank_behaviour(idem_call *call);

extern struct bank {
    bank_behaviour *on_pay, *on_ask, *on_step[STEPS]; /* NULL: IDEM_OK */
    atomic_int payments, questions, steps[STEPS];
    char pay_key[IDEM_ID_TEXT_SIZE], ask_key[IDEM_ID_TEXT_SIZE];
    payout asked;
} bank;

extern paid got;

#define PAYOUT(key) \
    payout_dispatch(bus, &(payout){ 7, key, 1500, "DE02 SECRET", "token" }, &got, &reply)

bank_behaviour time_out, be_down, say_no;

/* How many records a recovery would go on with now, having done so. */
size_t recover_now(void);
