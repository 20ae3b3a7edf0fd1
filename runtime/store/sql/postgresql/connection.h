/* Sessions, and pipelines that end by a deadline. A failure leaves its message in `error`. */
#pragma once

#include "base/buffer.h"
#include "store/sql/postgresql/config.h"

#include <idem/postgresql.h>

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef struct idem_pg_store {
    idem_store base;
    idem_arena memory;
    idem_pg_config config;
    idem_postgresql_pool pool;              /* zeroed, unless sessions are borrowed */
    const char *table, *outbox;             /* with their schema, quoted */
    atomic_bool has_outbox;                 /* it is known to be there, and usable */
    const struct idem_pg_query *statements; /* direct ones, then shared; NULL at first */
    atomic_bool indexed;                    /* the table is known to have its index of details */
    idem_connection *_Atomic builder;       /* on which that was last asked for */

    /* What the server last said of itself. */
    atomic_bool direct;
    atomic_bool strict;      /* a transaction is not READ COMMITTED, READ WRITE unless it asks */
    atomic_bool synchronous; /* commits wait for a standby */
    atomic_bool watches;     /* it can notice in a query that its client has gone */
    atomic_size_t primary, first_to_try; /* among the hosts */

    /* A pipeline without an answer may leave a commit that shows before the standby has it. */
    _Atomic uint64_t losses;
    _Atomic uint64_t confirmed_after; /* so many of them came before a commit that it has */
    _Atomic uint64_t examined_after;  /* and so many before the pool's server was last asked */
    _Atomic int64_t examined_ms;

    pthread_mutex_t lock; /* guards the list, and changes to each connection's `session` */
    LIST_HEAD(, idem_pg_connection) connections;
} idem_pg_store;

/* Only a direct session keeps settings or prepared statements from one transaction to the next. */
typedef enum idem_pg_source {
    IDEM_PG_DIRECT,
    IDEM_PG_POOLED,   /* idem's own, through a pooler */
    IDEM_PG_BORROWED, /* from the application's pool, for one method or transaction */
    IDEM_PG_JOINED,   /* the application's, whose transaction is the outermost level */
} idem_pg_source;

/* Whose settings a direct session has. */
typedef enum idem_pg_mode { IDEM_PG_UNSET, IDEM_PG_FOR_RECORDS, IDEM_PG_FOR_HANDLERS } idem_pg_mode;

/* The events of the open transaction, which postgresql/emit.c sends with its end. */
typedef struct idem_pg_emitted {
    idem_arena memory;
    idem_buffer arguments, levels; /* an idem_pg_arguments and a depth for each */
    size_t bytes;
    size_t unmarked; /* so many came before any savepoint of a handler's */
    bool saw_savepoint, saw_rollback, saw_reset;
    struct idem_pg_connection *outer; /* that was watching the session before */
} idem_pg_emitted;

/* Where postgresql/outbox.c starts to look for ready rows. */
typedef struct idem_pg_floor {
    int64_t position;  /* no ready row is at or below it, or ever will be */
    int64_t highest;   /* that has been read */
    int64_t candidate; /* no row will come at or below it once `writers` have ended; or 0 */
    idem_buffer writers;
    int64_t file, started_at; /* of the table and the server that it holds for */
    uint64_t losses;
} idem_pg_floor;

typedef struct idem_pg_connection {
    idem_connection base;
    idem_pg_store *store;
    LIST_ENTRY(idem_pg_connection) link;

    PGconn *session; /* NULL until it is used */
    idem_pg_source source;
    bool pooled; /* as its server has said */
    size_t host;
    int64_t checked_ms;    /* when its server was last asked about itself */
    char *pooled_settings; /* SQL that gives back what RESET ALL takes; NULL: it must not be sent */
    bool was_nonblocking;
    idem_pg_mode mode;
    uint64_t prepared; /* a bit for each statement */
    bool disconnected; /* the session is over, but a handler still points to it */
    bool dirty;        /* a handler has made it unfit for another */
    unsigned depth;    /* how many handlers are running in its transaction; 1 in a relay's turn */
    int backend;       /* the server process that has their transaction */
    char user[IDEM_SQL_NAME_MAX + 1], role[IDEM_SQL_NAME_MAX + 1]; /* as that began */
    bool unconfirmed;            /* an answer rests on a commit that the standby may lack */
    unsigned replays;            /* how many claims in a row have found a record */
    struct idem_pg_batch *batch; /* room for `execute`, from its first call */
    idem_pg_emitted emitted;
    idem_pg_floor floor;

    int64_t deadline_ms;
    int dials_left;
    bool unreplicated;      /* a commit was made to stop waiting for the standby */
    bool in_block, planned; /* what has been queued for a shared session's transaction */
    bool preparing, syncing;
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

/* Start and end one of the store's methods. Results outlast the end. */
idem_pg_connection *idem_pg_enter(idem_connection *base, uint64_t timeout_ms);
void idem_pg_leave(idem_pg_connection *connection);

/* Keep a message of libpq's or the server's, on one line. Returns false. */
bool idem_pg_fail(idem_pg_connection *connection, const char *message);

/* Replace the session, which is closed or given back as unfit. */
void idem_pg_set_session(idem_pg_connection *connection, PGconn *session, idem_pg_source source);
void idem_pg_take_notices(idem_pg_connection *connection);

/* End the session, and with it any transaction. A joined one is only not used again. */
void idem_pg_close(idem_pg_connection *connection);

bool idem_pg_poll(idem_pg_connection *connection, short events, int64_t deadline_ms);

/* In the text format, or the binary one. */
static inline bool idem_pg_is_true(const PGresult *result, int column)
{
    return PQntuples(result) > 0 &&
           *PQgetvalue(result, 0, column) == (PQfformat(result, column) ? 1 : 't');
}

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
