#pragma once

#include <idem/events.h>

#include <libpq-fe.h>

#define ORDERS_TOPIC "orders"

/* Publish some of the events that wait in the outbox. After a failure they are still there. */
idem_status outbox_relay(PGconn *database, idem_transport *kafka, idem_error *error);
