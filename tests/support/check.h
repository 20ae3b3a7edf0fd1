/* The assertions of the Criterion suites. Criterion's own expand to so much that they triple the
 * time to build and lint. */
#pragma once

#include "support/fixture.h"

#include <criterion/criterion.h>

/* Each test is a process, and has its own. A failed assertion prints both messages. */
extern idem_bus *bus;
extern idem_reply reply;
extern idem_error error;

#define CHECK(condition) test_check(__FILE__, __LINE__, condition, #condition)
#define EXPECT_STATUS(wanted, ...) test_check_status(__FILE__, __LINE__, wanted, __VA_ARGS__)
#define CONTAINS(text, part) test_check_part(__FILE__, __LINE__, text, part, true)
#define LACKS(text, part) test_check_part(__FILE__, __LINE__, text, part, false)
#define SAYS(part) CONTAINS(reply.error.message, part)

#define NOTICES(kind) idem_bus_count(bus, IDEM_NOTICE_##kind)

/* Replace `bus` with a test_bus_open(). */
void reopen_bus(const char *url, idem_bus_options options);

void test_check(const char *file, int line, bool holds, const char *what);
void test_check_status(const char *file, int line, idem_status wanted, idem_status status);
void test_check_part(const char *file, int line, const char *text, const char *part, bool wanted);
