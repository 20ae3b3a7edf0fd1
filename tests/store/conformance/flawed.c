#include "flawed.h"

#include "base/arena.h"
#include "base/clock.h"
#include "support/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { BUCKETS = 256, LEVELS = 8, QUEUE = 4096 };

/* Entries and their text stay until the store closes. */
typedef struct entry {
    struct entry *next;
    idem_digest id;
    bool stored, held;
    idem_record record;
} entry;

typedef struct store {
    idem_store base;
    flaw flaw;
    pthread_mutex_t lock;
    idem_arena memory;
    entry *buckets[BUCKETS];
} store;

typedef struct connection {
    idem_connection base;
    int ready;
    size_t queued;
    idem_op *queue[QUEUE];
    size_t depth, staged_count;
    struct {
        entry *entry;
        idem_record record;
    } staged[LEVELS];
} connection;

static entry *find(store *s, const idem_digest *id)
{
    entry **link = &s->buckets[id->bytes[7]];
    while (*link && memcmp(&(*link)->id, id, s->flaw == FLAW_SHORT_IDS ? 8 : sizeof *id) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = idem_arena_alloc(&s->memory, sizeof **link);
        (*link)->id = *id;
    }
    return *link;
}

static void put(store *s, entry *e, idem_record record)
{
    if (s->flaw == FLAW_OUTCOME_AS_TEXT && record.outcome.size > 0)
        record.outcome.size = strnlen((const char *)record.outcome.data, record.outcome.size);
    if (s->flaw == FLAW_OUTCOME_CAPPED && record.outcome.size >= IDEM_RESULT_MAX)
        record.outcome.size = IDEM_RESULT_MAX - 1;
    if (s->flaw == FLAW_DETAILS_DROPPED && record.state != IDEM_RECORD_DONE)
        record.outcome.size = 0;
    if (s->flaw != FLAW_OUTCOME_NOT_COPIED)
        record.outcome.data =
            (unsigned char *)idem_arena_copy(&s->memory, record.outcome.data, record.outcome.size);
    if (s->flaw == FLAW_16_BIT_ATTEMPT)
        record.attempt = (uint16_t)record.attempt;
    record.name = idem_arena_copy(&s->memory, record.name,
                                  strnlen(record.name, s->flaw == FLAW_NAME_CUT ? 63 : 4096));
    e->record = record;
    e->stored = true;
}

/* Most flaws amount to misreading the request or the record. */
static void misread(flaw chosen, idem_op *op, idem_record *found)
{
    const bool claim = op->kind == IDEM_OP_CLAIM;
    op->take_over |= chosen == FLAW_ALWAYS_TAKES_OVER;
    op->force |= chosen == FLAW_FORGET_ALWAYS_FORCED;
    if (chosen == FLAW_FORGET_IGNORES_OWNER && op->kind == IDEM_OP_FORGET)
        op->owner = 0;
    op->resumes &= chosen != FLAW_RESUMES_ANYTHING;
    if (chosen == FLAW_DETAILS_NOT_KEPT && op->kind == IDEM_OP_RENEW)
        found->outcome.size = 0;
    if (chosen == FLAW_32_BIT_TTL)
        op->ttl_ms = (uint32_t)op->ttl_ms;
    if ((chosen == FLAW_ANYONE_RELEASES && op->kind == IDEM_OP_RELEASE) ||
        (chosen == FLAW_OWNER_AS_DOUBLE && (double)found->owner == (double)op->owner))
        found->owner = op->owner;
    if (chosen == FLAW_RESENT_CLAIM_REFUSED && claim && found->owner == op->owner)
        found->owner++;
    if (chosen == FLAW_TAKEOVER_IGNORES_PAYLOAD && op->take_over)
        found->fingerprint = op->fingerprint;
    if (chosen == FLAW_RELEASE_FORGETS_DOUBT && op->kind == IDEM_OP_RELEASE)
        found->attempt = 1;
    if (chosen == FLAW_COMPLETION_OVERWRITES && op->kind == IDEM_OP_COMPLETE)
        found->state = IDEM_RECORD_PENDING;
    if (chosen == FLAW_RENEWAL_RESETS_AGE && op->kind == IDEM_OP_RENEW)
        found->claimed_at_ms = idem_now_ms() + 1000;
    if (chosen == FLAW_NEVER_EXPIRES || (chosen == FLAW_EXPIRED_BLOCKS_CLAIM && claim))
        found->expires_at_ms = INT64_MAX;
    if (chosen == FLAW_CLAIM_DIES_WITH_LEASE && found->state == IDEM_RECORD_PENDING)
        found->expires_at_ms = found->lease_until_ms;
    if (chosen == FLAW_LEASE_FROM_CALLERS_TTL && claim)
        found->lease_until_ms = found->expires_at_ms - (int64_t)op->ttl_ms;
}

static idem_change decide(store *s, entry *e, idem_op *op, idem_record *next)
{
    if (e->held && s->flaw != FLAW_OPEN_KEY_NOT_HELD) {
        idem_op_answer(op, IDEM_VERDICT_LOCKED, NULL, 0);
        return IDEM_CHANGE_NONE;
    }
    idem_record found = e->record;
    misread(s->flaw, op, &found);
    const idem_change change = idem_op_decide(op, e->stored ? &found : NULL, idem_now_ms(), next);
    if (s->flaw == FLAW_TAKEOVER_RESTARTS_COUNT && op->take_over)
        next->attempt = 1;
    if ((s->flaw == FLAW_RENEWAL_NOT_WRITTEN && op->kind == IDEM_OP_RENEW) ||
        (s->flaw == FLAW_COMPLETION_NEEDS_RECORD && op->kind == IDEM_OP_COMPLETE && !e->stored))
        return IDEM_CHANGE_NONE;
    return change;
}

static void apply(store *s, idem_op *op)
{
    pthread_mutex_lock(&s->lock);
    entry *const e = find(s, &op->id);
    idem_record next;
    const idem_change change = decide(s, e, op, &next);
    if (s->flaw == FLAW_NOT_ATOMIC && op->kind == IDEM_OP_CLAIM) {
        pthread_mutex_unlock(&s->lock);
        test_sleep_ms(2);
        pthread_mutex_lock(&s->lock);
    }
    if (change == IDEM_CHANGE_WRITE)
        put(s, e, next);
    else if (change == IDEM_CHANGE_DELETE)
        e->stored = false;
    pthread_mutex_unlock(&s->lock);
}

static void execute(idem_connection *base, idem_op *const *ops, size_t count, uint64_t timeout_ms)
{
    (void)timeout_ms;
    store *const s = (store *)base->store;
    if (s->flaw == FLAW_NEVER_ANSWERS)
        return;
    if (s->flaw == FLAW_ARRAY_CAPPED && count > 1024)
        count = 1024;
    const bool claims_first = s->flaw == FLAW_CLAIMS_GO_FIRST;
    for (size_t i = 0; i < count && claims_first; i++)
        if (ops[i]->kind == IDEM_OP_CLAIM)
            apply(s, ops[i]);
    for (size_t i = 0; i < count; i++) {
        if (s->flaw == FLAW_UNREACHABLE)
            idem_op_fail(ops[i], IDEM_VERDICT_NOT_APPLIED, "no route to the toy");
        else if (!claims_first || ops[i]->kind != IDEM_OP_CLAIM)
            apply(s, ops[i]);
    }
}

static void submit(idem_connection *base, idem_op *const *ops, size_t count, uint64_t timeout_ms)
{
    connection *const c = (connection *)base;
    execute(base, ops, count, timeout_ms);
    memcpy(c->queue + c->queued, ops, count * sizeof *ops);
    c->queued += count;
    eventfd_write(c->ready, 1);
}

static size_t collect(idem_connection *base, idem_op **answered, size_t capacity)
{
    connection *const c = (connection *)base;
    eventfd_read(c->ready, &(eventfd_t){ 0 });
    size_t count = 0;
    while (count < capacity && c->queued > 0)
        answered[count++] = c->queue[--c->queued];
    if (((store *)base->store)->flaw == FLAW_COLLECTS_TWICE && count == capacity)
        c->queued++;
    return count;
}

static void execute_blocking(idem_connection *base, idem_op *const *ops, size_t count,
                             uint64_t timeout_ms)
{
    const bool mixed_up =
        ((store *)base->store)->flaw == FLAW_EXECUTE_OVERTAKEN && ((connection *)base)->queued > 0;
    (mixed_up ? submit : execute)(base, ops, count, timeout_ms);
}

static int descriptor(idem_connection *base)
{
    return ((connection *)base)->ready;
}

static int patience_ms(const idem_connection *base)
{
    (void)base;
    return -1;
}

/* The suite drives transactions and upkeep from one thread, so these take no lock. */
static void begin(idem_connection *base, idem_op *claim, uint64_t timeout_ms)
{
    (void)timeout_ms;
    connection *const c = (connection *)base;
    entry *const e = find((store *)base->store, &claim->id);
    if (decide((store *)base->store, e, claim, &c->staged[c->staged_count].record) !=
        IDEM_CHANGE_WRITE)
        return;
    e->held = true;
    c->staged[c->staged_count++].entry = e;
    c->depth++;
}

static void end(idem_connection *base, idem_op *op, bool keep_writes, uint64_t timeout_ms)
{
    (void)timeout_ms;
    connection *const c = (connection *)base;
    store *const s = (store *)base->store;
    size_t level = 0;
    while (c->staged[level].entry != find(s, &op->id))
        level++;
    const idem_record claimed = c->staged[level].record;
    idem_op_decide(op, &claimed, idem_now_ms(), &c->staged[level].record);

    const size_t kept = op->kind == IDEM_OP_RELEASE                            ? level
                        : keep_writes || s->flaw == FLAW_KEEPS_REJECTED_WRITES ? c->staged_count
                                                                               : level + 1;
    const bool commit = --c->depth == 0;
    while (c->staged_count > (commit ? 0 : kept)) {
        const size_t i = --c->staged_count;
        c->staged[i].entry->held = false;
        if (i < kept)
            put(s, c->staged[i].entry, c->staged[i].record);
    }
}

/* The stored entry that follows `e`, or the first. */
static entry *after(store *s, const entry *e)
{
    size_t bucket = e ? e->id.bytes[7] : 0;
    entry *next = e ? e->next : s->buckets[0];
    while (next ? !next->stored : ++bucket < BUCKETS)
        next = next ? next->next : s->buckets[bucket];
    return next;
}

static idem_status purge(idem_connection *base, size_t limit, size_t *removed, idem_error *error)
{
    (void)error;
    store *const s = (store *)base->store;
    if (s->flaw == FLAW_PURGE_DOES_NOTHING || s->flaw == FLAW_PURGE_UNBOUNDED)
        limit = s->flaw == FLAW_PURGE_UNBOUNDED ? SIZE_MAX : 0;
    *removed = 0;
    for (entry *e = after(s, NULL); e && *removed < limit; e = after(s, e)) {
        const bool lapsed = idem_record_is_abandoned(&e->record, idem_now_ms());
        e->stored = e->record.expires_at_ms > idem_now_ms() &&
                    !(lapsed && s->flaw == FLAW_PURGE_TAKES_LAPSED);
        *removed += !e->stored;
    }
    return IDEM_OK;
}

static idem_status list(idem_connection *base, idem_record_visitor *visit, void *context,
                        idem_error *error)
{
    (void)error;
    store *const s = (store *)base->store;
    size_t left = s->flaw == FLAW_LISTS_ONE_PAGE ? 1000 : SIZE_MAX;
    for (entry *e = after(s, NULL); e && left > 0; e = after(s, e)) {
        if (e->record.expires_at_ms <= idem_now_ms() ||
            (e->record.state == IDEM_RECORD_DONE && s->flaw != FLAW_LISTS_DONE))
            continue;
        left--;
        if (!visit(context, &e->id, &e->record, idem_now_ms()) && s->flaw != FLAW_LIST_CANNOT_STOP)
            break;
    }
    return IDEM_OK;
}

static idem_status list_recoverable(idem_connection *base, idem_record_visitor *visit,
                                    void *context, idem_error *error)
{
    (void)error;
    store *const s = (store *)base->store;
    for (entry *e = after(s, NULL); e; e = after(s, e)) {
        const int64_t now_ms = idem_now_ms();
        if (e->record.expires_at_ms > now_ms && idem_record_is_recoverable(&e->record) &&
            (idem_record_is_abandoned(&e->record, now_ms) ||
             s->flaw != FLAW_OMITS_LIVE_RECOVERABLE) &&
            !visit(context, &e->id, &e->record, now_ms))
            break;
    }
    return IDEM_OK;
}

static idem_status check(idem_connection *base, idem_finding_visitor *visit, void *context,
                         idem_error *error)
{
    (void)error;
    const bool lacking = ((store *)base->store)->flaw == FLAW_FINDING_WITHOUT_VALUE;
    visit(context, &(idem_finding){ "persistence", lacking ? NULL : "none", "it is a toy" });
    return IDEM_OK;
}

static idem_connection *connect_to(idem_store *base)
{
    connection *const c = calloc(1, sizeof *c);
    c->base.store = base;
    c->ready = eventfd(0, EFD_NONBLOCK);
    return &c->base;
}

static void disconnect(idem_connection *base, bool inherited)
{
    store *const s = (store *)base->store;
    if (inherited && s->flaw == FLAW_CHILD_DIES)
        _exit(0);
    if (inherited && s->flaw == FLAW_CHILD_CUT_OFF)
        s->flaw = FLAW_UNREACHABLE;
    close(((connection *)base)->ready);
    free(base);
}

static void close_store(idem_store *base)
{
    idem_arena_free(&((store *)base)->memory);
    free(base);
}

idem_store *flawed_store_open(flaw chosen)
{
    static const idem_store_methods methods = {
        .size = sizeof methods,
        .execute = execute_blocking,
        .close = close_store,
        .connect = connect_to,
        .disconnect = disconnect,
        .submit = submit,
        .collect = collect,
        .descriptor = descriptor,
        .patience_ms = patience_ms,
        .begin = begin,
        .end = end,
        .purge = purge,
        .list = list,
        .check = check,
        .list_recoverable = list_recoverable,
    };
    store *const s = malloc(sizeof *s);
    *s = (store){ .base.methods = &methods, .flaw = chosen, .lock = PTHREAD_MUTEX_INITIALIZER };
    return &s->base;
}

size_t flawed_store_size(idem_store *base)
{
    size_t count = 0;
    for (entry *e = after((store *)base, NULL); e; e = after((store *)base, e))
        count++;
    return count;
}
