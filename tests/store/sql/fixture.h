/* A fresh database for each test, with a table `effects (n)` for handlers to write. */
#pragma once

#include "database.h"
#include "script.idem.h"
#include "support/check.h"

#include <stdatomic.h>

#define INSERT "INSERT INTO effects VALUES (1);"

enum { LONG_TIMEOUT_MS = 60000 };

extern const char *url;
extern atomic_int runs; /* of handlers, in this process */

void set_up(void);
void tear_down(void);

/* Open `bus`, closing the one before. */
void open_bus(const char *store_url, uint64_t timeout_ms);

/* The message with which a store URL is refused. */
const char *refusal(const char *store_url, bool inspect, idem_status status);

/* As test_store_open(), which must succeed. */
idem_connection *open_store(const char *store_url, bool inspect);

/* An operation on the record numbered `key`, whose answer lasts until the test ends. */
idem_op op_on(idem_op_kind kind, unsigned char key);

/* Its verdict through `execute`, `begin` and `end`. */
idem_verdict execute(idem_connection *connection, idem_op_kind kind, unsigned char key);
idem_verdict begin(idem_connection *connection, unsigned char key);
idem_verdict end(idem_connection *connection, idem_op_kind kind, unsigned char key);

/* Leave a record that can be recovered, and count those that there are. */
void abandon_recoverable(idem_connection *connection, unsigned char key);
int count_recoverable(idem_connection *connection);

/* The risks that `check` reports, as "setting=value " each. */
const char *risks_of(const char *store_url);

idem_status run(const char *key, const char *sql, script_ending *then);
idem_status run_plain(const char *key, script_ending *then);
long long effects(void);

script_ending reject, fail, abandon;

/* A child with a bus of its own, which is inside a handler that has run `sql` until it is killed.
 */
pid_t start_stuck_child(const char *key, const char *sql);

/* Dispatch until the key is no longer in progress. */
idem_status run_when_free(const char *key, const char *sql);
