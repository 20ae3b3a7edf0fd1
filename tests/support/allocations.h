/* Counts and fails the allocations of all that is linked statically, through the linker's --wrap.
 */
#pragma once

#include <stdatomic.h>

typedef struct allocation_state {
    atomic_long count;
    atomic_long live_bytes;
    atomic_long peak_bytes;
    atomic_long fail_at; /* the allocation that brings `count` to this fails */
} allocation_state;

extern allocation_state allocations;
