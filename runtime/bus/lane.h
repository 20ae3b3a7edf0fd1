/* State that every dispatch writes is split into lanes, so that threads share no cache line. */
#pragma once

#include <stddef.h>

enum { IDEM_LANE_COUNT = 16, IDEM_LANE_ALIGNMENT = 128 };

/* The calling thread's lane. Threads take lanes in turn. */
size_t idem_lane(void);
