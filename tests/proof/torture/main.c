/* Runs real workers against real stores under faults, and has the checker judge each round. */
#include "../arguments.h"
#include "../checker.h"
#include "base/clock.h"
#include "base/common.h"
#include "failovers.h"
#include "faults.h"

#include <inttypes.h>
#include <stdlib.h>

/* A round has its own servers and history, which keeps restarts quick and memory bounded. */
enum { ROUND_EVENTS = 1 << 22, ROUND_FAULTS = 120, SABOTAGED_ROUND_FAULTS = 4 };
enum { ROUND_FAILOVERS = 25, RELAXED_ROUND_FAILOVERS = 2 };

enum { FAILOVERS = BACKENDS, ALL };

static const char *const names[] = {
    "redis",     "cluster", "postgresql", "sentinel", "replicated-cluster", "replicated-postgresql",
    "failovers", "all",     NULL
};

typedef struct score {
    uint64_t answered;
    uint64_t faults;
    uint64_t failovers;
    uint64_t keys;
    uint64_t abandoned;
} score;

typedef struct campaign {
    backend kind;
    bool sabotage; /* of the tokens or, with replicas, of the URL */
    score goal;
    int64_t length_ms;
    int64_t deadline_ms;
    score reached;
    tally seen;
    nemesis nemesis;
    failover_tally failovers;
} campaign;

static bool reaches(const score *reached, uint64_t more_answered, const score *goal)
{
    return reached->answered + more_answered >= goal->answered && reached->faults >= goal->faults &&
           reached->failovers >= goal->failovers;
}

static bool goes_on(const campaign *run, uint64_t more_answered)
{
    return idem_now_ms() < run->deadline_ms &&
           (run->sabotage || !reaches(&run->reached, more_answered, &run->goal));
}

static void witness_commits(const test_postgresql *server, history *log)
{
    PGconn *const session = test_postgresql_connect(server->url);
    PGresult *const rows = PQexec(session, "SELECT run FROM ledger");
    REQUIRE(PQresultStatus(rows) == PGRES_TUPLES_OK);
    for (int row = 0; row < PQntuples(rows); row++) {
        const uint32_t run = (uint32_t)strtoul(PQgetvalue(rows, row, 0), NULL, 10);
        history_add(log,
                    (event){ .kind = EVENT_COMMIT, .call = log->events[run].call, .run = run });
    }
    PQclear(rows);
    PQfinish(session);
}

static void inflict_round(campaign *run, servers *store, workload *load)
{
    const uint64_t last_fault =
        run->reached.faults + (run->sabotage ? SABOTAGED_ROUND_FAULTS : ROUND_FAULTS);
    const uint64_t last_failover =
        run->reached.failovers + (run->sabotage ? RELAXED_ROUND_FAILOVERS : ROUND_FAILOVERS);
    run->nemesis.store = store;
    run->nemesis.load = load;
    while (goes_on(run, load->answered) && run->reached.faults < last_fault &&
           run->reached.failovers < last_failover && load->log->last < load->log->capacity / 3) {
        if (run->kind == BACKEND_REPLICATED_POSTGRESQL)
            fail_over_postgresql(&store->standbys, load, &run->nemesis.dice, &run->failovers);
        else if (has_replicas(run->kind))
            fail_over(&store->replication, load, &run->nemesis.dice, &run->failovers);
        else
            run->reached.faults += inflict_fault(&run->nemesis);
        run->reached.failovers = run->failovers.count;
    }
    heal_workers(&run->nemesis);
}

/* False if a promise was broken. */
static bool play_round(campaign *run)
{
    servers store;
    servers_start(&store, run->kind, run->sabotage);
    history *const log = history_new(ROUND_EVENTS);
    workload *const load =
        workload_start(&store, log, run->sabotage && !has_replicas(run->kind), &run->nemesis.dice);
    inflict_round(run, &store, load);
    workload_stop(load);
    run->reached.answered += load->answered;
    workload_audit();
    if (run->kind == BACKEND_POSTGRESQL)
        witness_commits(&store.postgresql, log);
    else if (run->kind == BACKEND_REPLICATED_POSTGRESQL)
        witness_commits(&store.standbys.nodes[store.standbys.primary], log);
    workload_free(load);
    servers_stop(&store);

    const violation found = check_history(log, &run->seen);
    run->reached.keys = run->seen.keys;
    run->reached.abandoned = run->seen.stranded;
    if (found.promise)
        violation_print(&found, log, stdout);
    history_free(log);
    return !found.promise;
}

static void print_score(const char *name, const score *reached)
{
    printf("%s: %" PRIu64 " dispatches answered under %" PRIu64 " faults and %" PRIu64
           " failovers, and no promise broken; "
           "%" PRIu64 " of %" PRIu64 " keys were left in doubt\n",
           name, reached->answered, reached->faults, reached->failovers, reached->abandoned,
           reached->keys);
}

/* False if a promise was broken. */
static bool torture(campaign *run)
{
    run->deadline_ms = idem_now_ms() + run->length_ms;
    do {
        if (!play_round(run))
            return false;
        print_score(names[run->kind], &run->reached);
    } while (goes_on(run, 0));

    tally_print(&run->seen, stdout);
    faults_print(&run->nemesis, stdout);
    failovers_print(&run->failovers, stdout);
    if (!reaches(&run->reached, 0, &run->goal))
        puts("  The time ran out before the goal was reached.");
    REQUIRE(run->seen.runs > 0 && run->seen.replays > 0);
    return true;
}

/* Failovers spend most of their time waiting, so two kinds go side by side. */
static bool torture_both(campaign *first, campaign *second)
{
    const pid_t child = test_fork();
    if (child == 0)
        exit(!torture(first));
    const bool kept = torture(second);
    const int status = test_wait(child);
    REQUIRE(status <= 1);
    return kept && status == 0;
}

static score sum(const campaign *runs)
{
    score total = { 0 };
    for (const campaign *run = runs; run < runs + BACKENDS; run++) {
        total.answered += run->reached.answered;
        total.faults += run->reached.faults;
        total.failovers += run->reached.failovers;
        total.keys += run->reached.keys;
        total.abandoned += run->reached.abandoned;
    }
    return total;
}

static uint64_t share(uint64_t whole, uint64_t shares)
{
    return (whole + shares - 1) / shares;
}

int main(int argc, char **argv)
{
    uint64_t store = ALL, dispatches = 1000000, faults = 1000, failovers = 300, seconds = 900;
    uint64_t sabotage = 0, seed = (uint64_t)time(NULL);
    read_arguments(
        argc, argv,
        (const argument[]){
            { "store", &store, .help = "what to run against (all, in equal shares)",
              .choices = names },
            { "dispatches", &dispatches,
              .help = "go on until this many have had an answer from the store (1000000)" },
            { "faults", &faults, .help = "and until this many faults have struck (1000)" },
            { "failovers", &failovers,
              .help = "or, on stores with replicas, until this many failovers (300)" },
            { "seconds", &seconds,
              .help = "but start no fault after this long on one store (900)" },
            { "seed", &seed,
              .help = "for the faults and the work; timing still varies (the time)" },
            { "sabotage", &sabotage,
              .help = "take out the owner-token check or, with replicas, do not wait for them; "
                      "succeed only if a promise then breaks",
              .is_switch = true },
            { 0 },
        });
    printf("seed %" PRIu64 "\n", seed);

    const backend first = store == ALL ? 0 : store == FAILOVERS ? BACKEND_SENTINEL : store;
    const backend end = store < BACKENDS ? store + 1 : BACKENDS;
    const uint64_t shares = store < BACKENDS ? 1 : BACKEND_SENTINEL;
    const uint64_t failover_shares = store < BACKENDS ? 1 : BACKENDS - BACKEND_SENTINEL;
    campaign *const runs = test_shared_memory(BACKENDS * sizeof *runs);
    for (backend kind = first; kind < end; kind++) {
        runs[kind] = (campaign){
            .kind = kind,
            .sabotage = sabotage,
            .goal = has_replicas(kind) ? (score){ .failovers = share(failovers, failover_shares) }
                                       : (score){ .answered = share(dispatches, shares),
                                                  .faults = share(faults, shares) },
            .length_ms = 1000 * idem_min((int64_t)seconds, INT32_MAX),
            .nemesis.dice = { seed + kind },
            .nemesis.answers_between = dispatches / (faults + 1),
        };
    }
    for (backend kind = first; kind < end; kind++) {
        const bool both = has_replicas(kind) && kind + 1 < end;
        if (!(both ? torture_both(&runs[kind], &runs[kind + 1]) : torture(&runs[kind])))
            return !sabotage;
        kind += both;
    }
    const score total = sum(runs);
    if (end - first > 1)
        print_score("in all", &total);
    return (int)sabotage;
}
