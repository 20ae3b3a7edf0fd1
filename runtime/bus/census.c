#include "bus/census.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/thread.h"
#include "bus/engine.h"
#include "bus/unfinished.h"

#include <stdlib.h>

/* A listing may read every record, so a large store gets a long pause. */
enum { PAUSE_MS = 10 * 1000, PAUSE_PER_MS_SPENT = 200 };

/* After a failure, the time was most likely spent waiting, and the alerts must come back soon. */
enum { PAUSE_PER_MS_FAILING = 20 };

enum { OUTBOX_PAUSE_MS = 1000, OUTBOX_PAUSE_PER_MS_SPENT = 20 };

typedef idem_unsettled counts[IDEM_UNSETTLED_STATES];

void idem_census_init(idem_census *census)
{
    pthread_mutex_init(&census->lock, NULL);
}

void idem_census_forked(idem_census *census)
{
    census->has_thread = census->is_running = false;
}

void idem_census_stop(idem_census *census)
{
    if (census->has_thread)
        pthread_join(census->thread, NULL);
    census->has_thread = false;
}

void idem_census_destroy(idem_census *census)
{
    free(census->found);
    pthread_mutex_destroy(&census->lock);
}

static void count(idem_tallies *tallies, const idem_buffer *listed, counts *found)
{
    const idem_unfinished *const rows = (const idem_unfinished *)(void *)listed->data;
    const int64_t now_ms = idem_now_ms();
    for (size_t i = 0; i < listed->size / sizeof *rows; i++) {
        idem_unsettled *const cell =
            &found[idem_tally_of(tallies, rows[i].name)->place]
                  [__builtin_ctz((unsigned)rows[i].state / IDEM_UNFINISHED_ABANDONED)];
        if (cell->count++ == 0)
            cell->oldest_since_ms = now_ms - rows[i].age_ms;
    }
}

/* What a part of the store shows may raise an alert, but must not end one. */
static void keep_larger(counts *found, counts *earlier)
{
    for (size_t place = 0; place <= IDEM_TALLY_SLOTS; place++)
        for (size_t state = 0; state < IDEM_UNSETTLED_STATES; state++)
            if (earlier[place][state].count > found[place][state].count)
                found[place][state] = earlier[place][state];
}

static idem_status take(idem_engine *engine, idem_error *error)
{
    idem_census *const census = &engine->census;
    const int64_t start_ms = idem_now_ms();
    idem_arena memory = { 0 };
    idem_buffer listed = { .arena = &memory };
    counts *found = calloc(IDEM_TALLY_SLOTS + 1, sizeof *found);
    if (!found)
        return idem_error_no_memory(error);
    const idem_status status = idem_unfinished_find(
        engine, &(const idem_list_options){ .states = IDEM_UNSETTLED }, false, &listed, error);
    count(&engine->notices.tallies, &listed, found);
    const bool tells_something = status == IDEM_OK || listed.size > 0;
    idem_arena_free(&memory);

    const int64_t end_ms = idem_now_ms();
    const int64_t factor = status == IDEM_OK ? PAUSE_PER_MS_SPENT : PAUSE_PER_MS_FAILING;
    pthread_mutex_lock(&census->lock);
    census->due_ms = end_ms + idem_max(PAUSE_MS, factor * (end_ms - start_ms));
    if (status == IDEM_OK)
        census->whole_at_ms = end_ms;
    else if (census->found)
        keep_larger(found, census->found);
    if (tells_something) {
        counts *const earlier = census->found;
        census->found = found;
        found = earlier;
    }
    pthread_mutex_unlock(&census->lock);
    free(found);
    return status;
}

/* A database without an outbox has no such metrics. */
static idem_status count_outbox(idem_engine *engine, idem_error *error)
{
    const idem_store_methods *const methods = &engine->methods;
    if (!methods->count_outbox)
        return IDEM_OK;
    idem_connection *const connection = methods->connect(engine->store);
    if (!connection)
        return idem_error_no_memory(error);
    connection->store = engine->store;
    const int64_t start_ms = idem_now_ms();
    idem_outbox_backlog backlog;
    const int cancellation = idem_cancellation_off();
    const idem_status status =
        methods->count_outbox(connection, engine->name_space_digest, &backlog, error);
    methods->disconnect(connection, false);
    idem_cancellation_restore(cancellation);

    idem_census *const census = &engine->census;
    const int64_t end_ms = idem_now_ms();
    pthread_mutex_lock(&census->lock);
    census->outbox_due_ms =
        end_ms + idem_max(OUTBOX_PAUSE_MS, OUTBOX_PAUSE_PER_MS_SPENT * (end_ms - start_ms));
    if (status == IDEM_OK) {
        census->outbox = backlog;
        census->has_outbox = true;
    }
    pthread_mutex_unlock(&census->lock);
    return status == IDEM_ERR_ARGUMENT ? IDEM_OK : status;
}

static bool records_are_due(const idem_engine *engine, int64_t now_ms)
{
    return engine->methods.list && now_ms >= engine->census.due_ms;
}

static void *take_in_background(void *argument)
{
    idem_engine *const engine = argument;
    pthread_setname_np(pthread_self(), "idem-census");
    idem_error error;
    pthread_mutex_lock(&engine->census.lock);
    const bool with_records = records_are_due(engine, idem_now_ms());
    pthread_mutex_unlock(&engine->census.lock);
    if (count_outbox(engine, &error) != IDEM_OK)
        idem_notify_background_error(&engine->notices, &error);
    if (with_records && take(engine, &error) != IDEM_OK)
        idem_notify_background_error(&engine->notices, &error);
    pthread_mutex_lock(&engine->census.lock);
    engine->census.is_running = false;
    pthread_mutex_unlock(&engine->census.lock);
    return NULL;
}

void idem_census_refresh(idem_engine *engine)
{
    idem_census *const census = &engine->census;
    const int64_t now_ms = idem_now_ms();
    if (census->whole_at_ms == 0)
        census->whole_at_ms = now_ms;
    const bool outbox_is_due = engine->methods.count_outbox && now_ms >= census->outbox_due_ms;
    if (census->is_running || !(outbox_is_due || records_are_due(engine, now_ms)))
        return;
    idem_census_stop(census);
    census->is_running = census->has_thread =
        idem_thread_start(&census->thread, take_in_background, engine);
}

idem_status idem_records_count(idem_bus *bus, idem_error *error)
{
    if (!bus)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the bus is NULL");
    bus->engine->notices.is_timing = true;
    const idem_status status = count_outbox(bus->engine, error);
    return status == IDEM_OK ? take(bus->engine, error) : status;
}
