/* A bus, a reply and a result for each test, and short ways to dispatch with them. */
#pragma once

#include "handlers.h"
#include "support/check.h"

#include <idem/records.h>

#include <pthread.h>
#include <string.h>

extern receipt result;

void set_up(void);
void tear_down(void);

/* Have the bus claim far ahead for a command, as if its handler had always been quick. */
void seem_quick(const char *command);

#define BUS_SUITE(name) TestSuite(name, .init = set_up, .fini = tear_down)

#define CHARGE(...) charge_dispatch(bus, &(charge){ __VA_ARGS__ }, &result, &reply)
#define REFUND(...) refund_dispatch(bus, &(refund){ __VA_ARGS__ }, &result, &reply)

/* Charges with the keys "0", "1" and so on, each with its number as its amount. */
enum { CROWD_MAX = 1000 };
extern struct crowd {
    charge cmds[CROWD_MAX];
    receipt results[CROWD_MAX];
    idem_reply replies[CROWD_MAX];
    int size, unanswered;
} crowd;

typedef enum way { IN_A_BATCH, IN_A_LOOP, WAYS_TOGETHER } way;

void crowd_gather(int size, behaviour *then);
void crowd_submit(idem_loop *loop);
void crowd_dispatch(way how);
int crowd_count(idem_status status);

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
