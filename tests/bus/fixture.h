/* A bus, a reply and a result for each test, and short ways to dispatch with them. */
#pragma once

#include "handlers.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>

extern idem_bus *bus;
extern idem_reply reply;
extern receipt result;

void set_up(void);
void tear_down(void);

/* Have the bus claim far ahead for a command, as if its handler had always been quick. */
void seem_quick(const char *command);

void reopen(idem_bus_options options);

#define BUS_SUITE(name) TestSuite(name, .init = set_up, .fini = tear_down)

#define CHARGE(...) charge_dispatch(bus, &(charge){ __VA_ARGS__ }, &result, &reply)
#define REFUND(...) refund_dispatch(bus, &(refund){ __VA_ARGS__ }, &result, &reply)

/* Criterion's own assertions expand to so much that they triple the build and lint time. */
void check(bool holds, const char *file, int line, const char *what);
void check_status(idem_status status, idem_status wanted, const char *file, int line);
#define CHECK(condition) check(condition, __FILE__, __LINE__, #condition)
#define EXPECT(wanted, ...) check_status(__VA_ARGS__, wanted, __FILE__, __LINE__)
#define SAYS(text) CHECK(strstr(reply.error.message, text) != NULL)
#define COUNT(kind) idem_bus_count(bus, IDEM_NOTICE_##kind)

/* A charge on a thread of its own. */
typedef struct background {
    pthread_t thread;
    idem_bus *bus;
    charge cmd;
    receipt result;
    idem_reply reply;
} background;

void start(background *caller, idem_bus *on, charge cmd);
idem_status finish(background *caller);

/* The same, once its handler has reached hold(). */
void start_and_hold(background *caller, charge cmd);
