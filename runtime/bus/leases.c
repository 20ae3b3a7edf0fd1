#include "bus/leases.h"

#include "base/arena.h"
#include "base/clock.h"
#include "bus/round_trip.h"

/* A copy of a claim, because its run may end while the store is being asked. */
typedef struct renewal {
    struct renewal *next;
    idem_lease_stripe *stripe;
    bool overdue;
    idem_op op;
    idem_error error;
} renewal;

void idem_leases_init(idem_leases *leases)
{
    for (size_t i = 0; i < IDEM_STRIPE_COUNT; i++)
        leases->stripes[i] = (idem_lease_stripe){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void idem_leases_destroy(idem_leases *leases)
{
    for (size_t i = 0; i < IDEM_STRIPE_COUNT; i++)
        pthread_mutex_destroy(&leases->stripes[i].lock);
}

void idem_lease_hold(idem_leases *leases, idem_lease *lease, const idem_op *claim)
{
    idem_lease_stripe *const stripe = &leases->stripes[idem_stripe()];
    *lease = (idem_lease){ .lock = &stripe->lock, .claim = claim, .ttl_ms = claim->ttl_ms };
    pthread_mutex_lock(&stripe->lock);
    LIST_INSERT_HEAD(&stripe->held, lease, link);
    pthread_mutex_unlock(&stripe->lock);
}

void idem_lease_drop(idem_lease *lease)
{
    pthread_mutex_lock(lease->lock);
    LIST_REMOVE(lease, link);
    pthread_mutex_unlock(lease->lock);
    lease->lock = NULL;
}

static renewal *copy_claim(const idem_lease *lease, idem_arena *memory)
{
    const idem_op *const claim = lease->claim;
    renewal *const copy = idem_arena_alloc(memory, sizeof *copy);
    const char *const name = idem_arena_copy(memory, claim->name, strlen(claim->name));
    if (!copy || !name)
        return NULL;
    copy->op = (idem_op){
        .kind = IDEM_OP_RENEW,
        .attempt = claim->attempt,
        .owner = claim->owner,
        .id = claim->id,
        .fingerprint = claim->fingerprint,
        .lease_ms = claim->lease_ms,
        .ttl_ms = lease->ttl_ms,
        .name = name,
        .memory = memory,
        .error = &copy->error,
    };
    return copy;
}

static renewal *list_renewals(idem_leases *leases, uint64_t max_run_ms, idem_arena *memory)
{
    const int64_t now_ms = idem_now_ms();
    renewal *first = NULL;
    for (idem_lease_stripe *stripe = leases->stripes; stripe < leases->stripes + IDEM_STRIPE_COUNT;
         stripe++) {
        pthread_mutex_lock(&stripe->lock);
        idem_lease *lease;
        LIST_FOREACH (lease, &stripe->held, link) {
            renewal *const copy = lease->lost ? NULL : copy_claim(lease, memory);
            if (!copy)
                continue;
            if (lease->first_renewed_ms == 0)
                lease->first_renewed_ms = now_ms;
            copy->overdue = (uint64_t)(now_ms - lease->first_renewed_ms) >= max_run_ms;
            copy->stripe = stripe;
            copy->next = first;
            first = copy;
        }
        pthread_mutex_unlock(&stripe->lock);
    }
    return first;
}

/* Whether a run is still going without the claim that it believes it has. */
static bool mark_lost(const renewal *refused)
{
    pthread_mutex_lock(&refused->stripe->lock);
    idem_lease *lease = LIST_FIRST(&refused->stripe->held);
    while (lease && lease->claim->owner != refused->op.owner)
        lease = LIST_NEXT(lease, link);
    const bool lost = lease && !lease->ending;
    if (lost)
        lease->lost = true;
    pthread_mutex_unlock(&refused->stripe->lock);
    return lost;
}

static void report(const renewal *answered, idem_notices *notices)
{
    const idem_verdict verdict = answered->op.verdict;
    if (answered->overdue || verdict == IDEM_VERDICT_NOT_OWNER ||
        verdict == IDEM_VERDICT_NO_RECORD) {
        if (mark_lost(answered))
            idem_notify(notices, IDEM_NOTICE_LEASE_LOST, &answered->op);
    } else if (verdict != IDEM_VERDICT_GRANTED) {
        idem_notify(notices, IDEM_NOTICE_STORE_ERROR, &answered->op);
    }
}

/* All go in one call, so that a shard which hangs costs the others no more than one timeout. */
static void send_all(renewal *first, idem_pool *own, idem_pool *shared, idem_arena *memory)
{
    size_t count = 0;
    for (const renewal *each = first; each; each = each->next)
        count++;
    idem_op **const ops = idem_arena_take(memory, count * sizeof *ops);
    count = 0;
    for (renewal *each = first; each && ops; each = each->next)
        if (!each->overdue)
            ops[count++] = &each->op;
    idem_pool_execute(own, ops, count);
    /* With no descriptor to dial with, the connection that made a claim may still be good. */
    if (own->settings.methods->connect && idem_ops_were_refused(ops, count))
        idem_pool_execute(shared, ops, count);
}

void idem_leases_renew(idem_leases *leases, idem_pool *own, idem_pool *shared,
                       idem_notices *notices, uint64_t max_run_ms)
{
    idem_arena memory = { 0 };
    renewal *const first = list_renewals(leases, max_run_ms, &memory);
    if (first)
        send_all(first, own, shared, &memory);
    for (const renewal *answered = first; answered; answered = answered->next)
        report(answered, notices);
    idem_arena_free(&memory);
}
