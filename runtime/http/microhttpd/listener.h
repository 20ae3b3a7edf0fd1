/*
 * At its limit, libmicrohttpd stops accepting, and leaves clients waiting in the kernel's queue.
 * So it only binds the socket, and we accept: each connection is either served or closed.
 */
#pragma once

#include "http/microhttpd/worker.h"

/* Take some connections from the server's listener. */
void idem_microhttpd_accept(idem_microhttpd_worker *worker);
