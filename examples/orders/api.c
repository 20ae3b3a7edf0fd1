/* POST /orders: from JSON to a command, and from its reply to a response. */
#include "orders.idem.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Takes over `body`. On a forwarded route, saying that it is a replay is up to the handler. */
static void respond(idem_http_exchange *exchange, int status, json_t *body, bool replayed)
{
    const idem_http_header headers[] = { { "Content-Type", "application/json" },
                                         { "Idempotent-Replayed", "true" } };
    char *const text = json_dumps(body, JSON_COMPACT);
    idem_http_response response = IDEM_HTTP_RESPONSE_INIT;
    response.status = text ? status : 503;
    response.headers = headers;
    response.header_count = replayed ? 2 : 1;
    response.body = text;
    response.body_size = text ? strlen(text) : 0;
    idem_http_finish(exchange, &response);
    free(text);
    json_decref(body);
}

static void dispatch(idem_bus *bus, idem_http_exchange *exchange, const place_order *cmd)
{
    receipt placed;
    idem_reply reply = IDEM_REPLY_INIT;
    switch (place_order_dispatch(bus, cmd, &placed, &reply)) {
    case IDEM_OK:
        respond(exchange, 201, json_pack("{sI}", "number", (json_int_t)placed.number),
                reply.replayed);
        break;
    case IDEM_ERR_REJECTED:
        respond(exchange, reply.error.code, json_pack("{ss}", "error", reply.error.message),
                reply.replayed);
        break;
    default:
        fprintf(stderr, "orders: %s\n", reply.error.message);
        idem_http_finish_error(exchange, &reply);
    }
    idem_reply_free(&reply);
}

void post_order(void *bus, idem_http_exchange *exchange)
{
    json_t *const body = json_loadb(exchange->request->body, exchange->request->body_size,
                                    JSON_REJECT_DUPLICATES, NULL);
    place_order cmd = { .customer = exchange->scope, .request_id = exchange->key };
    json_int_t quantity;
    if (json_unpack(body, "{ss sI !}", "item", &cmd.item, "quantity", &quantity) == 0 &&
        quantity >= 1 && quantity <= 1000) {
        cmd.quantity = (int)quantity;
        dispatch(bus, exchange, &cmd);
    } else {
        respond(exchange, 400,
                json_pack("{ss}", "error", "give an item, and a quantity of 1 to 1000"), false);
    }
    json_decref(body);
}
