/* What the SQL stores share: the table's shape, its URL parameters and the order of a batch. */
#pragma once

#include "store/open.h"

/* No format, state or attempt is 0, so a number out of range makes a corrupt record. */
static inline uint32_t idem_sql_narrow(int64_t number)
{
    return number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* False if the column has another size. */
bool idem_sql_digest(idem_digest *digest, idem_bytes bytes);

enum { IDEM_SQL_NAME_MAX = 63 };

typedef struct idem_sql_settings {
    char table[2 * IDEM_SQL_NAME_MAX + 2]; /* with room for a schema's name */
    bool relaxed;                          /* commits do not wait for the disk */
    bool accepts_risks;
    bool inspect;
    uint64_t timeout_ms;
} idem_sql_settings;

#define IDEM_SQL_RELAXED_RISK \
    "the last records are lost if the database's machine crashes; remove durability=relaxed from " \
    "the URL"

/* Read `table` and `durability` from `query`, which may be NULL. */
idem_status idem_sql_settings_read(idem_sql_settings *settings, char *query,
                                   const idem_store_settings *given, idem_error *error);

/* A table's version is the default of `format`, which outlives its rows. NULL: no such table. */
idem_status idem_sql_check_version(const char *table, const char *version, idem_error *error);

/* Refuse a store in whose settings `check` finds a risk, unless its URL accepts that. */
idem_status idem_sql_refuse_risks(idem_connection *connection, const idem_sql_settings *settings,
                                  idem_error *error);

/* The number by which every process locks this record, from 1 to 2^62. */
int64_t idem_sql_lock_number(const char *table, const idem_digest *id);

/*
 * Correct the answer to a transaction's claim that has written nothing. Its own pending record is
 * what a handler committed by itself, so it must not be granted again.
 */
void idem_sql_deny_resent(idem_op *claim);

/* A page of a listing ends once its details come to this much. */
enum { IDEM_SQL_PAGE_BYTES = 16 << 20 };

/* Operations in one transaction. On PostgreSQL each takes a slot in the server's lock table. */
enum { IDEM_SQL_BATCH_MAX = 256 };

/* By id, and in their own order on one id. Batches that lock rows in order cannot deadlock. */
typedef struct idem_sql_batch {
    idem_op *ops[IDEM_SQL_BATCH_MAX];
    size_t count;
} idem_sql_batch;

/* Fill `batch` from the start of `ops`, and say how many it took. */
size_t idem_sql_take_batch(idem_sql_batch *batch, idem_op *const *ops, size_t count);
