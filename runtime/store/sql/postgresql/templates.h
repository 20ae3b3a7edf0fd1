/* The store's SQL. */
#pragma once

/* Those that end in MANY take a batch as arrays, which is far quicker than a statement for each. */
typedef enum idem_pg_statement {
    IDEM_PG_READ,
    IDEM_PG_READ_MANY,
    IDEM_PG_CLAIM,
    IDEM_PG_BLIND_CLAIM, /* sent in its place where need be */
    IDEM_PG_CLAIM_MANY,
    IDEM_PG_COMPLETE,
    IDEM_PG_COMPLETE_MANY,
    IDEM_PG_LOCK,
    IDEM_PG_REPLACE,
    IDEM_PG_DELETE,
    IDEM_PG_BEFORE_HANDLER,
    IDEM_PG_FINISH,
    IDEM_PG_CONFIRM,
    IDEM_PG_PURGE, /* this and those before IDEM_PG_CHECK_DEFERRED go through many rows */
    IDEM_PG_PAGE,
    IDEM_PG_PAGE_RECOVERABLE,
    IDEM_PG_READ_READY, /* this and the rest are the outbox's, which need not be there */
    IDEM_PG_READ_HELD,
    IDEM_PG_DELETE_MANY,
    IDEM_PG_HOLD_MANY,
    IDEM_PG_COUNT_OUTBOX,
    IDEM_PG_CHECK_DEFERRED, /* this and the rest search no table */
    IDEM_PG_FINISH_AND_EMIT,
    IDEM_PG_EMIT_MANY,
    IDEM_PG_EMIT_JOINED_MANY,
    IDEM_PG_TAKE_TURN,
    IDEM_PG_FIND_WRITERS,
    IDEM_PG_STATEMENTS
} idem_pg_statement;

extern const char *const idem_pg_templates[IDEM_PG_STATEMENTS];

#define IDEM_PG_FULL \
    "(current_setting('synchronous_commit') <> 'off' OR " \
    "set_config('synchronous_commit', 'on', true) IS NOT NULL)"
#define IDEM_PG_RELAXED "(set_config('synchronous_commit', 'off', true) IS NOT NULL)"

/* Only a warning tells of a commit that has stopped waiting for its standby. */
#define IDEM_PG_WARNED "(set_config('client_min_messages', 'warning', true) IS NOT NULL)"
