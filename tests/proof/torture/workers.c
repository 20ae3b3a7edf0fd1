#include "workers.h"

#include "base/clock.h"
#include "bus/bus.h"
#include "tap.h"

#include <idem/postgresql.h>

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    BLOCKING_THREADS = 4,
    RECENT_KEYS = 24,
    LARGE_TEXT_BYTES = 20000, /* too much for an early reply */
    LINGER_MS = 50,
    PATIENCE_MS = 60000,
};

typedef struct worker_thread {
    client client;
    way how;
    pthread_t handle;
} worker_thread;

static crew *shared;
static atomic_int *lure; /* in a worker */

static request request_for(uint32_t key)
{
    return (request){
        .key = key,
        .rerun = key % KEY_KINDS == KEY_RERUN,
        .transactional = key % KEY_KINDS == KEY_TRANSACTIONAL,
    };
}

uint32_t crew_new_key(crew *team, uint32_t kind)
{
    return team->keys[kind].used++ * KEY_KINDS + kind;
}

static uint32_t pick_key(client *picker, const request *asked)
{
    const uint32_t kind = asked->key % KEY_KINDS;
    const uint32_t used = shared->keys[kind].used;
    const uint32_t roll = dice_below(&picker->dice, 100);
    uint32_t key;
    if (roll < 35 || used < RECENT_KEYS)
        key = crew_new_key(shared, kind);
    else if (roll < 65)
        key = (used - 1 - dice_below(&picker->dice, RECENT_KEYS)) * KEY_KINDS;
    else if (roll < 85)
        key = shared->keys[kind].retries[dice_below(&picker->dice, RETRIES)];
    else if (roll < 93)
        key = shared->keys[kind].spotlit[dice_below(&picker->dice, SPOTLIT)];
    else
        key = dice_below(&picker->dice, used) * KEY_KINDS;
    return key - key % KEY_KINDS + kind;
}

static void note_retry(uint32_t key)
{
    const uint32_t kind = key % KEY_KINDS;
    shared->keys[kind].retries[shared->keys[kind].retry_count++ % RETRIES] = key;
}

/* A write that fails is ignored, as careless code would: the store must then refuse to commit. */
static void on_run(idem_call *call, const request *asked, const trail *by)
{
    if (asked->transactional) {
        char sql[64];
        snprintf(sql, sizeof sql, "INSERT INTO ledger VALUES (%u)", by->run);
        PQclear(PQexec(idem_postgresql(call), sql));
    }
    if (lure && atomic_exchange(lure, 0)) {
        shared->keys[asked->key % KEY_KINDS].spotlit[by->run % SPOTLIT] = asked->key;
        test_sleep_ms(LINGER_MS);
    }
}

static client client_of(idem_bus *bus, uint64_t seed)
{
    return (client){
        .bus = bus,
        .log = shared->log,
        .dice = { seed },
        .pick_key = pick_key,
        .note_retry = note_retry,
        .on_run = on_run,
        .text_max = LARGE_TEXT_BYTES,
    };
}

static idem_bus *open_bus(const idem_bus_options *options, bool ignores_tokens)
{
    idem_bus *bus;
    idem_error error;
    const int64_t deadline_ms = idem_now_ms() + PATIENCE_MS;
    while (idem_bus_open(&bus, shared->store->url, options, &error) != IDEM_OK) {
        if (error.code != IDEM_ERR_STORE || idem_now_ms() > deadline_ms)
            test_die(__FILE__, __LINE__, error.message);
        test_sleep_ms(20);
    }
    tap_bus(bus, shared->log, ignores_tokens);
    return bus;
}

static void *dispatch_until_stopped(void *argument)
{
    worker_thread *const self = argument;
    dice *const luck = &self->client.dice;
    const uint32_t kinds = shared->store->kind == BACKEND_POSTGRESQL ? KEY_KINDS : KEY_KINDS - 1;
    /* The other half of the history is for the audit. */
    while (!shared->stopping && shared->log->last < shared->log->capacity / 2) {
        const request kind = request_for(dice_below(luck, kinds));
        const bool one_by_one = self->how == WAY_BLOCKING || kind.transactional;
        const size_t count = dice_between(luck, 1, one_by_one ? 6 : 80);
        const size_t answered = client_dispatch(&self->client, self->how, kind, count);
        shared->answered += answered;
        test_sleep_ms(answered < count ? 20 : dice_below(luck, 4));
    }
    client_close(&self->client);
    return NULL;
}

static void work(uint32_t worker, dice luck)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = LEASE_MS;
    options.timeout_ms = TIMEOUT_MS;
    options.wait_ms = dice_chance(&luck, 500) ? 5 : 0;
    options.max_connections = dice_between(&luck, 1, BLOCKING_THREADS);
    options.early_reply = worker == WORKERS - 1;
    idem_bus *const bus = open_bus(&options, shared->ignores_tokens);

    worker_thread threads[BLOCKING_THREADS];
    const way how = worker % WAY_COUNT;
    const size_t count = how == WAY_BLOCKING ? BLOCKING_THREADS : 1;
    for (worker_thread *each = threads; each < threads + count; each++) {
        *each = (worker_thread){ .client = client_of(bus, dice_next(&luck)), .how = how };
        each->client.other_payloads = 20;
        each->client.mishaps = 200;
        each->client.slow_handlers = how == WAY_BLOCKING ? 30 : 4;
        each->client.slow_ms_max = 3 * LEASE_MS / 2;
        each->client.only_reruns_abandon = true;
        REQUIRE(pthread_create(&each->handle, NULL, dispatch_until_stopped, each) == 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i].handle, NULL);
    idem_bus_close(bus);
}

static void start_worker(crew *team, uint32_t worker, dice *luck)
{
    const dice own = { dice_next(luck) };
    const pid_t child = test_fork();
    if (child == 0) {
        lure = &team->lures[worker];
        work(worker, own);
        exit(0);
    }
    team->pids[worker] = child;
}

crew *crew_start(const servers *store, history *log, bool ignores_tokens, dice *luck)
{
    shared = test_shared_memory(sizeof *shared);
    shared->store = store;
    shared->log = log;
    shared->ignores_tokens = ignores_tokens;
    for (uint32_t worker = 0; worker < WORKERS; worker++)
        start_worker(shared, worker, luck);
    return shared;
}

void crew_free(crew *team)
{
    munmap(team, sizeof *team);
}

void crew_replace(crew *team, uint32_t worker, dice *luck)
{
    REQUIRE(kill(team->pids[worker], SIGKILL) == 0);
    const int status = test_wait(team->pids[worker]);
    REQUIRE(status == 128 + SIGKILL || status == 0);
    start_worker(team, worker, luck);
}

static bool has_exited(pid_t child)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

void crew_stop(crew *team)
{
    team->stopping = true;
    for (uint32_t worker = 0; worker < WORKERS; worker++) {
        AWAIT(has_exited(team->pids[worker]));
        REQUIRE(test_wait(team->pids[worker]) == 0);
    }
}

static idem_status final_answer(client *auditor, uint32_t key)
{
    request asked = request_for(key);
    const int64_t deadline_ms = idem_now_ms() + PATIENCE_MS;
    for (;;) {
        const idem_status status = client_ask(auditor, asked);
        if (status == IDEM_ERR_KEY_REUSED && asked.payload == 0) {
            asked.payload = 1;
        } else if (status == IDEM_ERR_IN_PROGRESS || status == IDEM_ERR_STORE) {
            const bool key_is_stuck = idem_now_ms() > deadline_ms;
            REQUIRE(!key_is_stuck);
            test_sleep_ms(10);
        } else {
            return status;
        }
    }
}

uint64_t crew_audit(crew *team, uint64_t *key_count)
{
    const idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    client auditor = client_of(open_bus(&options, false), 0);
    uint64_t abandoned = 0;
    for (uint32_t kind = 0; kind < KEY_KINDS; kind++) {
        *key_count += team->keys[kind].used;
        for (uint32_t i = 0; i < team->keys[kind].used; i++)
            abandoned += final_answer(&auditor, i * KEY_KINDS + kind) == IDEM_ERR_ABANDONED;
    }
    idem_bus_close(auditor.bus);
    return abandoned;
}
