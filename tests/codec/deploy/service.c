/* Built once from each header. `service URL order|refund KEY CENTS` prints what happened. */
#include "support/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef AFTER
#include "after.idem.h"
typedef submit_order order_command;
#define order_dispatch submit_order_dispatch
#else
#include "before.idem.h"
typedef place_order order_command;
#define order_dispatch place_order_dispatch
#endif

idem_status place(idem_call *call, const order_command *cmd, order *result)
{
    (void)call;
    static const line lines[] = { { .sku = "tea", .quantity = 2 },
                                  { .sku = "pot", .quantity = 1 } };
    *result =
        (order){ .number = 100 + cmd->shop, .state = "paid", .lines = lines, .line_count = 2 };
    printf("ran ");
    return IDEM_OK;
}

idem_status give_back(idem_call *call, const refund *cmd, credit *result)
{
    (void)call, (void)cmd;
    *result = (credit){ 500 };
    printf("ran ");
    return IDEM_OK;
}

static void send_order(idem_bus *bus, const char *key, int cents, idem_reply *reply)
{
#ifdef AFTER
    order_command command = { .request_id = key, .shop = 7, .total = cents, .discount = 0.25 };
#else
    order_command command = { .shop = 7, .cents = cents, .discount = 0.25F };
    snprintf(command.request_id, sizeof command.request_id, "%s", key);
#endif
    order placed;
    if (order_dispatch(bus, &command, &placed, reply) == IDEM_OK)
        printf("#%d %s ", (int)placed.number, placed.state);
    for (size_t i = 0; i < placed.line_count; i++)
        printf("%d %s ", (int)placed.lines[i].quantity, placed.lines[i].sku);
}

int main(int argc, char **argv)
{
    idem_bus *bus;
    idem_reply reply = IDEM_REPLY_INIT;
    REQUIRE(argc == 5 && idem_bus_open(&bus, argv[1], NULL, NULL) == IDEM_OK);
    if (strcmp(argv[2], "order") == 0)
        send_order(bus, argv[3], atoi(argv[4]), &reply);
    else
        refund_dispatch(bus, &(refund){ argv[3] }, &(credit){ 0 }, &reply);
    printf("%s", idem_status_name(reply.status));
    idem_reply_free(&reply);
    idem_bus_close(bus);
    return 0;
}
