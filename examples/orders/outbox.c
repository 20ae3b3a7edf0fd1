/*
 * A row leaves the outbox only once Kafka has its event. A crash in between publishes the event
 * again under the same id, and consumers skip it.
 */
#include "outbox.h"

#include "orders.idem.h"

#include <stdlib.h>

enum { BATCH = 100 }; /* the LIMIT below */

static idem_status publish(idem_transport *kafka, const PGresult *rows, idem_error *error)
{
    order_placed events[BATCH];
    idem_publish_options options[BATCH];
    const int count = PQntuples(rows);
    for (int i = 0; i < count; i++) {
        events[i] = (order_placed){ .number = strtoll(PQgetvalue(rows, i, 1), NULL, 10),
                                    .customer = PQgetvalue(rows, i, 2) };
        options[i] = (idem_publish_options)IDEM_PUBLISH_OPTIONS_INIT;
        options[i].id = PQgetvalue(rows, i, 0);
        options[i].key = idem_text(events[i].customer);
    }
    return order_placed_publish_many(kafka, ORDERS_TOPIC, events, (size_t)count, options, error);
}

idem_status outbox_relay(PGconn *database, idem_transport *kafka, idem_error *error)
{
    if (PQstatus(database) != CONNECTION_OK)
        PQreset(database);

    PGresult *const rows = PQexec(
        database, "BEGIN;"
                  "WITH due AS ("
                  "    SELECT number FROM outbox ORDER BY number LIMIT 100 FOR UPDATE SKIP LOCKED"
                  "), taken AS ("
                  "    DELETE FROM outbox WHERE number IN (TABLE due) RETURNING number"
                  ") SELECT 'order-placed-' || number, number, customer"
                  "  FROM taken JOIN orders USING (number) ORDER BY number");
    const idem_status status =
        PQresultStatus(rows) == PGRES_TUPLES_OK
            ? publish(kafka, rows, error)
            : idem_error_set(error, IDEM_ERR_STORE, "%s", PQerrorMessage(database));
    PQclear(rows);

    /* A commit that fails leaves the rows for the next time. */
    PQclear(PQexec(database, status == IDEM_OK ? "COMMIT" : "ROLLBACK"));
    return status;
}
