/* The driver that does not block. These are for the loop's own thread. */
#pragma once

#include "bus/attempt.h"

IDEM_API idem_bus *idem_loop_bus(const idem_loop *loop);

/* Whether it has `max_in_flight` attempts. */
IDEM_API bool idem_loop_is_full(const idem_loop *loop);

/* Bring a detached attempt to its end, and then call `ended` from idem_loop_process(). */
IDEM_API void idem_loop_add(idem_loop *loop, struct idem_attempt *attempt,
                            void (*ended)(idem_owner *owner));
