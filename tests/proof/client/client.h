/* A user of a real bus that dispatches in every way, and writes what it sees into a history. */
#pragma once

#include "../dice.h"
#include "../history.h"

#include <idem/store.h>

/* HTTP has no batches, and blocks instead. Messages always go through a consumer. */
typedef enum way { WAY_BLOCKING, WAY_BATCH, WAY_LOOP, WAY_COUNT } way;

/* Start with the fields above `loop`. One thread uses it, though its handlers run on others too. */
typedef struct client {
    idem_bus *bus;
    const idem_store *store;
    uint32_t ttl_ms; /* as the bus has them */
    uint32_t lease_ms;
    history *log; /* may be NULL */
    dice dice;
    uint32_t (*pick_key)(dice *luck, const request *kind);
    void (*note_retry)(uint32_t key); /* told of each reply with no outcome; or NULL */

    /* Told as each handler starts, or NULL. `call` is NULL for HTTP. */
    void (*on_run)(idem_call *call, const request *asked, const trail *by);

    /* Out of a thousand dispatches. */
    uint32_t reruns;
    uint32_t transactions;
    uint32_t other_payloads;
    uint32_t mishaps;  /* the handler rejects, fails or cannot tell, or an HTTP client hangs up */
    uint32_t nestings; /* it dispatches a command, and then perhaps another */
    uint32_t handoffs; /* it defers, and leaves the rest to a new thread */
    uint32_t slow_handlers;
    uint32_t slow_ms_max;
    uint32_t text_max;

    idem_loop *loop;
    size_t in_flight;
    struct dispatch *deferred; /* for the loop's thread to finish */
    struct idem_http *http[2]; /* without `rerun`, and with it */
} client;

/* A request with no key yet, as likely to rerun or be transactional as `user` has it. */
request client_pick_kind(const client *user, dice *luck, medium by);

/* Send `count` requests of one kind. Returns how many had an answer but IDEM_ERR_STORE. */
size_t client_dispatch(client *user, way how, request kind, size_t count);

/* Send this very request, blocking. A message that is not consumed gives IDEM_ERR_STORE. */
idem_status client_ask(client *user, request asked);

/* Forget a command's key. */
void client_forget(client *user, uint32_t key);

/* Close what it has opened on its bus. */
void client_close(client *user);

idem_digest record_id_of(medium by, uint32_t key);

/* How a handler ends, if `mishaps` in a thousand do not give a result. */
ending pick_ending(dice *from, uint32_t mishaps);
