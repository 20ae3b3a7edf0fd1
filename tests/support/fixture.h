/* Buses, stores, text and files for tests. None of it needs Criterion, and a failure aborts. */
#pragma once

#include "store/open.h"
#include "support/process.h"

#include <string.h>

/* The store that with-store started, or memory:. */
const char *test_store_url(void);

/* Unless they name one, give the options a namespace that only this test and its children use. */
idem_bus_options test_bus_options(idem_bus_options options);

/* A bus with test_bus_options(). A NULL `url` is test_store_url(). */
idem_bus *test_bus_open(const char *url, idem_bus_options options);

/* A store with one connection, for tests below the bus. It is NULL after a failure. */
idem_status test_store_open(idem_connection **connection, const char *url,
                            idem_store_settings settings, idem_error *error);

/* Close the connection, which may be NULL, and its store. */
void test_store_close(idem_connection *connection);

idem_verdict test_execute(idem_connection *connection, idem_op *op, uint64_t timeout_ms);

/* These three give text that lasts as long as the process. */
char *text_of(const char *format, ...) IDEM_PRINTF(1, 2);
char *test_read_file(const char *path);

/* Run a program to its end, and return what it printed on both streams. */
char *test_run(const char *const argv[], int *exit_code);

void test_write_file(const char *path, const char *text);

#define BYTES(literal) ((idem_bytes){ (const unsigned char *)(literal), sizeof(literal) - 1 })
