#include "outbox/inspect.h"

#include "base/common.h"
#include "base/error.h"
#include "base/thread.h"
#include "outbox/row.h"

enum { LISTING_ROWS = 100 };

idem_status idem_outbox_connect(idem_connection **connection, const idem_bus *bus,
                                idem_error *error)
{
    *connection = NULL;
    if (!bus)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the bus is NULL");
    const idem_engine *const engine = bus->engine;
    if (!engine->methods.emit)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "this store has no outbox; use SQLite or PostgreSQL");
    if (!(*connection = engine->methods.connect(engine->store)))
        return idem_error_no_memory(error);
    (*connection)->store = engine->store;
    return IDEM_OK;
}

/* One call's use of the store. */
typedef struct session {
    const idem_engine *engine;
    idem_connection *connection;
    idem_arena memory;
    idem_outbox_page page; /* of held rows */
    int cancellation;
} session;

static idem_status enter(session *self, const idem_bus *bus, bool has_arguments, idem_error *error)
{
    idem_error_clear(error);
    *self = (session){ .cancellation = idem_cancellation_off() };
    const idem_status status =
        has_arguments ? idem_outbox_connect(&self->connection, bus, error)
                      : idem_error_set(error, IDEM_ERR_ARGUMENT, "an argument is NULL");
    if (!self->connection)
        return status;
    self->engine = bus->engine;
    self->page = (idem_outbox_page){ .name_space = bus->engine->name_space_digest,
                                     .held = true,
                                     .memory = &self->memory };
    return IDEM_OK;
}

static idem_status leave(session *self, idem_status status)
{
    if (self->connection)
        self->engine->methods.disconnect(self->connection, false);
    idem_arena_free(&self->memory);
    idem_cancellation_restore(self->cancellation);
    return status;
}

static idem_status read_held(session *self, int64_t from_key, size_t limit, idem_error *error)
{
    idem_arena_reset(&self->memory);
    self->page.from_key = from_key;
    self->page.limit = limit;
    return self->engine->methods.read_outbox(self->connection, &self->page, error);
}

idem_status idem_outbox_count(idem_bus *bus, idem_outbox_backlog *backlog, idem_error *error)
{
    session self;
    idem_status status = enter(&self, bus, backlog, error);
    if (self.connection)
        status = self.engine->methods.count_outbox(self.connection, self.page.name_space, backlog,
                                                   error);
    return leave(&self, status);
}

static idem_status list(session *self, idem_held_event_visitor *visit, void *context,
                        idem_error *error)
{
    for (int64_t key = 0;;) {
        const idem_status status = read_held(self, key + 1, LISTING_ROWS, error);
        if (status != IDEM_OK || self->page.count == 0)
            return status;
        for (size_t i = 0; i < self->page.count; i++) {
            const idem_outbox_row *const row = &self->page.rows[i];
            if (row->key == key)
                continue;
            key = row->key;
            idem_message message;
            const idem_status opened =
                idem_row_unpack(&message, row, self->engine, &self->memory, NULL);
            if (opened == IDEM_ERR_MEMORY)
                return idem_error_no_memory(error);
            const idem_held_event event = { idem_row_id(row), row->age_ms, row->cause,
                                            opened == IDEM_OK ? &message : NULL };
            if (!visit(context, &event))
                return IDEM_OK;
        }
    }
}

idem_status idem_outbox_list(idem_bus *bus, idem_held_event_visitor *visit, void *context,
                             idem_error *error)
{
    session self;
    const idem_status status = enter(&self, bus, visit, error);
    return leave(&self, self.connection ? list(&self, visit, context, error) : status);
}

static idem_status discard(session *self, const idem_digest *id, idem_error *error)
{
    const idem_status status = read_held(self, idem_max(idem_row_id_key(id), 1), 1, error);
    if (status != IDEM_OK)
        return status;
    const idem_digest found = self->page.count > 0 ? idem_row_id(self->page.rows) : *id;
    if (self->page.count == 0 || !idem_digest_equal(&found, id))
        return idem_error_set(error, IDEM_ERR_NOT_ABANDONED,
                              "no event with this id holds back a key; it may have been published");
    self->page.rows->change = IDEM_ROW_DELETE;
    return self->engine->methods.write_outbox(self->connection, &self->page, error);
}

idem_status idem_outbox_discard(idem_bus *bus, const idem_digest *id, idem_error *error)
{
    session self;
    const idem_status status = enter(&self, bus, id, error);
    return leave(&self, self.connection ? discard(&self, id, error) : status);
}
