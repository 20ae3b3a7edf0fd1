#include "store/sql/sqlite/writer.h"

#include "base/clock.h"
#include "base/thread.h"
#include "store/sql/sqlite/history.h"
#include "store/sql/sqlite/records.h"

#include <stdlib.h>

/* No handler joins an older transaction, so that renewals and other processes get their turn. */
enum { SHARING_MS = 10 };

/* Callers wake each other after a commit. Woken all at once, most would find the writer taken. */
enum { WAKE_CHAINS = 4 };

typedef TAILQ_HEAD(waiter_list, waiter) waiter_list;

/* A caller that sleeps until it is given the writer, or a verdict. */
typedef struct waiter {
    TAILQ_ENTRY(waiter) link;
    waiter_list *list;            /* NULL once another has undertaken to wake it */
    const idem_sql_batch *batch;  /* to be written, or else */
    idem_sqlite_history *history; /* of the handler to be run */
    struct waiter *to_wake;       /* another with a verdict */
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
    size_t leaving;       /* callers that have their verdict, and have yet to wake */
    bool may_overtake;    /* nobody has been in line since before the last commit */
    idem_sqlite_history histories[IDEM_SQLITE_HISTORIES];

    /* These belong to whoever has the writer. */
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

/* Who is next. These are called with the lock held. */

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

static bool is_open(const idem_sqlite_connection *writer)
{
    return writer->db && !sqlite3_get_autocommit(writer->db);
}

static bool takes_more_handlers(const idem_sqlite_store *store)
{
    return is_open(store->writer) && !store->writer->dirty &&
           idem_now_ms() - store->turns->opened_ms < SHARING_MS;
}

/* The handler that is next in line, if it may join the open transaction. */
static waiter *find_sharer(const idem_sqlite_store *store)
{
    waiter *next = TAILQ_FIRST(&store->turns->line);
    while (next && next->batch)
        next = TAILQ_NEXT(next, link);
    return next && idem_sqlite_may_share(next->history) && takes_more_handlers(store) ? next : NULL;
}

/*
 * Let go of the writer, and say who must be woken to take it. That is nobody while callers are
 * leaving the last commit: most come straight back, and should be in time for the next one.
 */
static waiter *let_go(idem_sqlite_store *store)
{
    idem_sqlite_turns *const turns = store->turns;
    waiter *next = NULL;
    if (turns->leaving == 0) {
        next = store->writer->shared ? find_sharer(store) : TAILQ_FIRST(&turns->line);
        next = next ? next : TAILQ_FIRST(&turns->finished);
    }
    turns->taken = next != NULL;
    return next ? delist(next) : NULL;
}

/* Meanwhile a quick handler may go ahead of the line, which saves it a sleep. */
static bool try_to_take(idem_sqlite_store *store, const idem_sqlite_history *history)
{
    idem_sqlite_turns *const turns = store->turns;
    if (turns->taken ||
        (turns->leaving > 0 && !(turns->may_overtake && idem_sqlite_may_share(history))))
        return false;
    return turns->taken = true;
}

/* Waiting and waking */

static void wake(waiter *other, bool has_turn)
{
    if (!other)
        return;
    other->has_turn = has_turn;
    other->woken = true;
    sem_post(&other->wake);
}

static void leave(idem_sqlite_store *store, const waiter *self)
{
    idem_sqlite_turns *const turns = store->turns;
    wake(self->to_wake, false);
    pthread_mutex_lock(&store->lock);
    waiter *const next = --turns->leaving == 0 && !turns->taken ? let_go(store) : NULL;
    pthread_mutex_unlock(&store->lock);
    wake(next, true);
}

/* False if the deadline came first. */
static bool sleep_until(idem_sqlite_store *store, waiter *self, int64_t deadline_ms)
{
    if (!idem_sem_wait_until(&self->wake, deadline_ms)) {
        pthread_mutex_lock(&store->lock);
        const bool promised = !self->list;
        /* A transaction that nobody has must not be left without a caller to commit it. */
        if (self->list == &store->turns->finished && !store->turns->taken)
            self->woken = store->turns->taken = self->has_turn = true;
        if (!promised)
            delist(self);
        pthread_mutex_unlock(&store->lock);
        if (promised)
            idem_sem_wait(&self->wake);
    }
    const bool woken = self->woken;
    sem_destroy(&self->wake);
    if (woken && !self->has_turn)
        leave(store, self);
    return woken;
}

/* False if another has written its batch, or it has failed. */
static bool wait_for_turn(idem_sqlite_store *store, waiter *self, const char *name,
                          int64_t deadline_ms)
{
    pthread_mutex_lock(&store->lock);
    const bool inherited = store->writer->use == IDEM_SQLITE_INHERITED;
    self->history = self->batch ? NULL : idem_sqlite_history_of(store->turns->histories, name);
    const bool taken = try_to_take(store, self->history);
    if (!taken && !inherited)
        enlist(&store->turns->line, self);
    pthread_mutex_unlock(&store->lock);
    if (taken)
        return true;
    if (!inherited && sleep_until(store, self, deadline_ms))
        return self->has_turn;
    self->verdict = IDEM_VERDICT_NOT_APPLIED;
    idem_error_set(self->error, IDEM_ERR_STORE, "%s: %s",
                   inherited ? IDEM_SQLITE_OPEN_ACROSS_FORK : IDEM_SQLITE_STAYED_LOCKED,
                   store->path);
    return false;
}

bool idem_sqlite_take_idle_writer(idem_sqlite_store *store)
{
    pthread_mutex_lock(&store->lock);
    const bool idle = !store->turns->taken && !store->writer->shared;
    store->turns->taken |= idle;
    pthread_mutex_unlock(&store->lock);
    return idle;
}

static void pass_turn(idem_sqlite_store *store, size_t leaving)
{
    idem_sqlite_set_use(store->writer, IDEM_SQLITE_IDLE);
    pthread_mutex_lock(&store->lock);
    store->turns->leaving += leaving;
    if (leaving > 0)
        store->turns->may_overtake = TAILQ_EMPTY(&store->turns->line);
    waiter *const next = let_go(store);
    pthread_mutex_unlock(&store->lock);
    wake(next, true);
}

void idem_sqlite_pass_turn(idem_sqlite_store *store)
{
    pass_turn(store, 0);
}

/* The transaction */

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

/* Where another may be `to_blame`, UNKNOWN has a handler's key claimed again. */
static void tell(waiter *caller, idem_verdict verdict, bool to_blame, const idem_error *cause)
{
    caller->verdict = to_blame && !caller->batch ? IDEM_VERDICT_UNKNOWN : verdict;
    if (verdict != IDEM_VERDICT_GRANTED)
        *caller->error = *cause;
}

/* Pass the writer on, and wake `first` and those that follow it in their group. */
static void dismiss(idem_sqlite_store *store, waiter *first)
{
    waiter *chains[WAKE_CHAINS] = { 0 };
    size_t count = 0;
    for (waiter *each = first; each; each = TAILQ_NEXT(each, link), count++) {
        each->to_wake = chains[count % WAKE_CHAINS];
        chains[count % WAKE_CHAINS] = each;
    }
    pass_turn(store, count);
    for (size_t i = 0; i < WAKE_CHAINS; i++)
        wake(chains[i], false);
}

/* A blob that a handler has left open keeps the connection from seeing any other's commits. */
static bool is_still_reading(sqlite3 *db)
{
    sqlite3_stmt *statement = sqlite3_next_stmt(db, NULL);
    while (statement && !sqlite3_stmt_busy(statement))
        statement = sqlite3_next_stmt(db, statement);
    return statement != NULL;
}

/* End the transaction, and give `self` and all who shared it their verdict. */
static void commit(idem_sqlite_store *store, waiter *self)
{
    idem_sqlite_connection *const writer = store->writer;
    const bool open = is_open(writer);
    waiter_list group = TAILQ_HEAD_INITIALIZER(group);
    gather(store, &group,
           open && !writer->dirty ? IDEM_SQL_BATCH_MAX - (self->batch ? self->batch->count : 0)
                                  : 0);
    int code = apply_batch(writer, self->batch);
    for (waiter *each = TAILQ_FIRST(&group); each && code == SQLITE_OK;
         each = TAILQ_NEXT(each, link))
        code = apply_batch(writer, each->batch);

    idem_verdict verdict = IDEM_VERDICT_NOT_APPLIED;
    if (!open)
        idem_error_set(&writer->error, IDEM_ERR_STORE,
                       "another handler ended the transaction that this one shared");
    else if (code == SQLITE_OK)
        verdict = idem_sqlite_commit(writer);
    const bool to_blame = !open || code != SQLITE_OK;
    tell(self, verdict, to_blame, &writer->error);
    for (waiter *each = TAILQ_FIRST(&group); each; each = TAILQ_NEXT(each, link))
        tell(each, verdict, to_blame, &writer->error);

    idem_sqlite_roll_back(writer);
    idem_sqlite_unlock_nested_keys(writer);
    if (writer->dirty || is_still_reading(writer->db))
        idem_sqlite_close(writer);
    writer->shared = false;
    dismiss(store, TAILQ_FIRST(&group));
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

idem_verdict idem_sqlite_end_turn(idem_sqlite_store *store, bool broken, int64_t deadline_ms,
                                  idem_error *error)
{
    idem_sqlite_turns *const turns = store->turns;
    waiter self = { .error = error }, *next = NULL;
    pthread_mutex_lock(&store->lock);
    idem_sqlite_history_add(turns->running, idem_now_ms() - turns->started_ms, broken);
    const bool shares =
        turns->leaving > 0 ? takes_more_handlers(store) : find_sharer(store) != NULL;
    if (shares) {
        store->writer->shared = true;
        enlist(&turns->finished, &self);
        next = let_go(store);
    }
    pthread_mutex_unlock(&store->lock);
    wake(next, true);
    if (shares && !sleep_until(store, &self, deadline_ms)) {
        idem_error_set(error, IDEM_ERR_STORE,
                       "timed out while another handler kept their shared transaction open");
        return IDEM_VERDICT_UNKNOWN;
    }
    if (!shares || self.has_turn)
        commit(store, &self);
    return self.verdict;
}
