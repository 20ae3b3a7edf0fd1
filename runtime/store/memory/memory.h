/* What tests can do to a memory: store. */
#pragma once

#include <idem/store.h>

#include <stdatomic.h>

typedef struct idem_memory_controls {
    _Atomic int64_t clock_offset_ms;
    atomic_bool failing;
    atomic_bool crash_next;         /* the next claim to be granted is its owner's last word */
    _Atomic uint64_t crashed_owner; /* 0: none */
} idem_memory_controls;

/* NULL if the store is of another kind. */
IDEM_API idem_memory_controls *idem_memory_controls_of(idem_store *store);
