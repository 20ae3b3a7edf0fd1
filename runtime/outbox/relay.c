/* A relay's two threads, and when each runs a batch: one for ready rows, and one for held ones. */
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "outbox/batch.h"
#include "outbox/inspect.h"

#include <stdlib.h>

enum {
    DEFAULT_POLL_MS = 100,
    DEFAULT_RETRY_MS = 1000,
    DEFAULT_TURN_MS = 3000,
    TURN_MS_MAX = 60 * 1000,
    DEFAULT_MAX_BATCH = 1000,
    MAX_BATCH_MAX = 10000,
};

/*
 * A batch for every commit would take time from busy writers, so it gathers them while several come
 * to a batch. Batches can slow a writer to their own pace, so now and then it tries that anyway.
 */
enum { LINGER_MS = 5, LINGER_EVERY = 4 };

/* The longest pause while another relay has the turn. */
enum { BUSY_MS_MAX = 100 };

enum { READY, HELD, THREADS };

struct idem_relay {
    idem_relay_options options;
    idem_wakeup *wakeup;
    pthread_cond_t stopped; /* with the wakeup's lock */
    atomic_bool stopping;
    idem_relay_batch batches[THREADS];
    pthread_t threads[THREADS];
    size_t thread_count;
};

static void pause_for(idem_relay *relay, uint64_t pause_ms, bool until_commit)
{
    idem_wakeup *const wakeup = relay->wakeup;
    const int64_t deadline_ms = idem_now_ms() + (int64_t)pause_ms;
    pthread_mutex_lock(&wakeup->lock);
    while (!relay->stopping && !(until_commit && wakeup->commits > 0) &&
           idem_cond_wait_until(until_commit ? &wakeup->changed : &relay->stopped, &wakeup->lock,
                                deadline_ms))
        continue;
    pthread_mutex_unlock(&wakeup->lock);
}

static bool is_all_dealt_with(const idem_outbox_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        if (page->rows[i].change == IDEM_ROW_KEEP)
            return false;
    return !page->more;
}

static void *send_ready(void *argument)
{
    idem_relay *const relay = argument;
    const idem_relay_options *const options = &relay->options;
    idem_relay_batch *const batch = &relay->batches[READY];
    pthread_setname_np(pthread_self(), "idem-relay");
    int64_t busy_ms = 1;
    unsigned lone_commits = 0;
    bool healthy = true;
    for (bool last = false; !last;) {
        last = relay->stopping;
        const unsigned commits = atomic_exchange(&relay->wakeup->commits, 0);
        if (last && !batch->unwritten && !(healthy && (commits > 0 || batch->page.busy)))
            break;
        const bool ran = idem_relay_batch_run(batch);
        healthy = ran && (batch->page.count == 0 || idem_now_ms() < batch->turn_ends_ms);
        busy_ms = batch->page.busy ? idem_min(2 * busy_ms, BUSY_MS_MAX) : 1;
        if (!ran || (!healthy && batch->published == 0))
            pause_for(relay, options->retry_ms, false);
        else if (batch->page.busy) /* that relay may have read before this process's commit */
            pause_for(relay, (uint64_t)busy_ms, false);
        else if (!is_all_dealt_with(&batch->page))
            continue;
        else if (commits > 1 || (commits == 1 && ++lone_commits % LINGER_EVERY == 0))
            pause_for(relay, LINGER_MS, false);
        else
            pause_for(relay, options->poll_ms, true);
    }
    return NULL;
}

/* Go once through the held rows. Returns whether any was published. */
static bool sweep(idem_relay *relay, bool skips_failed)
{
    idem_relay_batch *const batch = &relay->batches[HELD];
    idem_outbox_page *const page = &batch->page;
    bool any_published = false;
    batch->skips_failed = skips_failed;
    page->from_key = 1;
    page->after_position = 0;
    while (!relay->stopping && idem_relay_batch_run(batch) && page->count > 0) {
        any_published |= batch->published > 0;
        if (!page->more)
            break;
        const idem_outbox_row *const last = &page->rows[page->count - 1];
        const bool key_goes_on = last->change == IDEM_ROW_DELETE;
        page->from_key = key_goes_on ? last->key : last->key + 1;
        page->after_position = key_goes_on ? last->position : 0;
    }
    return any_published;
}

static void *send_held(void *argument)
{
    idem_relay *const relay = argument;
    pthread_setname_np(pthread_self(), "idem-relay-held");
    /*
     * A key that is moving gets new rows meanwhile, and is free only once it has none. So it is
     * followed at once, without the keys that fail, which may take long to do so.
     */
    while (!relay->stopping) {
        bool moving = sweep(relay, false);
        const int64_t retry_at_ms = idem_now_ms() + (int64_t)relay->options.retry_ms;
        while (moving && idem_now_ms() < retry_at_ms)
            moving = sweep(relay, true);
        pause_for(relay, (uint64_t)idem_max(retry_at_ms - idem_now_ms(), 0), false);
    }
    return NULL;
}

static idem_status read_options(idem_relay_options *options, const idem_relay_options *given,
                                idem_error *error)
{
    const idem_status status =
        idem_options_read(options, sizeof *options, given, "idem_relay_options", error);
    const idem_option_range ranges[] = {
        { "poll_ms", &options->poll_ms, DEFAULT_POLL_MS, INT32_MAX },
        { "retry_ms", &options->retry_ms, DEFAULT_RETRY_MS, INT32_MAX },
        { "turn_ms", &options->turn_ms, DEFAULT_TURN_MS, TURN_MS_MAX },
        { "max_batch", &options->max_batch, DEFAULT_MAX_BATCH, MAX_BATCH_MAX },
        { 0 },
    };
    return status == IDEM_OK ? idem_options_settle(ranges, error) : status;
}

static idem_status start(idem_relay *relay, idem_bus *bus, idem_transport *transport,
                         idem_error *error)
{
    for (size_t i = 0; i < THREADS; i++) {
        relay->batches[i] = (idem_relay_batch){
            .engine = bus->engine,
            .transport = transport,
            .stopping = &relay->stopping,
            .page = { .name_space = bus->engine->name_space_digest,
                      .held = i == HELD,
                      .limit = (size_t)relay->options.max_batch,
                      .turn_ms = relay->options.turn_ms },
        };
        const idem_status status = idem_outbox_connect(&relay->batches[i].connection, bus, error);
        if (status != IDEM_OK)
            return status;
    }
    idem_relay_batch *const batch = &relay->batches[READY];
    idem_outbox_page trial = { .name_space = batch->page.name_space, .memory = &batch->memory };
    const idem_status status = bus->engine->methods.read_outbox(batch->connection, &trial, error);
    if (status != IDEM_OK)
        return status;
    for (; relay->thread_count < THREADS; relay->thread_count++)
        if (!idem_thread_start(&relay->threads[relay->thread_count],
                               relay->thread_count == READY ? send_ready : send_held, relay))
            return idem_error_set(error, IDEM_ERR_MEMORY, "cannot start a thread for the relay");
    return IDEM_OK;
}

idem_status idem_relay_open(idem_relay **relay, idem_bus *bus, idem_transport *transport,
                            const idem_relay_options *options, idem_error *error)
{
    idem_error_clear(error);
    if (relay)
        *relay = NULL;
    if (!relay || !bus || !transport)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "a relay needs a bus, a transport, and a place for the handle");
    idem_relay *const opened = calloc(1, sizeof *opened);
    if (!opened)
        return idem_error_no_memory(error);
    opened->wakeup = &bus->engine->relays;
    idem_cond_init(&opened->stopped);
    const int cancellation = idem_cancellation_off();
    idem_status status = read_options(&opened->options, options, error);
    if (status == IDEM_OK)
        status = start(opened, bus, transport, error);
    if (status == IDEM_OK)
        *relay = opened;
    else
        idem_relay_close(opened);
    idem_cancellation_restore(cancellation);
    return status;
}

void idem_relay_close(idem_relay *relay)
{
    if (!relay)
        return;
    const int cancellation = idem_cancellation_off();
    pthread_mutex_lock(&relay->wakeup->lock);
    relay->stopping = true;
    pthread_cond_broadcast(&relay->wakeup->changed);
    pthread_cond_broadcast(&relay->stopped);
    pthread_mutex_unlock(&relay->wakeup->lock);
    for (size_t i = 0; i < relay->thread_count; i++)
        pthread_join(relay->threads[i], NULL);

    for (idem_relay_batch *batch = relay->batches; batch < relay->batches + THREADS; batch++) {
        if (batch->connection)
            batch->engine->methods.disconnect(batch->connection, false);
        idem_arena_free(&batch->memory);
    }
    pthread_cond_destroy(&relay->stopped);
    free(relay);
    idem_cancellation_restore(cancellation);
}
