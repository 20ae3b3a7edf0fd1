#include "table_store.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BUCKETS = 256 };

typedef struct row {
    struct row *next;
    idem_digest id;
    idem_record record;
    char text[]; /* the record's name, then its outcome */
} row;

typedef struct table_store {
    idem_store base;
    pthread_mutex_t lock;
    row *buckets[BUCKETS];
} table_store;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static row *make_row(const idem_digest *id, const idem_record *record)
{
    const size_t name_size = strlen(record->name) + 1;
    row *const made = malloc(sizeof *made + name_size + record->outcome.size);
    if (!made)
        return NULL;
    made->id = *id;
    made->record = *record;
    made->record.name = memcpy(made->text, record->name, name_size);
    if (record->outcome.size > 0)
        made->record.outcome.data =
            memcpy(made->text + name_size, record->outcome.data, record->outcome.size);
    return made;
}

static void delete_row(row **link)
{
    row *const old = *link;
    *link = old->next;
    free(old);
}

/* Read, decide, write. idem_op_decide() knows the rules, and answers the operation. */
static void apply(table_store *store, idem_op *op)
{
    row **link = &store->buckets[op->id.bytes[0]];
    while (*link && memcmp(&(*link)->id, &op->id, sizeof op->id) != 0)
        link = &(*link)->next;

    idem_record next;
    const idem_change change = idem_op_decide(op, *link ? &(*link)->record : NULL, now_ms(), &next);
    row *const fresh = change == IDEM_CHANGE_WRITE ? make_row(&op->id, &next) : NULL;
    if (change == IDEM_CHANGE_WRITE && !fresh) {
        idem_op_fail(op, IDEM_VERDICT_NOT_APPLIED, "the table is out of memory");
        return;
    }
    if (change != IDEM_CHANGE_NONE && *link)
        delete_row(link);
    if (fresh) {
        fresh->next = *link;
        *link = fresh;
    }
}

static void execute(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms)
{
    (void)timeout_ms;
    table_store *const store = (table_store *)connection->store;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < count; i++)
        apply(store, ops[i]);
    pthread_mutex_unlock(&store->lock);
}

static size_t delete_expired(table_store *store, int64_t time_ms, size_t limit)
{
    size_t removed = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        for (row **link = &store->buckets[i]; *link && removed < limit;) {
            if ((*link)->record.expires_at_ms <= time_ms) {
                delete_row(link);
                removed++;
            } else {
                link = &(*link)->next;
            }
        }
    }
    return removed;
}

/* Optional, but without it an expired record stays until its key comes again. */
static idem_status purge(idem_connection *connection, size_t limit, size_t *removed,
                         idem_error *error)
{
    (void)error;
    table_store *const store = (table_store *)connection->store;
    pthread_mutex_lock(&store->lock);
    *removed = delete_expired(store, now_ms(), limit);
    pthread_mutex_unlock(&store->lock);
    return IDEM_OK;
}

static void close_store(idem_store *base)
{
    table_store *const store = (table_store *)base;
    delete_expired(store, INT64_MAX, SIZE_MAX);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

idem_store *table_store_open(void)
{
    static const idem_store_methods methods = {
        .size = sizeof methods,
        .execute = execute,
        .close = close_store,
        .purge = purge,
    };
    table_store *const store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->base.methods = &methods;
    pthread_mutex_init(&store->lock, NULL);
    return &store->base;
}
