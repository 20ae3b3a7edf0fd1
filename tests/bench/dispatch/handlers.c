/* Apart from their callers, so that no compiler can inline them into a benchmark. */
#include "workload.h"

#include <string.h>

const char *payment_account = "acct_1042", *payment_status = "created";

static idem_status fill(const char *key, int64_t amount, payment *result)
{
    memcpy(result->id, "pay_", 4);
    memcpy(result->id + 4, key + KEY_LENGTH - 12, 12);
    result->status = payment_status;
    result->amount = amount;
    return IDEM_OK;
}

idem_status create_payment(idem_call *call, const pay *cmd, payment *result)
{
    (void)call;
    return fill(cmd->key, cmd->amount, result);
}

idem_status create_unkeyed(idem_call *call, const pay_unkeyed *cmd, payment *result)
{
    (void)call;
    return fill(cmd->key, cmd->amount, result);
}

idem_status create_durably(idem_call *call, const pay_durably *cmd, payment *result)
{
    (void)call;
    return fill(cmd->key, cmd->amount, result);
}

idem_status create_scoped(idem_call *call, const pay_scoped *cmd, payment *result)
{
    (void)call;
    return fill(cmd->key, cmd->amount, result);
}
