/* Sessions, and pipelines that end by a deadline. A failure leaves its message in `error`. */
#pragma once

#include "store/sql/postgresql/config.h"

#include <libpq-fe.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef struct idem_pg_store {
    idem_store base;
    idem_arena memory;
    idem_pg_config config;
    const char *table;                      /* with its schema, quoted */
    const struct idem_pg_query *statements; /* NULL until the table is known */
    atomic_bool indexed;                    /* the table is known to have its index of details */
    idem_connection *_Atomic builder;       /* on which that was last asked for */

    pthread_mutex_t lock; /* guards the list, and changes to each connection's `session` */
    LIST_HEAD(, idem_pg_connection) connections;
} idem_pg_store;

/* Whose settings a session has. */
typedef enum idem_pg_mode { IDEM_PG_UNSET, IDEM_PG_FOR_RECORDS, IDEM_PG_FOR_HANDLERS } idem_pg_mode;

typedef struct idem_pg_connection {
    idem_connection base;
    idem_pg_store *store;
    LIST_ENTRY(idem_pg_connection) link;

    PGconn *session; /* NULL until it is used */
    idem_pg_mode mode;
    bool prepared;
    bool disconnected;           /* the session is over, but a handler still points to it */
    bool dirty;                  /* a handler has made it unfit for another */
    unsigned depth;              /* how many handlers are running in its transaction */
    int backend;                 /* the server process that has their transaction */
    unsigned replays;            /* how many claims in a row have found a record */
    struct idem_pg_batch *batch; /* room for `execute`, from its first call */

    int64_t deadline_ms;
    bool may_redial;
    bool unsent; /* a statement could not be queued */
    size_t queued, received;
    PGresult *results[2 * IDEM_SQL_BATCH_MAX + 16];
    char sqlstate[6];
    idem_error error;
} idem_pg_connection;

typedef enum idem_pg_status {
    IDEM_PG_OK,
    IDEM_PG_FAILED, /* a statement failed, and those after it were skipped */
    IDEM_PG_LOST,   /* the session is over, and what it did is unknown */
} idem_pg_status;

idem_connection *idem_pg_connect(idem_store *base);
void idem_pg_disconnect(idem_connection *base, bool inherited);
void idem_pg_forking(idem_store *base, idem_fork_phase phase);

/* Start one of the store's methods. */
idem_pg_connection *idem_pg_enter(idem_connection *base, uint64_t timeout_ms);

/* Outside a handler, replace a session that is not idle. */
bool idem_pg_dial(idem_pg_connection *connection);

/* End the session, and with it any transaction. */
void idem_pg_close(idem_pg_connection *connection);

/*
 * A pipeline is one round trip, and one transaction unless its statements say otherwise. Start it,
 * queue statements, each of which gives the index of its result, and sync.
 */
bool idem_pg_start_pipeline(idem_pg_connection *connection);
size_t idem_pg_queued(idem_pg_connection *connection, bool sent); /* after libpq's PQsend...() */
size_t idem_pg_queue_text(idem_pg_connection *connection, const char *sql, const char *argument);
idem_pg_status idem_pg_sync(idem_pg_connection *connection);
void idem_pg_clear_results(idem_pg_connection *connection);

/* Whether a failed pipeline is worth sending again. */
bool idem_pg_should_retry(idem_pg_connection *connection, idem_pg_status status);

/* Take the session back from a handler. False if that had left a query, COPY or pipeline open. */
bool idem_pg_reclaim(idem_pg_connection *connection);
