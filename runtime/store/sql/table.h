/* What the SQL stores share: the table's shape, its URL parameters and the order of a batch. */
#pragma once

#include "store/open.h"

#include <string.h>

/* A table states its version as the default of `format`, which outlives its rows. */
#define IDEM_SQL_VERSION "1"

/* A row, after its id. Statements take and give the columns in this order. */
#define IDEM_SQL_HEAD_COLUMNS \
    "format, state, attempt, owner, expires_at_ms, claimed_at_ms, lease_until_ms, fingerprint, " \
    "name"
#define IDEM_SQL_COLUMNS IDEM_SQL_HEAD_COLUMNS ", outcome"

enum { IDEM_SQL_NUMBERS = 7, IDEM_SQL_STRINGS = 3 };

typedef struct idem_sql_row {
    int64_t numbers[IDEM_SQL_NUMBERS];
    idem_bytes strings[IDEM_SQL_STRINGS]; /* the name ends with a NUL, past its size */
} idem_sql_row;

/* Each points into its argument. A row that idem cannot have written gives a corrupt record. */
idem_sql_row idem_sql_row_of(const idem_record *record);
idem_record idem_sql_record_of(const idem_sql_row *row);

/* Give a listing's visitor this row, if it is unfinished and unexpired. False: stop listing. */
bool idem_sql_visit(idem_record_visitor *visit, void *context, idem_bytes id,
                    const idem_sql_row *row, int64_t now_ms);

enum { IDEM_SQL_NAME_MAX = 63 };

typedef struct idem_sql_settings {
    char table[2 * IDEM_SQL_NAME_MAX + 2]; /* with room for a schema's name */
    bool relaxed;                          /* commits do not wait for the disk */
    bool inspect;
    uint64_t timeout_ms;
} idem_sql_settings;

#define IDEM_SQL_RELAXED_RISK \
    "the last records are lost if the database's machine crashes; remove durability=relaxed from " \
    "the URL"

/* Read `table` and `durability` from `query`, which may be NULL. */
idem_status idem_sql_settings_read(idem_sql_settings *settings, char *query,
                                   const idem_store_settings *given, idem_error *error);

/* Judge a table by its version, which is NULL if there is no such table. */
idem_status idem_sql_check_version(const char *table, const char *version, idem_error *error);

/* The number by which every process locks this record, from 1 to 2^62. */
int64_t idem_sql_lock_number(const char *table, const idem_digest *id);

/* Answer an operation that would write a key which an open transaction holds. */
void idem_sql_answer_locked(idem_op *op);

/*
 * Correct the answer to a transaction's claim that has written nothing. Its own pending record is
 * what a handler committed by itself, so it must not be granted again.
 */
void idem_sql_deny_resent(idem_op *claim);

/*
 * Copy `ops` to `sorted` by id, keeping the order of those on one id. Batches that all lock
 * their rows in this order cannot deadlock.
 */
void idem_sql_sort(idem_op **sorted, idem_op *const *ops, size_t count);

static inline bool idem_sql_same_id(const idem_op *a, const idem_op *b)
{
    return memcmp(&a->id, &b->id, sizeof a->id) == 0;
}

/* Operations in one transaction. On PostgreSQL each takes a slot in the server's lock table. */
enum { IDEM_SQL_BATCH_MAX = 256 };

/* Rows that a listing reads at a time. */
#define IDEM_SQL_PAGE "1000"
