/* One command, HTTP request or message of a client, and what its handler does for any of them. */
#pragma once

#include "client.h"
#include "order.h"

#include <pthread.h>

#define ROUTE "POST /orders"
#define EVENT_HANDLER "orders.handle"

enum { GROUP_MAX = 160, KEY_SIZE = 37 };

/* It has dice of its own, since its handler may run on another thread. */
typedef struct dispatch {
    client *user;
    dice dice;
    request asked;
    char key[KEY_SIZE];
    uint32_t depth;
    bool on_loop; /* its handler runs on the loop's thread */

    trail trail;
    idem_status status; /* IDEM_ERR_STORE until it has an answer */

    void (*finish)(struct dispatch *deferred);
    struct dispatch *next_deferred;
    bool has_finisher;
    pthread_t finisher;

    idem_call *call;
    receipt *draft;
    const receipt *result;
    struct connection *connection; /* of an HTTP request */
} dispatch;

/* Some keys are UUIDs, which have two spellings. */
void write_key(char text[KEY_SIZE], uint32_t key, bool capitals);

dispatch dispatch_of(client *user, dice *luck, request asked);

/* The same, for any key and payload. */
dispatch dispatch_of_kind(client *user, dice *luck, request kind);

/* Its caller's side. `outcome` is the run that gave it: 0 for none, UINT32_MAX if it is damaged. */
void dispatch_begin(dispatch *self);
void dispatch_reply(dispatch *self, idem_status status, uint32_t outcome, bool replayed,
                    bool recorded);
void dispatch_join(dispatch *self);

/* Its handler's side. `call` is NULL for HTTP. */
void dispatch_run(dispatch *self, idem_call *call, uint32_t attempt);
void dispatch_ran(dispatch *self, ending how);

/* Whether to defer. If so, dispatch_defer() has the loop's thread or a new one call `finish`. */
bool dispatch_will_defer(dispatch *self);
void dispatch_defer(dispatch *self, void (*finish)(dispatch *deferred));

/* Finish a deferred dispatch if there is one, and give the loop a turn. */
void client_turn_loop(client *user, bool may_wait);

/* Count a dispatch in before it is submitted, and now and then turn the loop after. */
idem_loop *client_enter_loop(client *user);
void client_submitted(client *user);
