/* Cases for atomicity: threads, each on its own connection, go for the same records at once. */
#include "store/conformance/harness.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>

enum { RACERS = 4, KEYS = 48 };

typedef struct race race;

typedef struct racer {
    race *race;
    pthread_t thread;
    idem_connection *connection;
    idem_arena memory;
    bool backwards;
    idem_test_step steps[KEYS];
} racer;

struct race {
    idem_test *test;
    size_t stride; /* operations in a call */
    pthread_mutex_t gate;
    pthread_barrier_t barrier;
    atomic_bool broken; /* a fault: the rest would only wait for more timeouts */
    racer racers[RACERS];
};

/* A store with transactions may count the moment of another's write as one. */
static void retry_locked(racer *self, idem_op *op)
{
    const idem_store_methods *const methods = self->race->test->methods;
    const int64_t deadline_ms = idem_now_ms() + IDEM_TEST_TIMEOUT_MS;
    const struct timespec pause = idem_timespec(1);
    while (op->verdict == IDEM_VERDICT_LOCKED && methods->begin && idem_now_ms() < deadline_ms) {
        nanosleep(&pause, NULL);
        methods->execute(self->connection, &op, 1, IDEM_TEST_TIMEOUT_MS);
    }
    if (op->verdict <= IDEM_VERDICT_NOT_APPLIED || op->verdict == IDEM_VERDICT_LOCKED)
        self->race->broken = true;
}

static void *run_racer(void *argument)
{
    racer *const self = argument;
    race *const shared = self->race;
    pthread_mutex_lock(&shared->gate);
    pthread_mutex_unlock(&shared->gate);

    idem_op *ops[KEYS];
    for (size_t i = 0; i < KEYS; i++)
        ops[i] = &self->steps[self->backwards ? KEYS - 1 - i : i].op;
    for (size_t at = 0; at < KEYS; at += shared->stride) {
        const bool broken = shared->broken;
        pthread_barrier_wait(&shared->barrier);
        if (broken)
            continue;
        shared->test->methods->execute(self->connection, ops + at, shared->stride,
                                       IDEM_TEST_TIMEOUT_MS);
        for (size_t i = 0; i < shared->stride && !shared->broken; i++)
            retry_locked(self, ops[at + i]);
    }
    return NULL;
}

static void run_racers(race *shared)
{
    pthread_mutex_init(&shared->gate, NULL);
    pthread_mutex_lock(&shared->gate);
    unsigned started = 0;
    while (started < RACERS && pthread_create(&shared->racers[started].thread, NULL, run_racer,
                                              &shared->racers[started]) == 0)
        started++;
    if (started < RACERS)
        idem_test_fail(shared->test, "cannot start a thread");
    pthread_barrier_init(&shared->barrier, NULL, started > 0 ? started : 1);
    pthread_mutex_unlock(&shared->gate);

    for (unsigned i = 0; i < started; i++)
        pthread_join(shared->racers[i].thread, NULL);
    pthread_barrier_destroy(&shared->barrier);
    pthread_mutex_destroy(&shared->gate);
}

/* Exactly one racer wins a key, and the rest are answered as if they came after it. */
static void check_key(race *shared, size_t index)
{
    idem_test *const test = shared->test;
    const idem_op *winner = NULL;
    for (const racer *r = shared->racers; r < shared->racers + RACERS; r++) {
        const idem_op *const op = &r->steps[index].op;
        if (op->verdict == IDEM_VERDICT_GRANTED && winner)
            idem_test_fail(test, "two racing callers were both granted one key");
        else if (op->verdict == IDEM_VERDICT_GRANTED)
            winner = op;
    }
    if (winner)
        idem_test_check(test, &test->keys[index], winner, winner);
    for (const racer *r = shared->racers; r < shared->racers + RACERS; r++)
        if (&r->steps[index].op != winner)
            idem_test_check(test, &test->keys[index], &r->steps[index].op, &r->steps[index].op);
}

/* On keys in the case's state, their owner sends its kind of operation, and the others claim. */
static void run_race(idem_test *test, size_t stride)
{
    const idem_test_state state = test->current->state;
    const idem_op_kind owners_kind = test->current->kind;
    for (size_t i = 0; i < KEYS; i++)
        idem_test_key_in(test, state);
    idem_test_let_time_pass(test);
    race *const shared = idem_test_alloc(test, sizeof *shared);
    if (!shared)
        return;
    shared->test = test;
    shared->stride = stride;

    for (unsigned n = 0; n < RACERS; n++) {
        racer *const r = &shared->racers[n];
        r->race = shared;
        r->connection = idem_test_connect(test);
        r->backwards = stride == KEYS && n % 2;
        for (size_t i = 0; i < KEYS; i++) {
            const bool owner = i % RACERS == n && owners_kind != IDEM_OP_CLAIM;
            idem_op *const op = idem_test_prepare(test, &r->steps[i], &test->keys[i],
                                                  owner ? owners_kind : IDEM_OP_CLAIM);
            op->owner ^= owner ? 0 : n + 1;
            op->take_over = !owner && state == IDEM_TEST_LAPSED;
            op->memory = &r->memory;
        }
    }
    if (!test->failed)
        run_racers(shared);
    for (size_t i = 0; i < KEYS && !test->failed; i++)
        check_key(shared, i);
    idem_test_check_all(test);

    for (racer *r = shared->racers; r < shared->racers + RACERS; r++) {
        idem_test_disconnect(test, r->connection);
        idem_arena_free(&r->memory);
    }
}

static void race_singly(idem_test *test)
{
    run_race(test, 1);
}

static void crossing_arrays(idem_test *test)
{
    run_race(test, KEYS);
}

const idem_case idem_race_cases[] = {
    { "race/one_claim_wins", race_singly, .state = IDEM_TEST_NONE },
    { "race/one_claim_wins_an_expired_key", race_singly, .state = IDEM_TEST_EXPIRED_DONE },
    { "race/one_takeover_wins", race_singly, .state = IDEM_TEST_LAPSED },
    { "race/completion_or_takeover_wins", race_singly, .kind = IDEM_OP_COMPLETE,
      .state = IDEM_TEST_LAPSED },
    { "race/renewal_or_takeover_wins", race_singly, .kind = IDEM_OP_RENEW,
      .state = IDEM_TEST_LAPSED },
    { "race/arrays_in_opposite_orders_do_not_deadlock", .run = crossing_arrays },
    { 0 },
};
