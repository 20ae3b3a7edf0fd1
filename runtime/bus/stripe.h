/* State that every dispatch writes is split into stripes, so that threads share no cache line. */
#pragma once

#include <stddef.h>

enum { IDEM_STRIPE_COUNT = 16, IDEM_STRIPE_ALIGNMENT = 128 };

/* The calling thread's stripe. Threads take stripes in turn. */
size_t idem_stripe(void);
