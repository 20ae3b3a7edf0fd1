/*
 *     bench-recovery recovery [ROUNDS]   finish killed three-step commands, beside DBOS
 *     bench-recovery durable [ROUNDS]    durable commands with 64 in flight, beside DBOS
 *     bench-recovery sealing             what sealing adds to a dispatch
 *
 * The first two use one PostgreSQL with fsync. DBOS takes seconds to warm up, so ROUNDS is 1.
 */
#include "payments.idem.h"

#include "bench/measure.h"
#include "support/fixture.h"
#include "support/postgresql/cluster.h"

#include <idem/recovery.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { KILLED = 1000, FINISHED = 1000000, IN_FLIGHT = 64, VICTIM_LEASE_MS = 1000 };

#define SEAL_KEY "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

static test_postgresql cluster;
static bool is_victim;
static struct {
    _Atomic uint64_t numbers, step_runs, stalled;
} * counts;

static payment pay(uint64_t number, int64_t amount)
{
    payment made = { .amount = amount };
    snprintf(made.id, sizeof made.id, "pay_%012" PRIx64, number);
    counts->step_runs++;
    return made;
}

idem_status run_step(idem_call *call, const workflow_step *cmd, payment *result)
{
    (void)call;
    if (is_victim && cmd->index == 1) {
        counts->stalled++;
        test_sleep_ms(3600 * 1000);
    }
    *result = pay(cmd->number, cmd->amount);
    return IDEM_OK;
}

idem_status run_workflow(idem_call *call, const workflow *cmd, payment *result)
{
    if (cmd->steps == 0)
        *result = pay(cmd->number, cmd->amount);
    idem_status status = IDEM_OK;
    for (int i = 0; i < cmd->steps && status == IDEM_OK; i++)
        status = workflow_step_dispatch(idem_call_bus(call),
                                        &(workflow_step){ cmd->number, i, cmd->amount }, result,
                                        idem_call_reply(call));
    return status;
}

typedef struct contender {
    const char *table; /* NULL: the memory store */
    const char *seal_keys;
    int steps;
    bool replays;
    idem_bus *bus;
    double until;
} contender;

static idem_bus *open_bus(const contender *who)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.seal_keys = who->seal_keys;
    options.lease_ms = is_victim ? VICTIM_LEASE_MS : 0;
    idem_bus *bus;
    idem_error error;
    if (idem_bus_open(&bus,
                      who->table ? text_of("%s?table=%s", cluster.url, who->table) : "memory:",
                      &options, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return bus;
}

/* At least one. */
static void *send_workflows(void *context)
{
    const contender *const who = context;
    idem_reply reply = IDEM_REPLY_INIT;
    do {
        const workflow command = { counts->numbers++, "acct_1042", 1500, "EUR", who->steps };
        payment result;
        REQUIRE(workflow_dispatch(who->bus, &command, &result, &reply) == IDEM_OK);
        REQUIRE(reply.recorded && !reply.replayed && result.amount == command.amount);
    } while (bench_seconds() < who->until);
    idem_reply_free(&reply);
    return NULL;
}

/* Returns their rate. */
static double send_on_threads(contender *who, int count, double seconds)
{
    pthread_t threads[KILLED];
    const uint64_t first = counts->numbers;
    const double start = bench_seconds();
    who->until = start + seconds;
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, send_workflows, who) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return (double)(counts->numbers - first) / (bench_seconds() - start);
}

static double run_dbos(const char *mode, const char *figure)
{
    const char *const peers = getenv("IDEM_PEERS");
    REQUIRE(peers);
    int exit_code;
    const char *const output = test_run(
        (const char *[]){ "node", text_of("%s/dbos.mjs", peers), "--pg-port",
                          text_of("%d", cluster.port), "--mode", mode, "--inflight",
                          text_of("%d", IN_FLIGHT), "--workflows", text_of("%d", KILLED), NULL },
        &exit_code);
    if (exit_code != 0)
        test_die(__FILE__, __LINE__, output);
    return bench_number_after(output, figure);
}

/* Recovery */

static void kill_in_second_step(contender *who)
{
    counts->stalled = 0;
    const pid_t victim = test_fork();
    if (victim == 0) {
        is_victim = true;
        who->bus = open_bus(who);
        send_on_threads(who, KILLED, 0);
    }
    AWAIT(counts->stalled == KILLED);
    test_kill(victim);
    test_sleep_ms(VICTIM_LEASE_MS + 100);
}

/* From opening the bus, as DBOS is timed from its launch. */
static double recover(void *context)
{
    kill_in_second_step(context);
    counts->step_runs = 0;
    const double start = bench_seconds();
    idem_bus *const bus = open_bus(context);
    idem_recovery *recovery;
    REQUIRE(idem_recovery_open(&recovery, bus, &payments_map, NULL, NULL) == IDEM_OK);
    AWAIT(idem_bus_count(bus, IDEM_NOTICE_RECORDED) == 3 * KILLED); /* two steps and the whole */
    const double elapsed_ms = 1000 * (bench_seconds() - start);
    idem_recovery_close(recovery);
    idem_bus_close(bus);
    REQUIRE(counts->step_runs == 2 * KILLED);
    return elapsed_ms;
}

static double recover_with_dbos(void *context)
{
    (void)context;
    return run_dbos("recovery", "\"max_us\":") / 1000;
}

static void fill(const contender *who)
{
    idem_bus_close(open_bus(who));
    PGconn *const session = test_postgresql_connect(cluster.url);
    test_postgresql_run(
        session, text_of("INSERT INTO %s SELECT id, 1, 3, 1, 2, extract(epoch FROM now()) * 1000 + "
                         "80000000, 0, 0, id, '', 'an outcome of about the usual length' FROM "
                         "(SELECT uuid_send(gen_random_uuid()) AS id FROM generate_series(1, %d) "
                         "ORDER BY 1) AS ids",
                         who->table, FINISHED));
    test_postgresql_run(session, "VACUUM ANALYZE");
    test_postgresql_run(session, "CHECKPOINT");
    PQfinish(session);
}

static void compare_recovery(int rounds)
{
    contender empty = { .table = "empty", .steps = 3 }, full = { .table = "filled", .steps = 3 };
    fill(&full);
    bench_compare("finishing 1,000 killed three-step commands", "ms", rounds,
                  (const bench_contender[]){
                      { "DBOS", recover_with_dbos, NULL },
                      { "idem", recover, &empty },
                      { "idem, among 1,000,000 records", recover, &full },
                      { 0 },
                  });
}

/* Durable commands */

static double sustain(void *context)
{
    contender *const who = context;
    who->bus = open_bus(who);
    send_on_threads(who, IN_FLIGHT, 0.3);
    const uint64_t first = counts->numbers;
    counts->step_runs = 0;
    const double rate = send_on_threads(who, IN_FLIGHT, 1.5);
    REQUIRE(counts->step_runs == (counts->numbers - first) * (who->steps ? who->steps : 1));
    idem_bus_close(who->bus);
    return rate;
}

static double sustain_with_dbos(void *context)
{
    const contender *const who = context;
    return run_dbos(who->steps == 1 ? "one-step" : "three-steps", "\"ops_per_s\":");
}

static void compare_durable(int rounds)
{
    contender none = { .table = "none" }, one = { .table = "one", .steps = 1 };
    contender three = { .table = "three", .steps = 3 };
    contender sealed = { .table = "sealed", .steps = 3, .seal_keys = SEAL_KEY };
    bench_compare("durable commands of one step, 64 in flight", "per s", rounds,
                  (const bench_contender[]){
                      { "idem", sustain, &one },
                      { "idem, with the step in the handler", sustain, &none },
                      { "DBOS", sustain_with_dbos, &one },
                      { 0 },
                  });
    bench_compare("durable commands of three steps, 64 in flight", "per s", rounds,
                  (const bench_contender[]){
                      { "idem", sustain, &three },
                      { "idem, sealed", sustain, &sealed },
                      { "DBOS", sustain_with_dbos, &three },
                      { 0 },
                  });
}

/* Sealing, on the memory store, where nothing hides it */

static double time_dispatch(void *context)
{
    enum { COUNT = 10000 };
    const contender *const who = context;
    idem_bus *const bus = open_bus(who);
    idem_reply reply = IDEM_REPLY_INIT;
    payment result;
    double start = 0;
    for (int pass = 0; pass <= who->replays; pass++) {
        start = bench_seconds();
        for (uint64_t i = 0; i < COUNT; i++) {
            if (who->steps == 0)
                workflow_dispatch(bus, &(workflow){ i, "acct_1042", 1500, "EUR", 0 }, &result,
                                  &reply);
            else
                workflow_step_dispatch(bus, &(workflow_step){ i, 0, 1500 }, &result, &reply);
            REQUIRE(reply.status == IDEM_OK && reply.replayed == pass);
        }
    }
    const double each_ns = 1e9 * (bench_seconds() - start) / COUNT;
    idem_reply_free(&reply);
    idem_bus_close(bus);
    return each_ns;
}

static void compare_sealing(const char *work, contender open)
{
    contender sealed = open;
    sealed.seal_keys = SEAL_KEY;
    bench_compare(work, "ns", 11,
                  (const bench_contender[]){
                      { "sealed", time_dispatch, &sealed },
                      { "not sealed", time_dispatch, &open },
                      { 0 },
                  });
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    counts = test_shared_memory(sizeof *counts);
    if (strcmp(argv[1], "sealing") == 0) {
        compare_sealing("first dispatch, in memory", (contender){ .steps = 1 });
        compare_sealing("replay, in memory", (contender){ .steps = 1, .replays = true });
        compare_sealing("first dispatch of a durable command, in memory", (contender){ 0 });
        return 0;
    }
    const int rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
    const bool recovers = strcmp(argv[1], "recovery") == 0;
    REQUIRE(rounds > 0 && (recovers || strcmp(argv[1], "durable") == 0));
    cluster = test_postgresql_start(true);
    (recovers ? compare_recovery : compare_durable)(rounds);
    test_postgresql_stop(&cluster);
    return 0;
}
