/* The routes of shop.h on a loopback port. None of it needs Criterion. */
#pragma once

#include "shop.idem.h"
#include "support/fixture.h"
#include "support/http/client.h"

#include <idem/microhttpd.h>

#include <stdatomic.h>

typedef struct shop_server {
    /* Read by shop_open(). */
    idem_bus_options bus_options;
    idem_http_options options;
    idem_microhttpd_options listening;

    idem_bus *bus;
    idem_http *http;
    idem_microhttpd *server;
    int port;

    atomic_int runs, debits;
    atomic_int waiting;    /* handlers of the item "slow", or of a body that says so */
    atomic_bool let_go;    /* which wait for this */
    atomic_bool on_worker; /* the last handler was */
    idem_call *_Atomic deferred;
    _Atomic idem_http_outcome outcome; /* the last */
} shop_server;

extern shop_server shop;

/* Whether the store has transactions. If not, their routes are left out. */
bool shop_has_transactions(void);

void shop_open(void);
void shop_close(void);

#define ADA "X-Customer: ada\r\n"
#define ORDERS "POST /shops/7/orders"
#define ITEM(name) "{\"item\":\"" name "\"}"
#define WISH(name) "{\"wish\":" ITEM(name) "}"
