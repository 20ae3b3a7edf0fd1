#include "store/sql/sqlite/readers.h"

#include "base/common.h"
#include "base/thread.h"
#include "store/fence.h"
#include "store/sql/sqlite/records.h"
#include "store/sql/sqlite/writer.h"

bool idem_sqlite_readers_open(idem_sqlite_store *store)
{
    for (size_t i = 0; i < IDEM_SQLITE_READERS; i++) {
        store->readers[i] = (idem_sqlite_connection *)idem_sqlite_connect(&store->base);
        if (!store->readers[i])
            return false;
    }
    return true;
}

void idem_sqlite_readers_close(idem_sqlite_store *store)
{
    for (size_t i = 0; i < IDEM_SQLITE_READERS && store->readers[i]; i++)
        idem_sqlite_disconnect(&store->readers[i]->base, false);
}

/* The first that is free, so that the others are never opened. NULL at the deadline. */
static idem_sqlite_connection *borrow(idem_sqlite_store *store, int64_t deadline_ms)
{
    idem_sqlite_connection *reader = NULL;
    pthread_mutex_lock(&store->lock);
    do {
        for (size_t i = 0; i < IDEM_SQLITE_READERS && !reader; i++)
            reader = store->readers[i]->lent ? NULL : store->readers[i];
    } while (!reader && idem_cond_wait_until(&store->reader_free, &store->lock, deadline_ms));
    if (reader)
        reader->lent = true;
    pthread_mutex_unlock(&store->lock);
    return reader;
}

static void give_back(idem_sqlite_connection *reader)
{
    idem_sqlite_store *const store = reader->store;
    idem_sqlite_set_use(reader, IDEM_SQLITE_IDLE);
    pthread_mutex_lock(&store->lock);
    reader->lent = false;
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->reader_free);
}

static int answer(idem_sqlite_connection *reader, idem_op *op, bool *wanted)
{
    /* A nested dispatch cannot fence a former id, whose record may be waiting for the commit. */
    if (op->kind == IDEM_OP_PEEK && op->owner == IDEM_FENCE_OWNER &&
        idem_sqlite_key_is_locked(reader, &op->id)) {
        idem_op_answer(op, IDEM_VERDICT_LOCKED, NULL, 0);
        *wanted = false;
        return SQLITE_OK;
    }
    return idem_sqlite_apply(reader, op, wanted);
}

static int answer_reads(idem_sqlite_connection *reader, void *context)
{
    idem_sql_batch *const open = context;
    const bool several = open->count > 1;
    int code = several ? idem_sqlite_run(reader, IDEM_SQLITE_BEGIN_READING) : SQLITE_OK;
    size_t kept = 0;
    for (size_t i = 0; i < open->count; i++) {
        idem_op *const op = open->ops[i];
        bool wanted = true;
        const bool follows_write = kept > 0 && idem_digest_equal(&open->ops[kept - 1]->id, &op->id);
        if (code == SQLITE_OK && op->kind != IDEM_OP_COMPLETE && !follows_write)
            code = answer(reader, op, &wanted);
        if (wanted)
            open->ops[kept++] = op;
    }
    open->count = kept;
    if (several && code == SQLITE_OK)
        code = idem_sqlite_run(reader, IDEM_SQLITE_COMMIT);
    idem_sqlite_roll_back(reader);
    return code;
}

static bool only_completes(const idem_sql_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->ops[i]->kind != IDEM_OP_COMPLETE)
            return false;
    return true;
}

void idem_sqlite_read(idem_sqlite_store *store, idem_sql_batch *open, int64_t deadline_ms)
{
    if (only_completes(open))
        return;
    /* A commit empties the cache of every connection but its own, so an idle writer reads best. */
    idem_sqlite_connection *const reader =
        idem_sqlite_take_idle_writer(store) ? store->writer : borrow(store, deadline_ms);
    if (!reader)
        return;
    idem_sqlite_set_use(reader, IDEM_SQLITE_WORKING);
    idem_sqlite_retry(reader, deadline_ms, answer_reads, open);
    if (reader == store->writer)
        idem_sqlite_pass_turn(store);
    else
        give_back(reader);
}
