#include "outbox/batch.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/common.h"
#include "base/error.h"
#include "base/hashtable.h"
#include "outbox/row.h"

/* The page's rows that are to be sent, and their messages. */
typedef struct outgoing {
    idem_outbox_row **rows;
    idem_message *messages;
    size_t count;
    idem_hashtable stopped; /* a row of each key that goes no further; it has room for all */
} outgoing;

/*
 * The turn may keep one of the application's connections, so it is not kept through an outage. Only
 * held rows go on waiting, which is how the cause of a slow failure is learnt.
 */
static bool should_stop_waiting(idem_cancel *cancel)
{
    idem_relay_batch *const batch = IDEM_HOLDER(cancel, idem_relay_batch, cancel);
    if (idem_now_ms() < batch->turn_ends_ms)
        return false;
    if (!batch->page.held || *batch->stopping)
        return true;
    if (batch->has_turn) {
        idem_outbox_page nothing = batch->page;
        nothing.count = 0;
        batch->engine->methods.write_outbox(batch->connection, &nothing, NULL);
    }
    batch->has_turn = false;
    return false;
}

static bool has_key(const void *row, const void *key)
{
    return ((const idem_outbox_row *)row)->key == *(const int64_t *)key;
}

/* A key is a digest, so it is its own hash. */
static bool is_stopped(const outgoing *out, const idem_outbox_row *row)
{
    return idem_hashtable_find(&out->stopped, (uint64_t)row->key, &row->key, has_key) != NULL;
}

static void stop_key(outgoing *out, idem_outbox_row *row)
{
    if (!is_stopped(out, row))
        idem_hashtable_add(&out->stopped, (uint64_t)row->key, row);
}

/* `message` is NULL if the row cannot be opened. The event's id is a key, so it is not told. */
static void fail(idem_relay_batch *batch, idem_outbox_row *row, const idem_message *message,
                 const char *cause)
{
    idem_error error;
    const idem_bytes type =
        message ? idem_message_header(message, IDEM_EVENT_TYPE_HEADER) : (idem_bytes){ 0 };
    if (type.data)
        idem_error_set(&error, IDEM_ERR_FAILED, "the event '%.64s' for the topic %.64s is held: %s",
                       (const char *)type.data, message->topic, cause);
    else
        idem_error_set(&error, IDEM_ERR_FAILED, "an event is held: %s", cause);
    idem_notify(&batch->engine->notices, IDEM_NOTICE_UNPUBLISHED,
                &(const idem_op){ .name = "", .id = idem_row_id(row), .error = &error });

    if (batch->page.held && strcmp(row->cause, cause) == 0)
        return;
    const char *const copy = idem_arena_copy(&batch->memory, cause, strlen(cause));
    row->cause = copy ? copy : "out of memory";
    row->change = IDEM_ROW_HOLD;
}

static bool unpack(idem_relay_batch *batch, outgoing *out)
{
    const idem_outbox_page *const page = &batch->page;
    out->rows = idem_arena_take(&batch->memory, page->count * sizeof(idem_outbox_row *));
    out->messages = idem_arena_take(&batch->memory, page->count * sizeof *out->messages);
    if (!out->rows || !out->messages || !idem_hashtable_reserve(&out->stopped, page->count))
        return false;

    for (idem_outbox_row *row = page->rows; row < page->rows + page->count; row++) {
        if (row->blocked || (batch->skips_failed && *row->cause))
            stop_key(out, row);
        if (is_stopped(out, row))
            continue;
        idem_error error;
        const idem_status status =
            idem_row_unpack(&out->messages[out->count], row, batch->engine, &batch->memory, &error);
        if (status == IDEM_ERR_MEMORY)
            return false;
        if (status == IDEM_OK) {
            out->rows[out->count++] = row;
        } else {
            fail(batch, row, NULL, error.message);
            stop_key(out, row);
        }
    }
    return true;
}

static bool send_rows(idem_relay_batch *batch, outgoing *out)
{
    batch->cancel.is_due = should_stop_waiting;
    const idem_receipt *const receipts =
        idem_send(batch->transport, out->messages, out->count,
                  (idem_send_options){ .cancel = &batch->cancel }, &batch->memory);
    for (size_t i = 0; receipts && i < out->count; i++) {
        if (receipts[i].fate == IDEM_FATE_PUBLISHED) {
            out->rows[i]->change = IDEM_ROW_DELETE;
            batch->published++;
        } else if (receipts[i].cause) {
            fail(batch, out->rows[i], &out->messages[i], receipts[i].cause);
            stop_key(out, out->rows[i]);
        }
    }
    return receipts != NULL;
}

/* All that is left of a stopped key is held together, or a held row could be ahead of a ready one.
 */
static bool send_page(idem_relay_batch *batch)
{
    const idem_outbox_page *const page = &batch->page;
    outgoing out = { .stopped.arena = &batch->memory };
    const bool sent = unpack(batch, &out) && send_rows(batch, &out);
    for (idem_outbox_row *row = page->rows; !page->held && row < page->rows + page->count; row++)
        if (row->change == IDEM_ROW_KEEP && is_stopped(&out, row))
            row->change = IDEM_ROW_HOLD;
    return sent;
}

static idem_status run(idem_relay_batch *batch, idem_error *error)
{
    const idem_store_methods *const methods = &batch->engine->methods;
    idem_outbox_page *const page = &batch->page;
    bool sent = true;
    if (!batch->unwritten) {
        idem_arena_reset(&batch->memory);
        batch->published = 0;
        page->memory = &batch->memory;
        const idem_status status = methods->read_outbox(batch->connection, page, error);
        if (status != IDEM_OK || page->count == 0)
            return status;
        batch->turn_ends_ms = idem_now_ms() + (int64_t)page->turn_ms;
        batch->has_turn = true;
        sent = send_page(batch);
    }
    /* Until this succeeds, to read again would only send the same rows again. */
    const idem_status status = methods->write_outbox(batch->connection, page, error);
    batch->unwritten = status != IDEM_OK;
    return sent ? status : idem_error_no_memory(error);
}

bool idem_relay_batch_run(idem_relay_batch *batch)
{
    idem_error error;
    const bool ran = run(batch, &error) == IDEM_OK;
    if (!ran)
        idem_notify_background_error(&batch->engine->notices, &error);
    return ran;
}
