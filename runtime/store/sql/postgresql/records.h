/*
 * Reading and writing records, with no lock held across a round trip.
 *
 * An operation reads its row, is decided, and writes only if the row is still as it was seen; if
 * not, it starts again. A first claim and an owner's completion need no read. Each round trip
 * takes the ids of a batch one step further.
 */
#pragma once

#include "store/sql/postgresql/statements.h"

/* The operations on one id, and how far the first of them has come. */
typedef struct idem_pg_request {
    idem_op *const *ops;
    size_t count;
    idem_pg_statement next;
    idem_pg_arguments arguments;
    size_t result; /* of `next`, once it is queued */
    int position;  /* where in that result its row is likely to be */
    bool is_queued;
    bool has_read; /* for the first operation */
    bool in_doubt; /* one of its writes got no answer */
} idem_pg_request;

/* Choose the first step of the first operation. */
void idem_pg_request_start(const idem_pg_connection *connection, idem_pg_request *request);

/* On a server that must grant no claim, have a claim only read. False if that has finished it. */
bool idem_pg_request_admit(idem_pg_connection *connection, idem_pg_request *request);
void idem_pg_request_queue(idem_pg_connection *connection, idem_pg_request *request);

/* Act on the step's result. True if it was that of a write which took effect. */
bool idem_pg_request_advance(idem_pg_connection *connection, idem_pg_request *request);

/* If an answer rests on a commit that the standby may lack, wait until it has that. */
bool idem_pg_confirm(idem_pg_connection *connection);

void idem_pg_execute(idem_connection *base, idem_op *const *ops, size_t count, uint64_t timeout_ms);
idem_status idem_pg_purge(idem_connection *base, size_t limit, size_t *removed, idem_error *error);
