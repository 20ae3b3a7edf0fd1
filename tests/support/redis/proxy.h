/*
 * A loopback TCP proxy that loses, delays and cuts traffic, for any protocol. It is a child
 * process, and its controls work from any thread or forked child of the test.
 */
#pragma once

#include "support/process.h"

#include <stdatomic.h>

typedef struct test_proxy {
    int port; /* clients connect here */

    /* Controls. A piece is whatever one read() returns. */
    atomic_int target_port;  /* where new connections go */
    atomic_int delay_ms;     /* each piece waits this long, even if its sender has gone */
    atomic_int cut_requests; /* this many coming requests are lost, each with its connection */
    atomic_int cut_answers;  /* this many coming answers are lost, each with its connection */
    atomic_int mute_answers; /* this many connections lose their next and all later answers */
    atomic_bool refuse;      /* new connections are closed at once */

    /* Counts. */
    atomic_int connections; /* accepted so far */
    atomic_int round_trips; /* answers that followed a request */

    /* Private. */
    atomic_int cuts_asked, cuts_made;
    pid_t pid;
} test_proxy;

test_proxy *test_proxy_start(int target_port);
void test_proxy_stop(test_proxy *proxy);

/* Close every open connection, and wait until that is done. */
void test_proxy_cut(test_proxy *proxy);
