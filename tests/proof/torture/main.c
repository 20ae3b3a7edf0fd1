/* Runs real workers against real stores under faults, and has the checker judge each round. */
#include "../arguments.h"
#include "../checker.h"
#include "base/clock.h"
#include "base/common.h"
#include "faults.h"

#include <inttypes.h>
#include <stdlib.h>

/* A round has its own servers and history, which keeps restarts quick and memory bounded. */
enum { ROUND_EVENTS = 1 << 22, ROUND_FAULTS = 120, SABOTAGED_ROUND_FAULTS = 4 };

static const char *const names[] = { "redis", "cluster", "postgresql", "all", NULL };

typedef struct score {
    uint64_t answered;
    uint64_t faults;
    uint64_t keys;
    uint64_t abandoned;
} score;

typedef struct campaign {
    backend kind;
    bool sabotage;
    score goal;
    int64_t deadline_ms;
    score reached;
    tally seen;
    tormentor tormentor;
} campaign;

static bool reaches(const score *reached, uint64_t more_answered, const score *goal)
{
    return reached->answered + more_answered >= goal->answered && reached->faults >= goal->faults;
}

static bool goes_on(const campaign *run, uint64_t more_answered)
{
    return idem_now_ms() < run->deadline_ms &&
           (run->sabotage || !reaches(&run->reached, more_answered, &run->goal));
}

static void witness_commits(const servers *store, history *log)
{
    PGconn *const session = test_postgresql_connect(store->postgresql.url);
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

/* False if a promise was broken. */
static bool play_round(campaign *run)
{
    servers store;
    servers_start(&store, run->kind);
    history *const log = history_new(ROUND_EVENTS);
    crew *const team = crew_start(&store, log, run->sabotage, &run->tormentor.dice);
    run->tormentor.store = &store;
    run->tormentor.team = team;

    const uint64_t last_fault =
        run->reached.faults + (run->sabotage ? SABOTAGED_ROUND_FAULTS : ROUND_FAULTS);
    while (goes_on(run, team->answered) && run->reached.faults < last_fault &&
           log->last < log->capacity / 3)
        run->reached.faults += inflict_fault(&run->tormentor);
    heal_workers(&run->tormentor);
    crew_stop(team);
    run->reached.answered += team->answered;
    crew_audit(team);
    if (run->kind == BACKEND_POSTGRESQL)
        witness_commits(&store, log);
    crew_free(team);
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
    printf("%s: %" PRIu64 " dispatches answered under %" PRIu64 " faults, and no promise broken; "
           "%" PRIu64 " of %" PRIu64 " keys were left in doubt\n",
           name, reached->answered, reached->faults, reached->abandoned, reached->keys);
}

/* False if a promise was broken. */
static bool torture(campaign *run, score *total)
{
    do {
        if (!play_round(run))
            return false;
        print_score(names[run->kind], &run->reached);
    } while (goes_on(run, 0));

    tally_print(&run->seen, stdout);
    faults_print(&run->tormentor, stdout);
    if (!reaches(&run->reached, 0, &run->goal))
        puts("  The time ran out before the goal was reached.");
    REQUIRE(run->seen.runs > 0 && run->seen.replays > 0);
    total->answered += run->reached.answered;
    total->faults += run->reached.faults;
    total->keys += run->reached.keys;
    total->abandoned += run->reached.abandoned;
    return true;
}

int main(int argc, char **argv)
{
    uint64_t store = BACKENDS, dispatches = 1000000, faults = 1000, seconds = 1800, sabotage = 0;
    uint64_t seed = (uint64_t)time(NULL);
    read_arguments(
        argc, argv,
        (const argument[]){
            { "store", &store, .help = "what to run against (all, in equal shares)",
              .choices = names },
            { "dispatches", &dispatches,
              .help = "go on until this many have had an answer from the store (1000000)" },
            { "faults", &faults, .help = "and until this many faults have struck (1000)" },
            { "seconds", &seconds, .help = "but start no fault after this long (1800)" },
            { "seed", &seed,
              .help = "for the faults and the work; timing still varies (the time)" },
            { "sabotage", &sabotage,
              .help = "take out the owner-token check, and succeed only if a promise then breaks",
              .is_switch = true },
            { 0 },
        });
    printf("seed %" PRIu64 "\n", seed);

    const uint64_t shares = store == BACKENDS ? BACKENDS : 1;
    score total = { 0 };
    for (backend kind = 0; kind < BACKENDS; kind++) {
        campaign run = {
            .kind = kind,
            .sabotage = sabotage,
            .goal.answered = (dispatches + shares - 1) / shares,
            .goal.faults = (faults + shares - 1) / shares,
            .deadline_ms = idem_now_ms() + 1000 * idem_min((int64_t)(seconds / shares), INT32_MAX),
            .tormentor.dice = { seed + kind },
            .tormentor.answers_between = dispatches / (faults + 1),
        };
        if ((store == BACKENDS || store == kind) && !torture(&run, &total))
            return !sabotage;
    }
    if (store == BACKENDS)
        print_score("in all", &total);
    return (int)sabotage;
}
