#include "store/conformance/trial.h"

#include "base/clock.h"
#include "base/error.h"

#include <assert.h>
#include <string.h>
#include <sys/random.h>

/* How far a store's clock may trail this process's. */
enum { CLOCK_LAG_MS = 2000 };

void idem_trial_fail(idem_trial *trial, const char *format, ...)
{
    if (trial->failed)
        return;
    trial->failed = true;
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(&trial->failure, IDEM_ERR_STORE, format, arguments);
    va_end(arguments);
}

uint64_t idem_trial_random(idem_trial *trial)
{
    trial->random ^= trial->random << 13;
    trial->random ^= trial->random >> 7;
    trial->random ^= trial->random << 17;
    return trial->random;
}

idem_connection *idem_trial_connect(idem_trial *trial)
{
    if (!trial->methods->connect)
        return &trial->plain;
    idem_connection *const connection = trial->methods->connect(trial->store);
    if (!connection)
        idem_trial_fail(trial, "`connect` returned NULL");
    return connection;
}

void idem_trial_disconnect(idem_trial *trial, idem_connection *connection)
{
    if (connection && trial->methods->disconnect)
        trial->methods->disconnect(connection, false);
}

void idem_trial_execute(idem_trial *trial, idem_op *const *ops, size_t count)
{
    trial->methods->execute(trial->connection, ops, count, IDEM_TRIAL_TIMEOUT_MS);
}

void idem_trial_start(idem_trial *trial)
{
    trial->plain.store = trial->store;
    trial->carry = idem_trial_execute;
    trial->failed = false;
    idem_error_clear(&trial->failure);
    trial->started_ms = idem_now_ms();
    trial->model_ms = 0;
    trial->key_count = trial->step_count = 0;
    if (getentropy(&trial->random, sizeof trial->random) != 0)
        idem_trial_fail(trial, "the system gives no random numbers");
    trial->connection = idem_trial_connect(trial);
}

void idem_trial_finish(idem_trial *trial)
{
    /* A failure may have left operations in flight, or a transaction open. */
    if (trial->failed) {
        idem_trial_disconnect(trial, trial->connection);
        trial->connection = idem_trial_connect(trial);
    }
    trial->step_count = 0;
    for (idem_trial_key *key = trial->keys; key < trial->keys + trial->key_count; key++) {
        /* FORGET would overlook an expired record, so that is first replaced. */
        if (key->stored && key->record.expires_at_ms <= trial->model_ms)
            idem_trial_queue(trial, key, IDEM_OP_CLAIM);
        idem_op *const forget = idem_trial_queue(trial, key, IDEM_OP_FORGET);
        forget->owner = 0;
        forget->force = true;
    }
    if (trial->connection && trial->step_count > 0)
        idem_trial_execute(trial, trial->ops, trial->step_count);
    idem_trial_disconnect(trial, trial->connection);
    idem_arena_free(&trial->memory);
}

idem_op *idem_trial_prepare(idem_trial *trial, idem_trial_step *step, idem_trial_key *key,
                            idem_op_kind kind)
{
    *step = (idem_trial_step){ .key = key };
    step->op = (idem_op){
        .kind = kind,
        .attempt = key->stored ? key->record.attempt : 1,
        .owner = key->owner,
        .id = key->id,
        .fingerprint = key->fingerprint,
        .lease_ms = 10 * IDEM_TRIAL_MINUTE_MS,
        .ttl_ms = 20 * IDEM_TRIAL_MINUTE_MS,
        .name = key->name,
        .memory = &trial->memory,
        .error = &step->error,
    };
    if (kind == IDEM_OP_COMPLETE)
        step->op.outcome = (idem_bytes){ key->id.bytes, sizeof key->id.bytes };
    return &step->op;
}

idem_op *idem_trial_queue(idem_trial *trial, idem_trial_key *key, idem_op_kind kind)
{
    assert(trial->step_count < IDEM_TRIAL_CAPACITY);
    const size_t next = trial->step_count++;
    return trial->ops[next] = idem_trial_prepare(trial, &trial->steps[next], key, kind);
}

idem_op *idem_trial_queue_rival(idem_trial *trial, idem_trial_key *key, idem_op_kind kind)
{
    idem_op *const op = idem_trial_queue(trial, key, kind);
    op->owner ^= 1;
    op->lease_ms = 3 * IDEM_TRIAL_MINUTE_MS;
    op->ttl_ms = 55 * IDEM_TRIAL_MINUTE_MS;
    return op;
}

static idem_trial_key *fresh_key(idem_trial *trial)
{
    assert(trial->key_count < IDEM_TRIAL_CAPACITY);
    idem_trial_key *const key = &trial->keys[trial->key_count++];
    *key = (idem_trial_key){ .owner = idem_trial_random(trial), .name = "idem.conformance" };
    for (size_t i = 0; i < sizeof key->id.bytes; i++) {
        key->id.bytes[i] = (unsigned char)idem_trial_random(trial);
        key->fingerprint.bytes[i] = (unsigned char)idem_trial_random(trial);
    }
    return key;
}

idem_trial_key *idem_trial_key_in(idem_trial *trial, idem_trial_state state)
{
    static const struct {
        idem_op_kind kind;
        bool again, brief_lease, brief_ttl;
    } recipes[IDEM_TRIAL_STATES] = {
        [IDEM_TRIAL_LIVE] = { IDEM_OP_CLAIM, .again = false },
        [IDEM_TRIAL_LAPSED] = { IDEM_OP_CLAIM, .brief_lease = true },
        [IDEM_TRIAL_ABANDONED] = { IDEM_OP_ABANDON, .again = false },
        [IDEM_TRIAL_LIVE_AGAIN] = { IDEM_OP_CLAIM, .again = true },
        [IDEM_TRIAL_LAPSED_AGAIN] = { IDEM_OP_CLAIM, .again = true, .brief_lease = true },
        [IDEM_TRIAL_DONE] = { IDEM_OP_COMPLETE, .again = false },
        [IDEM_TRIAL_EXPIRED_CLAIM] = { IDEM_OP_CLAIM, .brief_lease = true, .brief_ttl = true },
        [IDEM_TRIAL_EXPIRED_ABANDONED] = { IDEM_OP_ABANDON, .brief_ttl = true },
        [IDEM_TRIAL_EXPIRED_DONE] = { IDEM_OP_COMPLETE, .brief_ttl = true },
    };
    idem_trial_key *const key = fresh_key(trial);
    if (state == IDEM_TRIAL_NONE)
        return key;
    if (recipes[state].again)
        idem_trial_queue(trial, key, IDEM_OP_ABANDON)->owner = ~key->owner;
    idem_op *const op = idem_trial_queue(trial, key, recipes[state].kind);
    op->take_over = recipes[state].again;
    if (recipes[state].brief_lease)
        op->lease_ms = IDEM_TRIAL_BRIEF_MS;
    if (recipes[state].brief_ttl)
        op->ttl_ms = IDEM_TRIAL_BRIEF_MS;
    return key;
}

/* What an operation points to is only lent, so the store gets copies that are then spoilt. */
typedef struct loan {
    idem_op request;
    char *name;
    char *outcome;
} loan;

static bool lend(idem_trial *trial, idem_op *op, loan *lent)
{
    lent->request = *op;
    lent->name = idem_arena_copy(&trial->memory, op->name, strlen(op->name));
    lent->outcome = idem_arena_copy(&trial->memory, op->outcome.data, op->outcome.size);
    op->name = lent->name;
    if (op->outcome.data)
        op->outcome.data = (const unsigned char *)lent->outcome;
    return lent->name && lent->outcome;
}

void idem_trial_send(idem_trial *trial)
{
    const size_t count = trial->step_count;
    trial->step_count = 0;
    if (trial->failed || count == 0)
        return;

    loan *const loans = idem_arena_alloc(&trial->memory, count * sizeof *loans);
    for (size_t i = 0; i < count; i++) {
        if (!loans || !lend(trial, trial->ops[i], &loans[i])) {
            idem_trial_fail(trial, "out of memory");
            return;
        }
    }
    trial->carry(trial, trial->ops, count);
    for (size_t i = 0; i < count && !trial->failed; i++) {
        idem_trial_judge(trial, trial->steps[i].key, &loans[i].request, trial->ops[i]);
        memset(loans[i].name, '?', strlen(loans[i].name));
        memset(loans[i].outcome, '?', loans[i].request.outcome.size);
    }
}

void idem_trial_audit(idem_trial *trial)
{
    idem_trial_send(trial);
    for (size_t i = 0; i < trial->key_count; i++)
        idem_trial_queue_rival(trial, &trial->keys[i], IDEM_OP_PEEK);
    idem_trial_send(trial);
}

int64_t idem_trial_outwait(idem_trial *trial, idem_trial_key *key, int64_t due_ms)
{
    const int64_t deadline_ms = idem_now_ms() + due_ms + CLOCK_LAG_MS;
    const struct timespec pause = idem_timespec(IDEM_TRIAL_BRIEF_MS);
    while (!trial->failed) {
        nanosleep(&pause, NULL);
        const bool overdue = idem_now_ms() > deadline_ms;
        idem_trial_step step;
        idem_op *const peek = idem_trial_prepare(trial, &step, key, IDEM_OP_PEEK);
        idem_trial_execute(trial, &peek, 1);

        const bool pending = peek->verdict == IDEM_VERDICT_PENDING;
        if (peek->verdict == IDEM_VERDICT_NO_RECORD ||
            (pending && idem_record_is_abandoned(&peek->record, peek->now_ms)))
            break;
        if (!pending && peek->verdict != IDEM_VERDICT_DONE)
            idem_trial_wrong_verdict(trial, peek, "a record near its end", IDEM_VERDICT_NO_RECORD);
        else if (overdue)
            idem_trial_fail(trial, "a %s of %d ms had not ended %d ms later",
                            pending ? "lease" : "TTL", (int)due_ms, (int)due_ms + CLOCK_LAG_MS);
    }
    return idem_now_ms();
}

/* It watches a record of its own, as a look at the others might tidy them away. */
void idem_trial_let_time_pass(idem_trial *trial)
{
    /* Twice the longest brief life, for stores with several clocks. */
    enum { WAIT_MS = 4 * IDEM_TRIAL_BRIEF_MS };
    idem_trial_send(trial);
    idem_trial_key *const timer = fresh_key(trial);
    idem_trial_queue(trial, timer, IDEM_OP_COMPLETE)->ttl_ms = WAIT_MS;
    idem_trial_send(trial);
    idem_trial_outwait(trial, timer, WAIT_MS);
    trial->model_ms += WAIT_MS;
}
