/* A user of a real bus that dispatches in every way, and writes what it sees into a history. */
#pragma once

#include "dice.h"
#include "history.h"

typedef enum way { WAY_BLOCKING, WAY_BATCH, WAY_LOOP, WAY_COUNT } way;

typedef struct client client;

/* Start with the fields above `loop`. One thread uses it. */
struct client {
    idem_bus *bus;
    history *log; /* may be NULL */
    dice dice;
    uint32_t (*pick_key)(client *picker, const request *kind);
    void (*note_retry)(uint32_t key); /* told of each reply with no outcome; or NULL */
    void (*on_run)(idem_call *call, const request *asked, const trail *by); /* or NULL */

    /* Out of a thousand dispatches. */
    uint32_t other_payloads;
    uint32_t mishaps; /* the handler rejects, fails or cannot tell */
    uint32_t slow_handlers;
    uint32_t slow_ms_max;
    bool only_reruns_abandon;
    uint32_t text_max;

    idem_loop *loop;
    size_t in_flight;
    struct errand *deferred;
};

/* Dispatch `count` orders of one kind. Returns how many did not end with IDEM_ERR_STORE. */
size_t client_dispatch(client *user, way how, request kind, size_t count);

/* Dispatch this very request, blocking. */
idem_status client_ask(client *user, request asked);

void client_forget(client *user, uint32_t key);

/* Close its loop, if it has opened one. */
void client_close(client *user);

/* The dispatch that a claim, or the end of a transaction, belongs to. */
const trail *trail_of(idem_op *op);

idem_digest record_id_of(uint32_t key);

/* How a handler ends, if `mishaps` in a thousand do not give a result. */
idem_ending pick_ending(dice *from, uint32_t mishaps);
