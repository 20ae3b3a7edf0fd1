/* A store in front of the real one, which counts, loses and interrupts operations. */
#pragma once

#include "handlers.h"

#include <idem/store.h>

typedef struct spy_controls {
    atomic_int calls;
    atomic_int ops[IDEM_OP_FORGET + 1];
    atomic_int refuse[IDEM_OP_FORGET + 1];      /* this many more are not applied */
    atomic_int lose_answer[IDEM_OP_FORGET + 1]; /* this many more are applied, but unanswered */
    atomic_bool delay_next_claim;               /* it is applied only by spy_deliver_claim() */
    atomic_int delay_ms;
    atomic_bool refuse_keeper;
    atomic_bool purge_hangs, purging;
    void (*_Atomic before_next[IDEM_OP_FORGET + 1])(void);
    idem_op last_claim;
    const idem_op *current; /* during `before_next` */
} spy_controls;

extern spy_controls spy;

/* The bus behind the spy's, on the same records. */
extern idem_bus *real_bus;

idem_bus *open_spied_bus(idem_bus_options options);

/* Send the last claim to the real store, as the operation of this kind. */
idem_verdict spy_deliver_claim(idem_op_kind as);
