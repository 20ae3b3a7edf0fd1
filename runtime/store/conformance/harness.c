#include "store/conformance/harness.h"

#include "base/clock.h"
#include "base/error.h"

#include <assert.h>
#include <string.h>
#include <sys/random.h>

/* How far a store's clock may trail this process's. */
enum { CLOCK_LAG_MS = 2000 };

void *idem_test_alloc(idem_test *test, size_t size)
{
    void *const memory = idem_arena_alloc(&test->memory, size);
    if (!memory)
        idem_test_fail(test, "out of memory");
    return memory;
}

uint64_t idem_test_random(idem_test *test)
{
    test->random ^= test->random << 13;
    test->random ^= test->random >> 7;
    test->random ^= test->random << 17;
    return test->random;
}

idem_connection *idem_test_connect(idem_test *test)
{
    if (!test->methods->connect)
        return &test->plain;
    idem_connection *const connection = test->methods->connect(test->store);
    if (!connection)
        idem_test_fail(test, "`connect` returned NULL");
    return connection;
}

void idem_test_disconnect(idem_test *test, idem_connection *connection)
{
    if (connection && test->methods->disconnect)
        test->methods->disconnect(connection, false);
}

void idem_test_execute(idem_test *test, idem_op *const *ops, size_t count)
{
    test->methods->execute(test->connection, ops, count, IDEM_TEST_TIMEOUT_MS);
}

static void delete_records(idem_test *test)
{
    /* A failure may have left operations in flight, or a transaction open. */
    if (test->failed) {
        idem_test_disconnect(test, test->connection);
        test->connection = idem_test_connect(test);
    }
    test->step_count = 0;
    for (idem_test_key *key = test->keys; key < test->keys + test->key_count; key++) {
        /* FORGET would overlook an expired record, so that is first replaced. */
        if (key->stored && key->record.expires_at_ms <= test->model_ms)
            idem_test_queue(test, key, IDEM_OP_CLAIM);
        idem_op *const forget = idem_test_queue(test, key, IDEM_OP_FORGET);
        forget->owner = 0;
        forget->force = true;
    }
    if (test->connection && test->step_count > 0)
        idem_test_execute(test, test->ops, test->step_count);
}

void idem_test_run(idem_test *test, const idem_case *chosen)
{
    test->plain.store = test->store;
    test->current = chosen;
    test->failed = false;
    idem_error_clear(&test->failure);
    test->started_ms = idem_now_ms();
    test->model_ms = 0;
    test->key_count = test->step_count = 0;
    if (getentropy(&test->random, sizeof test->random) != 0)
        idem_test_fail(test, "the system gives no random numbers");
    test->connection = idem_test_connect(test);
    test->holder = idem_test_connect(test);
    if (!test->failed)
        chosen->run(test);
    idem_test_disconnect(test, test->holder);
    delete_records(test);
    idem_test_disconnect(test, test->connection);
    idem_arena_free(&test->memory);
}

idem_op *idem_test_prepare(idem_test *test, idem_test_step *step, idem_test_key *key,
                           idem_op_kind kind)
{
    *step = (idem_test_step){ .key = key };
    step->op = (idem_op){
        .kind = kind,
        .attempt = key->stored ? key->record.attempt : 1,
        .owner = key->owner,
        .id = key->id,
        .fingerprint = key->fingerprint,
        .lease_ms = 10 * IDEM_TEST_MINUTE_MS,
        .ttl_ms = 20 * IDEM_TEST_MINUTE_MS,
        .name = key->name,
        .memory = &test->memory,
        .error = &step->error,
    };
    if (kind == IDEM_OP_COMPLETE)
        step->op.outcome = (idem_bytes){ key->id.bytes, sizeof key->id.bytes };
    return &step->op;
}

idem_op *idem_test_queue(idem_test *test, idem_test_key *key, idem_op_kind kind)
{
    assert(test->step_count < IDEM_TEST_CAPACITY);
    const size_t next = test->step_count++;
    return test->ops[next] = idem_test_prepare(test, &test->steps[next], key, kind);
}

idem_op *idem_test_queue_rival(idem_test *test, idem_test_key *key, idem_op_kind kind)
{
    idem_op *const op = idem_test_queue(test, key, kind);
    op->owner ^= 1;
    op->lease_ms = 3 * IDEM_TEST_MINUTE_MS;
    op->ttl_ms = 55 * IDEM_TEST_MINUTE_MS;
    return op;
}

static idem_test_key *fresh_key(idem_test *test)
{
    assert(test->key_count < IDEM_TEST_CAPACITY);
    idem_test_key *const key = &test->keys[test->key_count++];
    *key = (idem_test_key){ .owner = idem_test_random(test), .name = "idem.conformance" };
    for (size_t i = 0; i < sizeof key->id.bytes; i++) {
        key->id.bytes[i] = (unsigned char)idem_test_random(test);
        key->fingerprint.bytes[i] = (unsigned char)idem_test_random(test);
    }
    return key;
}

idem_test_key *idem_test_key_in(idem_test *test, idem_test_state state)
{
    static const struct {
        idem_op_kind kind;
        bool again, brief_lease, brief_ttl;
    } recipes[IDEM_TEST_STATES] = {
        [IDEM_TEST_LIVE] = { IDEM_OP_CLAIM, .again = false },
        [IDEM_TEST_LAPSED] = { IDEM_OP_CLAIM, .brief_lease = true },
        [IDEM_TEST_ABANDONED] = { IDEM_OP_ABANDON, .again = false },
        [IDEM_TEST_LIVE_AGAIN] = { IDEM_OP_CLAIM, .again = true },
        [IDEM_TEST_LAPSED_AGAIN] = { IDEM_OP_CLAIM, .again = true, .brief_lease = true },
        [IDEM_TEST_DONE] = { IDEM_OP_COMPLETE, .again = false },
        [IDEM_TEST_EXPIRED_CLAIM] = { IDEM_OP_CLAIM, .brief_lease = true, .brief_ttl = true },
        [IDEM_TEST_EXPIRED_ABANDONED] = { IDEM_OP_ABANDON, .brief_ttl = true },
        [IDEM_TEST_EXPIRED_DONE] = { IDEM_OP_COMPLETE, .brief_ttl = true },
    };
    idem_test_key *const key = fresh_key(test);
    if (state == IDEM_TEST_NONE)
        return key;
    if (recipes[state].again)
        idem_test_queue(test, key, IDEM_OP_ABANDON)->owner = ~key->owner;
    idem_op *const op = idem_test_queue(test, key, recipes[state].kind);
    op->take_over = recipes[state].again;
    if (recipes[state].brief_lease)
        op->lease_ms = IDEM_TEST_BRIEF_MS;
    if (recipes[state].brief_ttl)
        op->ttl_ms = IDEM_TEST_BRIEF_MS;
    return key;
}

/* What an operation points to is only lent, so the store gets copies that are then overwritten. */
typedef struct loan {
    idem_op request;
    char *name, *outcome;
} loan;

static void lend(idem_test *test, idem_op *op, loan *lent)
{
    *lent = (loan){ *op, idem_arena_copy(&test->memory, op->name, strlen(op->name)),
                    idem_arena_copy(&test->memory, op->outcome.data, op->outcome.size) };
    if (!lent->name || !lent->outcome)
        idem_test_fail(test, "out of memory");
    op->name = lent->name;
    op->outcome.data = op->outcome.data ? (const unsigned char *)lent->outcome : NULL;
}

void idem_test_send(idem_test *test)
{
    const size_t count = test->step_count;
    test->step_count = 0;
    loan *const loans = idem_test_alloc(test, count * sizeof *loans);
    for (size_t i = 0; i < count && loans; i++)
        lend(test, test->ops[i], &loans[i]);
    if (!loans || test->failed || count == 0)
        return;
    (test->current->send ? test->current->send : idem_test_execute)(test, test->ops, count);
    for (size_t i = 0; i < count && !test->failed; i++) {
        idem_test_check(test, test->steps[i].key, &loans[i].request, test->ops[i]);
        memset(loans[i].name, '?', strlen(loans[i].name));
        memset(loans[i].outcome, '?', loans[i].request.outcome.size);
    }
}

void idem_test_check_all(idem_test *test)
{
    idem_test_send(test);
    for (size_t i = 0; i < test->key_count; i++)
        idem_test_queue_rival(test, &test->keys[i], IDEM_OP_PEEK);
    idem_test_send(test);
}

int64_t idem_test_wait_out(idem_test *test, idem_test_key *key, int64_t due_ms)
{
    const int64_t deadline_ms = idem_now_ms() + due_ms + CLOCK_LAG_MS;
    const struct timespec pause = idem_timespec(IDEM_TEST_BRIEF_MS);
    while (!test->failed) {
        nanosleep(&pause, NULL);
        const bool overdue = idem_now_ms() > deadline_ms;
        idem_test_step step;
        idem_op *const peek = idem_test_prepare(test, &step, key, IDEM_OP_PEEK);
        idem_test_execute(test, &peek, 1);

        const bool pending = peek->verdict == IDEM_VERDICT_PENDING;
        if (peek->verdict == IDEM_VERDICT_NO_RECORD ||
            (pending && idem_record_is_abandoned(&peek->record, peek->now_ms)))
            break;
        if (!pending && peek->verdict != IDEM_VERDICT_DONE)
            idem_test_wrong_verdict(test, peek, "a record near its end", IDEM_VERDICT_NO_RECORD);
        else if (overdue)
            idem_test_fail(test, "a %s of %d ms had not ended %d ms later",
                           pending ? "lease" : "TTL", (int)due_ms, (int)due_ms + CLOCK_LAG_MS);
    }
    return idem_now_ms();
}

/* It watches a record of its own, as a look at the others might tidy them away. */
void idem_test_let_time_pass(idem_test *test)
{
    /* Twice the longest brief life, for stores with several clocks. */
    enum { WAIT_MS = 4 * IDEM_TEST_BRIEF_MS };
    idem_test_send(test);
    idem_test_key *const timer = fresh_key(test);
    idem_test_queue(test, timer, IDEM_OP_COMPLETE)->ttl_ms = WAIT_MS;
    idem_test_send(test);
    idem_test_wait_out(test, timer, WAIT_MS);
    test->model_ms += WAIT_MS;
}
