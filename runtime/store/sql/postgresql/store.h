/* The parts of the postgresql: store. */
#pragma once

#include "base/arena.h"
#include "store/sql/table.h"

#include <libpq-fe.h>
#include <pthread.h>
#include <sys/queue.h>

/* Prepared statements; schema.c has their text. */
typedef enum idem_pg_statement {
    /* The common steps. Each has a twin that takes arrays, which is far quicker for a batch. */
    IDEM_PG_LOOK,
    IDEM_PG_CLAIM,
    IDEM_PG_COMPLETE,
    IDEM_PG_COMMON_STEPS,
    IDEM_PG_LOOK_MANY = IDEM_PG_COMMON_STEPS,
    IDEM_PG_CLAIM_MANY,
    IDEM_PG_COMPLETE_MANY,

    IDEM_PG_CLAIM_OR_LOOK, /* stands in for IDEM_PG_CLAIM */
    IDEM_PG_LOCK,
    IDEM_PG_INSERT,
    IDEM_PG_REPLACE,
    IDEM_PG_DELETE,
    IDEM_PG_FINISH,
    IDEM_PG_PURGE,
    IDEM_PG_PAGE,

    /* What surrounds a handler. These take no arguments. */
    IDEM_PG_BEGIN,
    IDEM_PG_BEFORE_HANDLER,
    IDEM_PG_RESET_USER,
    IDEM_PG_COMMIT,
    IDEM_PG_RESET_SETTINGS,
    IDEM_PG_PREFER_INDEX,
    IDEM_PG_STATEMENTS
} idem_pg_statement;

/* Each statement takes the first few of these. */
typedef struct idem_pg_arguments {
    idem_bytes id;     /* $1 */
    int64_t number;    /* $2: the key's lock, or a limit */
    idem_sql_row row;  /* $3 to $12 */
    int64_t exclusive; /* $13 */
    int64_t seen[3];   /* $14 to $16: the state, owner and expiry of the row to be changed */
} idem_pg_arguments;

typedef struct idem_pg_store {
    idem_store base;
    idem_sql_settings settings;
    idem_arena memory;
    const char **keywords, **values; /* for libpq */
    bool several_hosts;
    const char *table; /* with its schema, quoted */
    const char *sql[IDEM_PG_STATEMENTS];

    pthread_mutex_t lock; /* guards the list, and changes to each connection's `session` */
    LIST_HEAD(, idem_pg_connection) connections;
} idem_pg_store;

/* Whose settings a session has. */
typedef enum idem_pg_mode { IDEM_PG_UNSET, IDEM_PG_FOR_RECORDS, IDEM_PG_FOR_HANDLERS } idem_pg_mode;

typedef enum idem_pg_outcome {
    IDEM_PG_ANSWERED,
    IDEM_PG_REFUSED, /* a statement failed, and those after it were skipped */
    IDEM_PG_LOST,    /* the session is over, and what it did is unknown */
} idem_pg_outcome;

/* The operations on one id, and how far the first of them has come. */
typedef struct idem_pg_task {
    idem_op *const *ops;
    size_t count;
    idem_pg_statement next;
    idem_record record; /* to be written */
    int64_t seen[3];
    size_t result; /* of `next`, once it is queued */
    int position;  /* where in that result its row is likely to be */
    bool is_queued;
    bool has_looked; /* for the first operation */
    bool in_doubt;   /* one of its writes got no answer */
} idem_pg_task;

enum { IDEM_PG_RESULTS_MAX = 2 * IDEM_SQL_BATCH_MAX + 16 };

typedef struct idem_pg_connection {
    idem_connection base;
    idem_pg_store *store;
    LIST_ENTRY(idem_pg_connection) link;

    PGconn *session; /* NULL until it is used */
    idem_pg_mode mode;
    bool severed;   /* the session is over, but a handler still points to it */
    bool spoilt;    /* a handler has made it unfit for another */
    unsigned depth; /* how many handlers are running in its transaction */
    int backend;    /* the server process that has their transaction */

    /* The current exchange. */
    int64_t deadline_ms;
    bool may_redial;
    bool unsent; /* a statement could not be queued */
    size_t queued, received;
    PGresult *results[IDEM_PG_RESULTS_MAX];
    char sqlstate[6];
    idem_error error;

    unsigned replays;     /* how many claims in a row have found a record */
    unsigned wary_claims; /* how many more are to expect one */
    idem_pg_task tasks[IDEM_SQL_BATCH_MAX];
    idem_pg_arguments arguments[IDEM_SQL_BATCH_MAX];
} idem_pg_connection;

extern const idem_store_methods idem_pg_methods;

/* url.c */

idem_status idem_pg_read_url(idem_pg_store *store, const char *url,
                             const idem_store_settings *settings, idem_error *error);

/* connection.c. A failure leaves its message in the connection's `error`. */

/* Start one of the store's methods. */
void idem_pg_allow(idem_pg_connection *connection, uint64_t timeout_ms);

/*
 * An exchange is one round trip, and one transaction unless its statements say otherwise. Start
 * it, queue statements, each of which gives the index of its result, and make it. Outside a
 * handler, starting dials if need be, and gives the session the settings of `mode`.
 */
bool idem_pg_start(idem_pg_connection *connection, idem_pg_mode mode);
bool idem_pg_resume(idem_pg_connection *connection); /* start on the session as it is */
idem_pg_outcome idem_pg_exchange(idem_pg_connection *connection);

/* Whether a failed exchange is worth making again. */
bool idem_pg_should_retry(idem_pg_connection *connection, idem_pg_outcome outcome);

/* Wait for the next result, which is NULL at the end of a statement. False if it never came. */
bool idem_pg_next_result(idem_pg_connection *connection, PGresult **result);
bool idem_pg_wait(idem_pg_connection *connection);

void idem_pg_clear_results(idem_pg_connection *connection);
void idem_pg_silence(idem_pg_connection *connection);

/* End the session, and with it any transaction. */
void idem_pg_hang_up(idem_pg_connection *connection);

/* In a forked child, let go of the socket without disturbing the parent's use of it. */
void idem_pg_disown(idem_pg_connection *connection);

/* statements.c */

bool idem_pg_prepare(idem_pg_connection *connection);

/* Only a statement that takes arrays is given more than one set of arguments. */
size_t idem_pg_queue(idem_pg_connection *connection, idem_pg_statement statement,
                     const idem_pg_arguments *arguments, size_t count);
size_t idem_pg_queue_fixed(idem_pg_connection *connection, idem_pg_statement statement);
size_t idem_pg_queue_text(idem_pg_connection *connection, const char *sql, const char *argument);
void idem_pg_queue_settings(idem_pg_connection *connection, idem_pg_mode mode);

/* The parts of a result's row, in their order. */
idem_bytes idem_pg_read_id(const PGresult *result, int index);
int64_t idem_pg_read_time_ms(const PGresult *result, int index);
idem_sql_row idem_pg_read_row(const PGresult *result, int index);

/* Whether it is a record that was read. One that was written has only its id and the time. */
bool idem_pg_was_read(const PGresult *result, int index);

/* schema.c */

int idem_pg_argument_count(idem_pg_statement statement);

/* Find or create the table, and write the statements for it. */
idem_status idem_pg_set_up(idem_pg_connection *connection, idem_error *error);

/* records.c */

/* Choose the first step of the first operation. */
void idem_pg_task_start(const idem_pg_connection *connection, idem_pg_task *task);

/* Queue the next step of one task. */
void idem_pg_task_queue(idem_pg_connection *connection, idem_pg_task *task, bool exclusive);

/* Act on the result. True if it was that of a write which took effect. */
bool idem_pg_task_advance(idem_pg_connection *connection, idem_pg_task *task);

void idem_pg_execute(idem_connection *base, idem_op *const *ops, size_t count, uint64_t timeout_ms);

/* upkeep.c */

idem_status idem_pg_purge(idem_connection *base, size_t limit, size_t *removed, idem_error *error);
idem_status idem_pg_list(idem_connection *base, idem_record_visitor *visit, void *context,
                         idem_error *error);

/* Run `sql` within the store's timeout. The result, in text, is the connection's; NULL on failure.
 */
const PGresult *idem_pg_query(idem_pg_connection *connection, const char *sql, const char *argument,
                              idem_error *error);

/* transaction.c */

void idem_pg_begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms);
void idem_pg_end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms);
