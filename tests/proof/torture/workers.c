#include "workers.h"

#include "../witness.h"
#include "base/clock.h"
#include "store/open.h"
#include "tap.h"

#include <idem/postgresql.h>

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    BLOCKING_THREADS = 4,
    AUDITORS = 8,
    RECENT_KEYS = 24,
    LARGE_TEXT_BYTES = 20000, /* too much for an early reply */
    LINGER_MS = 50,
    GIVE_UP_MS = 60000,
    TTL_S = 86400,
};

typedef struct worker_thread {
    client client;
    way how;
    uint32_t share; /* of an audit */
    pthread_t handle;
} worker_thread;

static workload *shared;
static uint32_t self_index = WORKERS; /* below that in a worker */

static request request_for(uint32_t key)
{
    return (request){
        .key = key,
        .medium = key % KEY_KINDS / KEY_MEDIUM,
        .rerun = key & KEY_RERUN,
        .transactional = key & KEY_TRANSACTIONAL,
    };
}

uint32_t workload_new_key(workload *load, uint32_t kind)
{
    return load->keys[kind].used++ * KEY_KINDS + kind;
}

static uint32_t pick_key(dice *luck, const request *asked)
{
    const uint32_t kind = asked->medium * KEY_MEDIUM + asked->rerun * KEY_RERUN +
                          asked->transactional * KEY_TRANSACTIONAL;
    const uint32_t used = shared->keys[kind].used;
    const uint32_t roll = dice_below(luck, 100);
    uint32_t key;
    if (roll < 35 || used < RECENT_KEYS)
        key = workload_new_key(shared, kind);
    else if (roll < 65)
        key = (used - 1 - dice_below(luck, RECENT_KEYS)) * KEY_KINDS;
    else if (roll < 85)
        key = shared->keys[kind].retries[dice_below(luck, RETRIES)];
    else if (roll < 93)
        key = shared->keys[kind].spotlit[dice_below(luck, SPOTLIT)];
    else
        key = dice_below(luck, used) * KEY_KINDS;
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
    if (self_index < WORKERS && atomic_exchange(&shared->lures[self_index], 0)) {
        shared->keys[asked->key % KEY_KINDS].spotlit[by->run % SPOTLIT] = asked->key;
        test_sleep_ms(LINGER_MS);
    }
}

static void observe(void *context, const idem_notice *notice)
{
    witness_notice(context, notice);
    if (self_index == WORKERS)
        return;
    shared->notices[self_index][servers_shard_of(shared->store, &notice->id)][notice->kind]++;
    if (notice->kind == IDEM_NOTICE_STORE_ERROR)
        idem_error_set(&shared->last_errors[self_index], IDEM_ERR_STORE, "%s", notice->message);
}

/* A client of a new bus. */
static client open_client(idem_bus_options options, bool ignores_tokens)
{
    idem_store *store;
    idem_error error;
    const idem_store_settings settings = { .timeout_ms = options.timeout_ms };
    const int64_t deadline_ms = idem_now_ms() + GIVE_UP_MS;
    while (idem_store_open(&store, shared->store->url, &settings, &error) != IDEM_OK) {
        if (error.code != IDEM_ERR_STORE || idem_now_ms() > deadline_ms)
            test_die(__FILE__, __LINE__, error.message);
        test_sleep_ms(20);
    }
    witness_start(shared->log);
    options.ttl_s = TTL_S;
    options.observer = observe;
    return (client){
        .bus = tap_open_bus(store, &options, ignores_tokens),
        .store = store,
        .ttl_ms = TTL_S * 1000,
        .lease_ms = (uint32_t)options.lease_ms,
        .log = shared->log,
        .pick_key = pick_key,
        .note_retry = note_retry,
        .on_run = on_run,
        .text_max = LARGE_TEXT_BYTES,
    };
}

static void *dispatch_until_stopped(void *argument)
{
    worker_thread *const self = argument;
    dice *const luck = &self->client.dice;
    /* The other half of the history is for the audit. */
    while (!shared->stopping && shared->log->last < shared->log->capacity / 2) {
        const medium by = dice_chance(luck, 600) ? dice_below(luck, MEDIA) : MEDIUM_COMMAND;
        const request kind = client_pick_kind(&self->client, luck, by);
        const bool one_by_one = self->how == WAY_BLOCKING || kind.transactional ||
                                (self->how == WAY_BATCH && by == MEDIUM_HTTP);
        const size_t count = dice_between(luck, 1, one_by_one ? 6 : by == MEDIUM_EVENT ? 30 : 80);
        const size_t answered = client_dispatch(&self->client, self->how, kind, count);
        shared->answered += answered;
        /* Failovers take their time, and their servers need the processors. */
        const uint32_t pause_ms = has_replicas(shared->store->kind) ? 40 : 4;
        test_sleep_ms(answered < count ? 20 : dice_below(luck, pause_ms));
    }
    client_close(&self->client);
    return NULL;
}

static void work(uint32_t worker, dice luck)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    /* A write that waits for replicas waits for several syncs, one after another. */
    const uint32_t slowness = has_replicas(shared->store->kind) ? 3 : 1;
    options.lease_ms = slowness * LEASE_MS;
    options.timeout_ms = slowness * TIMEOUT_MS;
    options.wait_ms = dice_chance(&luck, 500) ? 5 : 0;
    options.max_connections = dice_between(&luck, 1, WORKER_CONNECTIONS_MAX);
    options.early_reply = worker == WORKERS - 1;

    const way how = worker % WAY_COUNT;
    client user = open_client(options, shared->ignores_tokens);
    user.reruns = 400;
    user.transactions = user.store->methods->begin ? 400 : 0;
    user.other_payloads = 20;
    user.mishaps = 200;
    user.nestings = 250;
    user.handoffs = 60;
    user.slow_handlers = how == WAY_BLOCKING ? 30 : 4;
    user.slow_ms_max = 3 * LEASE_MS / 2;

    worker_thread threads[BLOCKING_THREADS];
    const size_t count = how == WAY_BLOCKING ? BLOCKING_THREADS : 1;
    for (worker_thread *each = threads; each < threads + count; each++) {
        *each = (worker_thread){ .client = user, .how = how };
        each->client.dice = (dice){ dice_next(&luck) };
        REQUIRE(pthread_create(&each->handle, NULL, dispatch_until_stopped, each) == 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i].handle, NULL);
    idem_bus_close(user.bus);
}

static void start_worker(workload *load, uint32_t worker, dice *luck)
{
    const dice own = { dice_next(luck) };
    const pid_t child = test_fork();
    if (child == 0) {
        self_index = worker;
        work(worker, own);
        exit(0);
    }
    load->pids[worker] = child;
}

workload *workload_start(const servers *store, history *log, bool ignores_tokens, dice *luck)
{
    shared = test_shared_memory(sizeof *shared);
    shared->store = store;
    shared->log = log;
    shared->ignores_tokens = ignores_tokens;
    for (uint32_t worker = 0; worker < WORKERS; worker++)
        start_worker(shared, worker, luck);
    return shared;
}

void workload_free(workload *load)
{
    munmap(load, sizeof *load);
}

void workload_replace(workload *load, uint32_t worker, dice *luck)
{
    REQUIRE(kill(load->pids[worker], SIGKILL) == 0);
    const int status = test_wait(load->pids[worker]);
    REQUIRE(status == 128 + SIGKILL || status == 0);
    start_worker(load, worker, luck);
}

static bool has_exited(pid_t child)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

void workload_stop(workload *load)
{
    load->stopping = true;
    for (uint32_t worker = 0; worker < WORKERS; worker++) {
        AWAIT(has_exited(load->pids[worker]));
        REQUIRE(test_wait(load->pids[worker]) == 0);
    }
}

static void await_final_answer(client *auditor, uint32_t key)
{
    request asked = request_for(key);
    const int64_t deadline_ms = idem_now_ms() + GIVE_UP_MS;
    for (;;) {
        const idem_status status = client_ask(auditor, asked);
        if (status == IDEM_ERR_KEY_REUSED && asked.payload == 0) {
            asked.payload = 1;
        } else if (status == IDEM_ERR_IN_PROGRESS || status == IDEM_ERR_STORE) {
            const bool key_is_stuck = idem_now_ms() > deadline_ms;
            REQUIRE(!key_is_stuck);
            test_sleep_ms(10);
        } else {
            return;
        }
    }
}

static void *audit_share(void *argument)
{
    worker_thread *const self = argument;
    for (uint32_t kind = 0; kind < KEY_KINDS; kind++)
        for (uint32_t i = self->share; i < shared->keys[kind].used; i += AUDITORS)
            await_final_answer(&self->client, i * KEY_KINDS + kind);
    client_close(&self->client);
    return NULL;
}

void workload_audit(void)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = 10 * LEASE_MS;
    options.timeout_ms = 10 * TIMEOUT_MS;
    const client auditor = open_client(options, false);
    worker_thread threads[AUDITORS];
    for (uint32_t i = 0; i < AUDITORS; i++) {
        threads[i] = (worker_thread){ .client = auditor, .share = i };
        REQUIRE(pthread_create(&threads[i].handle, NULL, audit_share, &threads[i]) == 0);
    }
    for (uint32_t i = 0; i < AUDITORS; i++)
        pthread_join(threads[i].handle, NULL);
    idem_bus_close(auditor.bus);
}
