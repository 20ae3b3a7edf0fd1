/* Clients and two recoveries race over sealed, durable orders whose payouts time out. */
#include "payouts.idem.h"
#include "support/fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { ORDERS = 60, CLIENTS = 3 };

static idem_bus *bus;
static atomic_int payments[ORDERS], steps[ORDERS], fulfilled[ORDERS];

idem_status pay(idem_call *call, const payout *cmd, paid *made)
{
    (void)made;
    payments[cmd->account]++;
    return idem_abandon(call, 504, "the bank did not answer");
}

idem_status ask_bank(idem_call *call, const payout *cmd, paid *made)
{
    (void)made;
    return payments[cmd->account] > 0 ? IDEM_OK : idem_fail(call, 404, "not paid");
}

idem_status take_step(idem_call *call, const order_step *cmd)
{
    (void)call;
    steps[cmd->number]++;
    return IDEM_OK;
}

const char *order_idempotency_key(const order *cmd)
{
    return cmd->header;
}

idem_status fulfil(idem_call *call, const order *cmd)
{
    idem_bus *nested = idem_call_bus(call);
    idem_status status =
        order_step_dispatch(nested, &(order_step){ cmd->number }, idem_call_reply(call));
    if (status == IDEM_OK)
        status = payout_dispatch(nested, &(payout){ (uint64_t)cmd->number, "k" }, &(paid){ 0 },
                                 idem_call_reply(call));
    fulfilled[cmd->number] += status == IDEM_OK;
    return status;
}

static void *order_each_once(void *unused)
{
    idem_reply reply = IDEM_REPLY_INIT;
    for (int i = 0; i < ORDERS; i++) {
        char key[12];
        snprintf(key, sizeof key, "%d", i);
        order_dispatch(bus, &(order){ key, i }, &reply);
    }
    idem_reply_free(&reply);
    return unused;
}

int main(void)
{
    bus = test_bus_open(
        NULL,
        (idem_bus_options){
            .timeout_ms = 60000,
            .seal_keys = "0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c4b5a69788796a5b4c3d2e1f0" });
    const idem_recovery_options options = { .threads = 4, .poll_ms = 20, .backoff_ms = 1 };
    idem_recovery *recoveries[2];
    pthread_t clients[CLIENTS];
    for (int i = 0; i < 2; i++)
        REQUIRE(idem_recovery_open(&recoveries[i], bus, &payouts_map, &options, NULL) == IDEM_OK);
    for (int i = 0; i < CLIENTS; i++)
        REQUIRE(pthread_create(&clients[i], NULL, order_each_once, NULL) == 0);
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i], NULL);
    for (int i = 0; i < ORDERS; i++)
        AWAIT(fulfilled[i] > 0);
    for (int i = 0; i < 2; i++)
        idem_recovery_close(recoveries[i]);
    idem_bus_close(bus);
    for (int i = 0; i < ORDERS; i++)
        REQUIRE(payments[i] == 1 && steps[i] == 1 && fulfilled[i] == 1);
}
