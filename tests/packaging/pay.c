/* Makes one payment on the store in IDEM_STORE. Its id tells which process ran the handler. */
#include "shop.idem.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *process_payment_idempotency_key(const process_payment *cmd)
{
    return cmd->header_key;
}

idem_status charge(idem_call *call, const process_payment *cmd, payment *result)
{
    (void)call;
    puts("charged");
    snprintf(result->id, sizeof result->id, "pay_%d", (int)getpid());
    result->amount = cmd->amount;
    return IDEM_OK;
}

idem_status create_user(idem_call *call, const register_user *cmd, customer *result)
{
    (void)cmd, (void)result;
    return idem_reject(call, 1, "this program only takes payments");
}

idem_status set_name(idem_call *call, const rename_user *cmd)
{
    (void)cmd;
    return idem_reject(call, 1, "this program only takes payments");
}

int main(void)
{
    const process_payment cmd = { 42, 1999, "EUR", "order-1" };
    payment paid;
    idem_bus *bus;
    idem_reply reply = IDEM_REPLY_INIT;
    const bool ok = idem_bus_open(&bus, getenv("IDEM_STORE"), NULL, &reply.error) == IDEM_OK &&
                    process_payment_dispatch(bus, &cmd, &paid, &reply) == IDEM_OK;
    if (ok)
        printf("%s%s %d\n", reply.replayed ? "replayed\n" : "", paid.id, (int)paid.amount);
    else
        fprintf(stderr, "%s\n", reply.error.message);
    idem_reply_free(&reply);
    idem_bus_close(bus);
    return !ok;
}
