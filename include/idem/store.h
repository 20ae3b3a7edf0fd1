/*
 * The interface between a bus and the place where its records live.
 *
 * A store of your own needs `execute` and `close`. For each operation it locks the
 * record, reads it, asks idem_op_decide() what to do, does that, and unlocks.
 */
#ifndef IDEM_STORE_H
#define IDEM_STORE_H

#include <idem/idem.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Records */

/** The format of the records that this library writes. Any other fails closed. */
#define IDEM_RECORD_FORMAT 1

typedef enum IDEM_ENUM32 idem_record_state {
    IDEM_RECORD_PENDING = 1, /* counts as abandoned once its lease has lapsed */
    IDEM_RECORD_ABANDONED,   /* its owner ended the lease, which cannot be renewed */
    IDEM_RECORD_DONE,
} idem_record_state;

/** Times are on the store's clock, from any origin. */
typedef struct idem_record {
    uint32_t format;
    idem_record_state state;
    uint32_t attempt;
    uint64_t owner; /* the claim's random token */
    idem_digest fingerprint;
    int64_t expires_at_ms;  /* an answer to a claim need not give it */
    int64_t claimed_at_ms;  /* until done; nor this, unless there are details */
    int64_t lease_until_ms; /* until done: when the lease ends, or ended */
    const char *name;       /* until done: whose record it is, for operators; else "" */

    /*
     * Bytes that the store does not read. When done, the outcome. Until then, the record's details,
     * which are empty unless its command has labels or can be recovered.
     */
    idem_bytes outcome;
} idem_record;

/** Whether the record's attempt has no outcome and no live owner at `now_ms`. */
IDEM_API bool idem_record_is_abandoned(const idem_record *record, int64_t now_ms);

/** The start of a record's details, which says who may recover it, and whose step it is. */
#define IDEM_DETAILS_HEAD_SIZE 48

/** Whether it is unfinished, and its details hold its command's payload. */
IDEM_API bool idem_record_is_recoverable(const idem_record *record);

/** Whether it is also abandoned, and has crashed too often or for too long to be taken over. */
IDEM_API bool idem_record_is_parked(const idem_record *record, int64_t now_ms);

/* Operations */

/**
 * Each operation is atomic, may be sent twice, and takes an expired record for none.
 * "Its own" is a record whose `owner` is the operation's. Except where stated, an
 * operation that finds no record answers NO_RECORD, and one that finds another's,
 * NOT_OWNER. An unfinished record keeps its details; one that has none gets `outcome` as them.
 */
typedef enum IDEM_ENUM32 idem_op_kind {
    /*
     * With no record, write a pending one at attempt 1 that lives for lease + TTL: GRANTED.
     * With `take_over`, replace another's abandoned record of the same fingerprint, as the
     * next attempt, unless it is parked and there is no `force`: GRANTED. With `resumes`, write
     * only by taking over this `attempt`. Its own pending record: GRANTED, with no change. Any
     * other: DONE or PENDING (abandoned ones too). The answer always gives the record.
     */
    IDEM_OP_CLAIM,
    /* Make its own record, or none, a done one that lives for the TTL. Done stays as it is. */
    IDEM_OP_COMPLETE,
    /* Delete its own unfinished record at attempt 1; later, abandon it. Done: NOT_OWNER. */
    IDEM_OP_RELEASE,
    /* Make its own pending record, or none, abandoned for the TTL. Done: NOT_OWNER. */
    IDEM_OP_ABANDON,
    /* Give its own pending record, lapsed or not, a new lease + TTL. Other states: NOT_OWNER. */
    IDEM_OP_RENEW,
    /*
     * DONE or PENDING, with the whole record. With `done_only`, a store may leave out a done
     * record's times, and may answer NO_RECORD for one that is not done.
     */
    IDEM_OP_PEEK,
    /*
     * Delete the record of this `owner` and `attempt`, as a peek gave them. An `owner` of 0 matches
     * any record, and so is not safe to send twice. Without `force`, a live claim stays: PENDING.
     * With `spares_done`, so does a done record: DONE.
     */
    IDEM_OP_FORGET,
} idem_op_kind;

typedef enum IDEM_ENUM32 idem_verdict {
    IDEM_VERDICT_UNKNOWN,     /* a fault: it may have been applied, or may yet be */
    IDEM_VERDICT_NOT_APPLIED, /* a fault: it was not, and will not be */
    IDEM_VERDICT_GRANTED,     /* it was applied, now or when it was first sent */
    IDEM_VERDICT_PENDING,
    IDEM_VERDICT_DONE,
    IDEM_VERDICT_LOCKED, /* another holds the key, and its record is not committed or replicated */
    IDEM_VERDICT_NOT_OWNER,
    IDEM_VERDICT_NO_RECORD,
} idem_verdict;

/** A request and its answer. The bus allocates it, and may add fields at the end. */
typedef struct idem_op {
    idem_op_kind kind;
    bool take_over;
    bool force;
    uint32_t attempt; /* to forget or resume; or for an ending that finds no record */
    uint64_t owner;
    idem_digest id;
    idem_digest fingerprint;
    uint64_t lease_ms;
    uint64_t ttl_ms;
    const char *name;
    idem_bytes outcome;

    /* The answer, set through idem_op_answer(), idem_op_decide() or idem_op_fail(). */
    idem_verdict verdict;
    idem_record record;
    int64_t now_ms; /* the store's time when it read `record` */
    idem_arena *memory;
    idem_error *error;

    bool done_only;               /* of a peek */
    bool resumes;                 /* of a claim */
    bool spares_done;             /* of a forget */
    bool uncommitted;             /* of DONE from `begin`: the record may yet be rolled back */
    struct idem_request *request; /* private to the bus */
} idem_op;

/**
 * Answer `op`. `record`, which may be NULL, is copied with its name and outcome. A record
 * of an unknown format, or a lack of memory, turns the answer into a fault.
 */
IDEM_API void idem_op_answer(idem_op *op, idem_verdict verdict, const idem_record *record,
                             int64_t now_ms);

/** Answer `op` with NOT_APPLIED or UNKNOWN and its cause. When in doubt, it is UNKNOWN. */
IDEM_API void idem_op_fail(idem_op *op, idem_verdict verdict, const char *format, ...)
    IDEM_PRINTF(3, 4);

typedef enum IDEM_ENUM32 idem_change {
    IDEM_CHANGE_NONE,
    IDEM_CHANGE_WRITE,
    IDEM_CHANGE_DELETE
} idem_change;

/**
 * Apply the rules above to `found`, the stored record or NULL: answer `op`, and say what
 * the store must do for that answer to be true. If it then cannot, it calls idem_op_fail().
 *
 * Ownership: for a write, `*next` is the new record; it points into `op`, never `found`.
 */
IDEM_API idem_change idem_op_decide(idem_op *op, const idem_record *found, int64_t now_ms,
                                    idem_record *next);

/* The outbox */

typedef enum IDEM_ENUM32 idem_row_change {
    IDEM_ROW_KEEP,
    IDEM_ROW_DELETE,
    IDEM_ROW_HOLD, /* make it a held row, with its `cause` */
} idem_row_change;

/** An emitted event. It is ready until a relay holds it, and never ready again after that. */
typedef struct idem_outbox_row {
    uint32_t name_space; /* a digest; a relay sees only the rows of its own */
    int64_t key;         /* a digest, above 0 */
    int64_t token;       /* random, so it tells this row from a later one in its position */
    idem_bytes message;  /* bytes that the store does not read */

    /* Of a row that has been read. */
    int64_t position; /* above 0, and among one key's rows in the order of their commits */
    int64_t age_ms;
    bool blocked;      /* it is ready, and its key has held rows */
    const char *cause; /* why it is held, or "" */
    idem_row_change change;
} idem_outbox_row;

/** Rows to read, and then to change. The bus allocates it, and may add fields at the end. */
typedef struct idem_outbox_page {
    uint32_t name_space;
    bool held;        /* the held rows, by key and position; else the ready ones by position */
    int64_t from_key; /* of held rows: the least */
    int64_t after_position; /* that key's rows up to here are published, and may be left out */
    size_t limit;
    uint64_t turn_ms; /* see `read_outbox`; 0: only look */
    idem_arena *memory;

    /* The answer, in `memory`. */
    idem_outbox_row *rows;
    size_t count;
    bool more; /* it may have ended before the last row */
    bool busy; /* another connection has the turn, so there are no rows */
} idem_outbox_page;

/* Stores */

typedef struct idem_store_methods idem_store_methods;

struct idem_outbox_backlog;

/** The first member of a store's own struct. */
typedef struct idem_store {
    const idem_store_methods *methods;
} idem_store;

/** The first member of a store's own connection struct. */
typedef struct idem_connection {
    idem_store *store;
} idem_connection;

typedef enum IDEM_ENUM32 idem_fork_phase {
    IDEM_FORK_BEFORE,
    IDEM_FORK_PARENT,
    IDEM_FORK_CHILD
} idem_fork_phase;

/** Given one unfinished record, valid during the call. Returns false to stop the listing. */
typedef bool idem_record_visitor(void *context, const idem_digest *id, const idem_record *record,
                                 int64_t now_ms);

/** One of a store's settings that decides whether it can lose records. */
typedef struct idem_finding {
    const char *setting;
    const char *value;
    const char *risk; /* what can be lost and what to change; NULL if it is safe */
} idem_finding;

typedef void idem_finding_visitor(void *context, const idem_finding *finding);

/**
 * Only `size`, `execute` and `close` are required. Each later group is given whole or not at all.
 *
 * Threads: a connection is used by one thread at a time. Without `connect`, every
 * connection has only its `store` set, and any number are in use at once.
 */
struct idem_store_methods {
    uint64_t size;

    /* Answer every operation within `timeout_ms`. Those on one id apply in their order. */
    void (*execute)(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms);
    /* Free the store. Its connections are already gone. */
    void (*close)(idem_store *store);

    uint64_t immediate; /* 1: `execute` never waits for I/O, so an event loop may call it */

    /*
     * Connections. The bus pools them, and joins waiting callers' operations into one call.
     * `connect` only allocates, and returns NULL if it cannot: a connection dials when it is
     * used, and again after a fault. A forked child passes those that were idle as `inherited`,
     * to be dropped without a word to the server; it never touches the others.
     */
    idem_connection *(*connect)(idem_store *store);
    void (*disconnect)(idem_connection *connection, bool inherited);
    uint64_t max_connections; /* the pool's size, unless the bus's options give one */

    /* Called around fork(), on the forking thread, while others may be in any method. */
    void (*forking)(idem_store *store, idem_fork_phase phase);

    /*
     * Answering later; none of these blocks. `submit` sends what it can at once. `collect` makes
     * progress, then hands back up to `capacity` answered operations; each comes back once, within
     * its `timeout_ms`. It is due when `descriptor` is readable (it never changes; -1 if it cannot
     * be made), after `patience_ms` (-1: no limit), and again if it filled `answered`.
     * `execute` may be called in between, and leaves submitted operations for `collect`.
     */
    void (*submit)(idem_connection *connection, idem_op *const *ops, size_t count,
                   uint64_t timeout_ms);
    size_t (*collect)(idem_connection *connection, idem_op **answered, size_t capacity);
    int (*descriptor)(idem_connection *connection);
    int (*patience_ms)(const idem_connection *connection);

    /*
     * Transactions. `begin` opens one, or a savepoint inside the open one, and answers `claim` in
     * it without waiting for a duplicate. Unless that is GRANTED, it undoes what it opened.
     *
     * `end` closes the innermost level. A COMPLETE commits the outcome, and the handler's writes
     * if `keep_writes`; an ABANDON commits the abandoned record without them; a RELEASE undoes the
     * level. It answers GRANTED; NOT_APPLIED if the level is surely undone instead; UNKNOWN if a
     * commit's answer was lost; or NOT_OWNER, with a message in `op->error`, if the handler ended
     * the transaction and may have left writes. A savepoint may be on another thread than its
     * transaction.
     */
    void (*begin)(idem_connection *connection, idem_op *claim, uint64_t timeout_ms);
    void (*end)(idem_connection *connection, idem_op *op, bool keep_writes, uint64_t timeout_ms);
    uint64_t single_writer; /* 1: an open transaction keeps every other connection from writing */

    /*
     * Delete up to `limit` expired records; an `immediate` store may delete more. The bus calls it
     * about every second, and again soon if it deleted exactly `limit`.
     */
    idem_status (*purge)(idem_connection *connection, size_t limit, size_t *removed,
                         idem_error *error);

    /* Visit each record that is not done, in small steps that leave the server free. */
    idem_status (*list)(idem_connection *connection, idem_record_visitor *visit, void *context,
                        idem_error *error);

    /* Report the settings that decide whether an acknowledged record can be lost. */
    idem_status (*check)(idem_connection *connection, idem_finding_visitor *visit, void *context,
                         idem_error *error);

    /* 1, with `submit`: some records can be out of reach while others are not. */
    uint64_t sharded;

    /*
     * Visit each recoverable record, live or abandoned, at a cost in proportion to the
     * unfinished records and not to the store. Details may be cut to their head. Only a store with
     * this method is given details, and it must keep them.
     */
    idem_status (*list_recoverable)(idem_connection *connection, idem_record_visitor *visit,
                                    void *context, idem_error *error);

    /* A hint, from any thread, that `id` is about to be claimed. It must not wait or lock. */
    void (*prefetch)(idem_store *store, const idem_digest *id);

    /*
     * 1: `execute` uses only the `store` of its connection, and lines up its callers itself. The
     * bus then lets any number in at once, and pools connections only for the other methods.
     */
    uint64_t unpooled;

    /*
     * The outbox, for a store with transactions. Each returns IDEM_ERR_ARGUMENT if it is not there
     * to be used. `emit` adds a row to the innermost level, with whose writes it commits or not.
     *
     * `read_outbox` gives the first rows of one moment, and none whose commit can still be lost.
     * If it gives any with `turn_ms`, the connection has the turn for such pages. That ends with
     * `write_outbox`, with the connection's process, or within a second of `turn_ms` running out.
     * `write_outbox` makes each row's `change`, atomically, whether or not it has the turn.
     */
    idem_status (*emit)(idem_connection *connection, const idem_outbox_row *row, idem_error *error);
    idem_status (*read_outbox)(idem_connection *connection, idem_outbox_page *page,
                               idem_error *error);
    idem_status (*write_outbox)(idem_connection *connection, const idem_outbox_page *page,
                                idem_error *error);
    idem_status (*count_outbox)(idem_connection *connection, uint32_t name_space,
                                struct idem_outbox_backlog *backlog, idem_error *error);

    /*
     * With `submit`: whether every operation that is yet to be collected has been written to the
     * server and has not failed. A consumer then starts its next handler without the answer.
     */
    bool (*has_sent)(const idem_connection *connection);

    /* 1, with `submit`: each call that writes waits for a disk, so fewer and larger ones pay. */
    uint64_t syncs;
};

/** The connection whose transaction an IDEM_TRANSACTIONAL handler is running in, or NULL. */
IDEM_API idem_connection *idem_call_transaction(const idem_call *call);

/**
 * Open the store that `url` names, for idem_bus_open_store(). Each takes its own schemes only, and
 * is in its own library: idem-core, idem-redis, idem-sqlite and idem-postgresql. They fail as
 * idem_bus_open() does. Opening, and the store's upkeep, have the default `timeout_ms`.
 *
 * Ownership: `url` is copied. Give `*store` to a bus, or free it with its `close` method; it is
 * NULL after any failure. `error` may be NULL.
 * Threads: any.
 */
IDEM_API idem_status idem_memory_store_open(idem_store **store, const char *url, idem_error *error);
IDEM_API idem_status idem_redis_store_open(idem_store **store, const char *url, idem_error *error);
IDEM_API idem_status idem_sqlite_store_open(idem_store **store, const char *url, idem_error *error);
IDEM_API idem_status idem_postgresql_store_open(idem_store **store, const char *url,
                                                idem_error *error);

/**
 * Open a bus on one of those stores, or on your own. Otherwise as idem_bus_open().
 *
 * Ownership: the store is the bus's from this call on, and is closed if the call fails.
 */
IDEM_API idem_status idem_bus_open_store(idem_bus **bus, idem_store *store,
                                         const idem_bus_options *options, idem_error *error);

#ifdef __cplusplus
}
#endif

#endif
