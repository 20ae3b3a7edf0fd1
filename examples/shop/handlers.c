#include "shop.h"

#include <inttypes.h>
#include <stdio.h>

idem_status create_user(idem_call *call, const register_user *cmd, customer *result)
{
    if (!cmd->email)
        return idem_reject(call, 422, "an email address is required");
    result->id = 1042;
    result->email = idem_strdup(call, cmd->email);
    return IDEM_OK;
}

const char *process_payment_idempotency_key(const process_payment *cmd)
{
    return cmd->header_key;
}

idem_status charge(idem_call *call, const process_payment *cmd, payment *result)
{
    if (cmd->amount <= 0)
        return idem_reject(call, 402, "the amount must be positive");

    /* A payment provider would get this key, so that it too can tell a retry. */
    const char *const provider_key = idem_derive_key(call, "provider");
    if (!provider_key)
        return idem_fail(call, 503, "out of memory");

    printf("  (the handler charges %" PRId64 " %.4s)\n", cmd->amount, cmd->currency);
    snprintf(result->id, sizeof result->id, "pay_%.12s", provider_key);
    result->amount = cmd->amount;
    return IDEM_OK;
}

idem_status set_name(idem_call *call, const rename_user *cmd)
{
    (void)call;
    printf("  (user %" PRIu64 " is now %s)\n", cmd->id, cmd->name);
    return IDEM_OK;
}
