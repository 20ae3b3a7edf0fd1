/* The claims that this process holds, and their renewal. */
#pragma once

#include "bus/notices.h"
#include "bus/pool.h"
#include "bus/stripe.h"

typedef struct idem_lease {
    LIST_ENTRY(idem_lease) link;
    pthread_mutex_t *lock; /* its stripe's; NULL while it is not held */
    const idem_op *claim;  /* only its id, fingerprint, owner, attempt, name and lease are read */
    uint64_t ttl_ms;
    int64_t first_renewed_ms;
    atomic_bool ending; /* the run is over, so a record that has changed is no surprise */
    bool lost;          /* and the observer knows */
} idem_lease;

typedef struct idem_lease_stripe {
    alignas(IDEM_STRIPE_ALIGNMENT) pthread_mutex_t lock;
    LIST_HEAD(, idem_lease) held;
} idem_lease_stripe;

typedef struct idem_leases {
    idem_lease_stripe stripes[IDEM_STRIPE_COUNT];
} idem_leases;

void idem_leases_init(idem_leases *leases);
void idem_leases_destroy(idem_leases *leases);

/* Any thread may drop a lease that another took. */
void idem_lease_hold(idem_leases *leases, idem_lease *lease, const idem_op *claim);
void idem_lease_drop(idem_lease *lease);

/* Renew every lease that has been held for less than `max_run_ms`, through `own` if it can be. */
void idem_leases_renew(idem_leases *leases, idem_pool *own, idem_pool *shared,
                       idem_notices *notices, uint64_t max_run_ms);
