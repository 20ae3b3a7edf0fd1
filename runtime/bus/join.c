#include "bus/join.h"

#include "base/error.h"
#include "base/thread.h"
#include "bus/transaction.h"
#include "store/join.h"

#include <stdlib.h>

/* It is like a transactional attempt whose handler is the application, and never ends. */
typedef struct joining {
    struct idem_attempt attempt;
    idem_owner owner;
    idem_arena memory;
} joining;

static const idem_owner_methods application = { 0 };

idem_status idem_bus_join(idem_bus **joined, idem_bus *bus, idem_adopter *adopt, void *database,
                          idem_error *error)
{
    idem_error_clear(error);
    if (joined)
        *joined = NULL;
    if (!joined || !bus || !database)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "to join needs a bus, a connection, and a place for the handle");
    joining *const self = calloc(1, sizeof *self);
    if (!self)
        return idem_error_no_memory(error);
    struct idem_attempt *const attempt = &self->attempt;
    const idem_status status =
        adopt(&attempt->level.connection, bus->engine->store, database, error);
    if (status != IDEM_OK) {
        free(self);
        return status;
    }
    self->owner = (idem_owner){ &application, attempt, "" };
    attempt->bus = (idem_bus){ bus->engine, attempt };
    attempt->owner = &self->owner;
    attempt->forks = bus->engine->forks;
    attempt->keyed = attempt->running = true;
    attempt->state.op.memory = &self->memory;
    *joined = &attempt->bus;
    return IDEM_OK;
}

bool idem_bus_is_joined(const idem_bus *bus)
{
    return bus->parent && bus->parent->owner->methods == &application;
}

void idem_bus_leave(idem_bus *joined)
{
    joining *const self = (joining *)joined->parent;
    idem_engine *const engine = joined->engine;
    const bool inherited = self->attempt.forks != engine->forks;
    const int cancellation = idem_cancellation_off();
    /* The connection goes last, since until then it may keep duplicates of those keys out. */
    if (!inherited)
        idem_transaction_record_abandoned(&self->attempt);
    engine->methods.disconnect(self->attempt.level.connection, inherited);
    if (self->attempt.level.has_events)
        idem_wakeup_send(&engine->relays);
    idem_cancellation_restore(cancellation);
    idem_arena_free(&self->memory);
    free(self);
}
