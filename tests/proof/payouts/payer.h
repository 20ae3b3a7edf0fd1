/* A process that sends payouts, never retries one, and recovers anyone's. */
#pragma once

#include "../dice.h"
#include "books.h"

#include <idem/recovery.h>

/* It is its bus's `context`. Start with the fields above `bus`. */
typedef struct payer {
    books *books;
    uint32_t mishaps; /* of a thousand runs, those that fail or cannot tell */
    uint32_t slow_ms_min, slow_ms_max;
    bool transactions; /* the last step is IDEM_TRANSACTIONAL */
    bool never_asks;   /* sabotage: the recovery function just says that nothing happened */
    void (*crash)(struct payer *self);
    atomic_int *running; /* counts the payouts that it has under way; or NULL */

    idem_bus *bus;
    idem_recovery *recovery;
} payer;

/* `options` get their context here. */
void payer_open(payer *self, idem_store *store, idem_bus_options options,
                const idem_recovery_options *recovery_options);
void payer_close(payer *self);

/* Send some new payouts: blocking, in a batch or through a loop. False if there are no more. */
bool payer_send(payer *self, dice *luck);

/* Send one new payout, which may be the books' poison. */
void payer_send_one(payer *self, bool poisoned);
