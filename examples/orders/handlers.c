/* Both handlers write through the store's transaction, so each takes effect exactly once. */
#include "orders.idem.h"

#include <idem/postgresql.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Run a statement that returns one number, or no row, which gives 0. */
static idem_status query(idem_call *call, const char *sql, int count, const char *const values[],
                         int64_t *number)
{
    PGresult *rows = PQexecParams(idem_postgresql(call), sql, count, NULL, values, NULL, NULL, 0);
    const bool ran = PQresultStatus(rows) == PGRES_TUPLES_OK;
    *number = PQntuples(rows) > 0 ? strtoll(PQgetvalue(rows, 0, 0), NULL, 10) : 0;
    PQclear(rows);
    return ran ? IDEM_OK : idem_fail(call, 500, "%s", PQerrorMessage(idem_postgresql(call)));
}

idem_status place(idem_call *call, const place_order *cmd, receipt *result)
{
    if (!cmd->item || cmd->quantity < 1 || cmd->quantity > 1000)
        return idem_fail(call, 400, "give an item, and a quantity of 1 to 1000");

    static const char sql[] =
        "WITH taken AS ("
        "    UPDATE stock SET free = free - $3 WHERE item = $2 AND free >= $3 RETURNING item"
        ") INSERT INTO orders (customer, item, quantity) SELECT $1, item, $3 FROM taken"
        "  RETURNING number";
    char quantity[sizeof "-2147483648"];
    snprintf(quantity, sizeof quantity, "%d", cmd->quantity);
    const char *const values[] = { cmd->customer, cmd->item, quantity };
    const idem_status status = query(call, sql, 3, values, &result->number);
    if (status != IDEM_OK)
        return status;
    if (result->number == 0)
        return idem_reject(call, 409, "not in stock");
    idem_call_add_header(call, "Location", idem_format(call, "/orders/%" PRId64, result->number));

    /* The relay publishes it once the order has committed, after the customer's earlier ones. */
    idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
    options.key = idem_text(cmd->customer);
    return order_placed_emit(call, ORDERS_TOPIC, &(order_placed){ result->number, cmd->customer },
                             &options);
}

idem_status ship(idem_call *call, const order_placed *order)
{
    char number[sizeof "-9223372036854775808"];
    snprintf(number, sizeof number, "%" PRId64, order->number);
    const char *const values[] = { number, order->customer };
    int64_t shipped;
    return query(call, "INSERT INTO shipments VALUES ($1, $2) RETURNING number", 2, values,
                 &shipped);
}
