/* The driver for one attempt. It does its I/O on the calling thread. */
#pragma once

#include "bus/attempt.h"

/* Bring it to its end or, if its owner has no `run` method, to the start of its run. */
IDEM_API void idem_attempt_drive(struct idem_attempt *attempt);

/* The same, but stop short of waiting for another caller's key. */
void idem_attempt_proceed(struct idem_attempt *attempt);
