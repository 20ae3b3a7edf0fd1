#include "store/sql/sqlite/writer.h"

#include "base/clock.h"
#include "base/thread.h"
#include "store/sql/sqlite/history.h"
#include "store/sql/sqlite/records.h"

#include <stdlib.h>

/* No handler joins an older transaction, so that renewals and other processes get their turn. */
enum { SHARING_MS = 10 };

typedef TAILQ_HEAD(waiter_list, waiter) waiter_list;

/* A caller that sleeps until it is given the writer, or a verdict. */
typedef struct waiter {
    TAILQ_ENTRY(waiter) link;
    waiter_list *list;            /* NULL once another has undertaken to wake it */
    const idem_sql_batch *batch;  /* to be written, or else */
    idem_sqlite_history *history; /* of the handler to be run */
    bool has_turn;
    idem_verdict verdict;
    idem_error *error;
    atomic_bool woken; /* atomic, since TSan sees no order in a semaphore's timed wait */
    sem_t wake;
} waiter;

/* The store's lock guards this. */
typedef struct idem_sqlite_turns {
    bool taken;
    waiter_list line;     /* for the writer */
    waiter_list finished; /* for the commit */
    idem_sqlite_history histories[IDEM_SQLITE_HISTORIES];

    /* These belong to whoever has the writer. */
    atomic_size_t leaving; /* callers that have their verdict, and have yet to wake */
    int64_t opened_ms; /* its transaction */
    int64_t started_ms;
    idem_sqlite_history *running;
} idem_sqlite_turns;

bool idem_sqlite_writer_open(idem_sqlite_store *store)
{
    store->writer = (idem_sqlite_connection *)idem_sqlite_connect(&store->base);
    store->turns = calloc(1, sizeof *store->turns);
    if (store->turns)
        idem_sqlite_writer_forked(store);
    return store->writer && store->turns;
}

void idem_sqlite_writer_close(idem_sqlite_store *store)
{
    if (store->writer)
        idem_sqlite_disconnect(&store->writer->base, false);
    free(store->turns);
}

void idem_sqlite_writer_forked(idem_sqlite_store *store)
{
    store->turns->taken = store->writer && store->writer->use == IDEM_SQLITE_INHERITED;
    store->turns->leaving = 0;
    TAILQ_INIT(&store->turns->line);
    TAILQ_INIT(&store->turns->finished);
}

/* Waiting and waking */

static void enlist(waiter_list *list, waiter *self)
{
    sem_init(&self->wake, 0, 0);
    TAILQ_INSERT_TAIL(list, self, link);
    self->list = list;
}

static waiter *delist(waiter *other)
{
    TAILQ_REMOVE(other->list, other, link);
    other->list = NULL;
    return other;
}

/* False if the deadline came first. */
static bool sleep_until(idem_sqlite_store *store, waiter *self, int64_t deadline_ms)
{
    if (!idem_sem_wait_until(&self->wake, deadline_ms)) {
        pthread_mutex_lock(&store->lock);
        const bool promised = !self->list;
        if (!promised)
            delist(self);
        pthread_mutex_unlock(&store->lock);
        if (promised)
            idem_sem_wait(&self->wake);
    }
    const bool woken = self->woken;
    sem_destroy(&self->wake);
    return woken;
}

static void wake(waiter *other, bool has_turn)
{
    other->has_turn = has_turn;
    other->woken = true;
    sem_post(&other->wake);
}

/*
 * The last caller to leave a commit passes the writer on. By then the others have come back with
 * their next work, so all share the next commit, where two halves would otherwise take turns.
 */
static void leave(idem_sqlite_store *store)
{
    if (--store->turns->leaving == 0)
        idem_sqlite_pass_turn(store);
}

/* False if another has written its batch, or it has failed. */
static bool wait_for_turn(idem_sqlite_store *store, waiter *self, const char *name,
                          int64_t deadline_ms)
{
    idem_sqlite_turns *const turns = store->turns;
    pthread_mutex_lock(&store->lock);
    const bool inherited = store->writer->use == IDEM_SQLITE_INHERITED;
    const bool waits = turns->taken && !inherited;
    self->history = self->batch ? NULL : idem_sqlite_history_of(turns->histories, name);
    turns->taken = true;
    if (waits)
        enlist(&turns->line, self);
    pthread_mutex_unlock(&store->lock);
    if (!waits && !inherited)
        return true;
    if (waits && sleep_until(store, self, deadline_ms)) {
        if (!self->has_turn)
            leave(store);
        return self->has_turn;
    }
    self->verdict = IDEM_VERDICT_NOT_APPLIED;
    idem_error_set(self->error, IDEM_ERR_STORE, "%s: %s",
                   inherited ? IDEM_SQLITE_OPEN_ACROSS_FORK : IDEM_SQLITE_STAYED_LOCKED,
                   store->path);
    return false;
}

bool idem_sqlite_take_idle_writer(idem_sqlite_store *store)
{
    pthread_mutex_lock(&store->lock);
    const bool idle = !store->turns->taken;
    store->turns->taken = true;
    pthread_mutex_unlock(&store->lock);
    return idle;
}

void idem_sqlite_pass_turn(idem_sqlite_store *store)
{
    idem_sqlite_turns *const turns = store->turns;
    idem_sqlite_set_use(store->writer, IDEM_SQLITE_IDLE);
    pthread_mutex_lock(&store->lock);
    waiter *const next = TAILQ_EMPTY(&turns->line) ? NULL : delist(TAILQ_FIRST(&turns->line));
    turns->taken = next != NULL;
    pthread_mutex_unlock(&store->lock);
    if (next)
        wake(next, true);
}

/* The transaction */

static bool is_open(const idem_sqlite_connection *writer)
{
    return writer->db && !sqlite3_get_autocommit(writer->db);
}

/* Move to `group` all that have finished, and up to `room` operations from the line. */
static void gather(idem_sqlite_store *store, waiter_list *group, size_t room)
{
    idem_sqlite_turns *const turns = store->turns;
    pthread_mutex_lock(&store->lock);
    while (!TAILQ_EMPTY(&turns->finished)) {
        waiter *const finished = delist(TAILQ_FIRST(&turns->finished));
        TAILQ_INSERT_TAIL(group, finished, link);
    }
    for (waiter *each = TAILQ_FIRST(&turns->line), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->batch && each->batch->count <= room) {
            room -= delist(each)->batch->count;
            TAILQ_INSERT_TAIL(group, each, link);
        }
    }
    pthread_mutex_unlock(&store->lock);
}

static int apply_batch(idem_sqlite_connection *writer, const idem_sql_batch *batch)
{
    int code = SQLITE_OK;
    for (size_t i = 0; batch && i < batch->count && code == SQLITE_OK; i++)
        code = idem_sqlite_apply(writer, batch->ops[i], NULL);
    return code;
}

/* End the transaction, and give `self` and all who shared it their verdict. */
static void commit(idem_sqlite_store *store, waiter *self)
{
    idem_sqlite_connection *const writer = store->writer;
    const bool open = is_open(writer);
    waiter_list group = TAILQ_HEAD_INITIALIZER(group);
    TAILQ_INSERT_TAIL(&group, self, link);
    gather(store, &group,
           open && !writer->dirty ? IDEM_SQL_BATCH_MAX - (self->batch ? self->batch->count : 0)
                                  : 0);
    int code = SQLITE_OK;
    for (waiter *each = self; each && code == SQLITE_OK; each = TAILQ_NEXT(each, link))
        code = apply_batch(writer, each->batch);

    idem_verdict verdict = IDEM_VERDICT_NOT_APPLIED;
    if (!open)
        idem_error_set(&writer->error, IDEM_ERR_STORE,
                       "another handler ended the transaction that this one shared");
    else if (code == SQLITE_OK)
        verdict = idem_sqlite_commit(writer);
    /* Where another may be to blame, UNKNOWN has a handler's key claimed again. */
    const bool blameless = !open || code != SQLITE_OK;
    for (waiter *each = self; each; each = TAILQ_NEXT(each, link)) {
        each->verdict = blameless && !each->batch ? IDEM_VERDICT_UNKNOWN : verdict;
        if (verdict != IDEM_VERDICT_GRANTED)
            *each->error = writer->error;
        store->turns->leaving++;
    }

    idem_sqlite_roll_back(writer);
    idem_sqlite_unlock_nested_keys(writer);
    if (writer->dirty)
        idem_sqlite_close(writer);
    writer->shared = false;
    for (waiter *each = TAILQ_NEXT(self, link), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        wake(each, false);
    }
    leave(store);
}

/* Wait for the writer and the write lock. False if `self` has its verdict instead. */
static bool start(idem_sqlite_store *store, waiter *self, const char *name, int64_t deadline_ms)
{
    idem_sqlite_connection *const writer = store->writer;
    if (!wait_for_turn(store, self, name, deadline_ms))
        return false;
    if (writer->shared)
        return true;
    idem_sqlite_set_use(writer, IDEM_SQLITE_WORKING);
    if (idem_sqlite_start_writing(writer, deadline_ms) == SQLITE_OK) {
        store->turns->opened_ms = idem_now_ms();
        return true;
    }
    self->verdict = IDEM_VERDICT_NOT_APPLIED;
    *self->error = writer->error;
    idem_sqlite_pass_turn(store);
    return false;
}

void idem_sqlite_write(idem_sqlite_store *store, const idem_sql_batch *batch, int64_t deadline_ms)
{
    idem_error error;
    waiter self = { .batch = batch, .error = &error };
    if (start(store, &self, NULL, deadline_ms))
        commit(store, &self);
    for (size_t i = 0; i < batch->count && self.verdict != IDEM_VERDICT_GRANTED; i++)
        idem_op_fail(batch->ops[i], self.verdict, "%s", error.message);
}

bool idem_sqlite_take_turn(idem_sqlite_store *store, idem_op *claim, int64_t deadline_ms)
{
    idem_error error;
    waiter self = { .error = &error };
    if (!start(store, &self, claim->name, deadline_ms)) {
        idem_op_fail(claim, self.verdict, "%s", error.message);
        return false;
    }
    store->turns->running = self.history;
    store->turns->started_ms = idem_now_ms();
    return true;
}

/* With the lock held: the handler that is next in line, if it may join the open transaction. */
static waiter *find_sharer(const idem_sqlite_store *store, int64_t now_ms)
{
    waiter *next = TAILQ_FIRST(&store->turns->line);
    while (next && next->batch)
        next = TAILQ_NEXT(next, link);
    return next && idem_sqlite_may_share(next->history) && is_open(store->writer) &&
                   !store->writer->dirty && now_ms - store->turns->opened_ms < SHARING_MS
               ? next
               : NULL;
}

idem_verdict idem_sqlite_end_turn(idem_sqlite_store *store, bool broken, int64_t deadline_ms,
                                  idem_error *error)
{
    idem_sqlite_turns *const turns = store->turns;
    const int64_t now_ms = idem_now_ms();
    waiter self = { .error = error };
    pthread_mutex_lock(&store->lock);
    idem_sqlite_history_add(turns->running, now_ms - turns->started_ms, broken);
    waiter *const next = find_sharer(store, now_ms);
    if (next) {
        delist(next);
        enlist(&turns->finished, &self);
    }
    pthread_mutex_unlock(&store->lock);
    if (!next) {
        commit(store, &self);
        return self.verdict;
    }
    store->writer->shared = true;
    wake(next, true);
    if (sleep_until(store, &self, deadline_ms)) {
        leave(store);
        return self.verdict;
    }
    idem_error_set(error, IDEM_ERR_STORE,
                   "timed out while another handler kept their shared transaction open");
    return IDEM_VERDICT_UNKNOWN;
}
