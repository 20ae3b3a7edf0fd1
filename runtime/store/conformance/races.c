/* Cases for atomicity: threads, each on its own connection, go for the same records at once. */
#include "store/conformance/cases.h"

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
    idem_trial_step steps[KEYS];
} racer;

struct race {
    idem_trial *trial;
    size_t stride; /* operations in a call */
    pthread_mutex_t gate;
    pthread_barrier_t line;
    atomic_bool broken; /* a fault: the rest would only wait for more timeouts */
    racer racers[RACERS];
};

/* A store with transactions may count the moment of another's write as one. */
static void settle(racer *self, idem_op *op)
{
    const idem_store_methods *const methods = self->race->trial->methods;
    const int64_t deadline_ms = idem_now_ms() + IDEM_TRIAL_TIMEOUT_MS;
    const struct timespec pause = idem_timespec(1);
    while (op->verdict == IDEM_VERDICT_LOCKED && methods->begin && idem_now_ms() < deadline_ms) {
        nanosleep(&pause, NULL);
        methods->execute(self->connection, &op, 1, IDEM_TRIAL_TIMEOUT_MS);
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
        pthread_barrier_wait(&shared->line);
        if (broken)
            continue;
        shared->trial->methods->execute(self->connection, ops + at, shared->stride,
                                        IDEM_TRIAL_TIMEOUT_MS);
        for (size_t i = 0; i < shared->stride && !shared->broken; i++)
            settle(self, ops[at + i]);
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
        idem_trial_fail(shared->trial, "cannot start a thread");
    pthread_barrier_init(&shared->line, NULL, started > 0 ? started : 1);
    pthread_mutex_unlock(&shared->gate);

    for (unsigned i = 0; i < started; i++)
        pthread_join(shared->racers[i].thread, NULL);
    pthread_barrier_destroy(&shared->line);
    pthread_mutex_destroy(&shared->gate);
}

/* Exactly one racer wins a key, and the rest are answered as if they came after it. */
static void judge_key(race *shared, size_t index)
{
    idem_trial *const trial = shared->trial;
    const idem_op *winner = NULL;
    for (const racer *r = shared->racers; r < shared->racers + RACERS; r++) {
        const idem_op *const op = &r->steps[index].op;
        if (op->verdict == IDEM_VERDICT_GRANTED && winner)
            idem_trial_fail(trial, "two racing callers were both granted one key");
        else if (op->verdict == IDEM_VERDICT_GRANTED)
            winner = op;
    }
    if (winner)
        idem_trial_judge(trial, &trial->keys[index], winner, winner);
    for (const racer *r = shared->racers; r < shared->racers + RACERS; r++)
        if (&r->steps[index].op != winner)
            idem_trial_judge(trial, &trial->keys[index], &r->steps[index].op, &r->steps[index].op);
}

/* The keys' owner sends `owners_kind`, and the other racers claim. */
static void run_race(idem_trial *trial, idem_trial_state state, idem_op_kind owners_kind,
                     size_t stride)
{
    for (size_t i = 0; i < KEYS; i++)
        idem_trial_key_in(trial, state);
    idem_trial_let_time_pass(trial);
    race *const shared = idem_arena_alloc(&trial->memory, sizeof *shared);
    if (!shared) {
        idem_trial_fail(trial, "out of memory");
        return;
    }
    shared->trial = trial;
    shared->stride = stride;

    for (unsigned n = 0; n < RACERS; n++) {
        racer *const r = &shared->racers[n];
        r->race = shared;
        r->connection = idem_trial_connect(trial);
        r->backwards = stride == KEYS && n % 2;
        for (size_t i = 0; i < KEYS; i++) {
            const bool owner = i % RACERS == n && owners_kind != IDEM_OP_CLAIM;
            idem_op *const op = idem_trial_prepare(trial, &r->steps[i], &trial->keys[i],
                                                   owner ? owners_kind : IDEM_OP_CLAIM);
            op->owner ^= owner ? 0 : n + 1;
            op->take_over = !owner && state == IDEM_TRIAL_LAPSED;
            op->memory = &r->memory;
        }
    }
    if (!trial->failed)
        run_racers(shared);
    for (size_t i = 0; i < KEYS && !trial->failed; i++)
        judge_key(shared, i);
    idem_trial_audit(trial);

    for (racer *r = shared->racers; r < shared->racers + RACERS; r++) {
        idem_trial_disconnect(trial, r->connection);
        idem_arena_free(&r->memory);
    }
}

static void fresh_claims(idem_trial *trial)
{
    run_race(trial, IDEM_TRIAL_NONE, IDEM_OP_CLAIM, 1);
}

static void claims_on_expired(idem_trial *trial)
{
    run_race(trial, IDEM_TRIAL_EXPIRED_DONE, IDEM_OP_CLAIM, 1);
}

static void takeovers(idem_trial *trial)
{
    run_race(trial, IDEM_TRIAL_LAPSED, IDEM_OP_CLAIM, 1);
}

static void completion_and_takeovers(idem_trial *trial)
{
    run_race(trial, IDEM_TRIAL_LAPSED, IDEM_OP_COMPLETE, 1);
}

static void renewal_and_takeovers(idem_trial *trial)
{
    run_race(trial, IDEM_TRIAL_LAPSED, IDEM_OP_RENEW, 1);
}

static void crossing_arrays(idem_trial *trial)
{
    run_race(trial, IDEM_TRIAL_NONE, IDEM_OP_CLAIM, KEYS);
}

const idem_case idem_race_cases[] = {
    { "race/one_claim_wins", fresh_claims, NULL },
    { "race/one_claim_wins_an_expired_key", claims_on_expired, NULL },
    { "race/one_takeover_wins", takeovers, NULL },
    { "race/completion_or_takeover_wins", completion_and_takeovers, NULL },
    { "race/renewal_or_takeover_wins", renewal_and_takeovers, NULL },
    { "race/arrays_in_opposite_orders_do_not_deadlock", crossing_arrays, NULL },
    { 0 },
};
