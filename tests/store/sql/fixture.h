/* A fresh database for each test, with a table `effects (n)` for handlers to write. */
#pragma once

#include "database.h"
#include "script.idem.h"
#include "store/open.h"
#include "support/process.h"

#include <criterion/criterion.h>
#include <stdatomic.h>

#define INSERT "INSERT INTO effects VALUES (1);"

enum { PATIENT_MS = 60000 };

extern const char *url;
extern idem_bus *bus;    /* closed after the test */
extern idem_reply reply; /* the last run()'s */
extern atomic_int runs;  /* of handlers, in this process */

void set_up(void);
void tear_down(void);

/* Text that lasts for the next few calls. */
const char *text_of(const char *format, ...) IDEM_PRINTF(1, 2);

/* Open `bus`, closing the one before. */
void open_bus(const char *store_url, uint64_t timeout_ms);

/* The message with which a store URL is refused. */
const char *refusal(const char *store_url, bool inspect, idem_status status);

/* A store with one connection, for tests below the bus. Closing it closes both. */
idem_connection *open_store(const char *store_url, bool inspect);
void close_store(idem_connection *connection);

/* An operation on the record numbered `key`, whose answer lasts until the test ends. */
idem_op op_on(idem_op_kind kind, unsigned char key);

/* Its verdict through `execute`, `begin` and `end`. */
idem_verdict execute(idem_connection *connection, idem_op_kind kind, unsigned char key);
idem_verdict begin(idem_connection *connection, unsigned char key);
idem_verdict end(idem_connection *connection, idem_op_kind kind, unsigned char key);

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

#define expect_message(part) \
    cr_expect(strstr(reply.error.message, part), "the message is \"%s\"", reply.error.message)

#define expect_status(call, status) \
    do { \
        const idem_status got = (call); \
        cr_expect_eq(got, status, "got %s: %s", idem_status_name(got), reply.error.message); \
    } while (0)

#define expect_part(text, part) \
    do { \
        const char *whole = (text); \
        cr_expect(strstr(whole, part), "\"%s\" lacks \"%s\"", whole, part); \
    } while (0)
