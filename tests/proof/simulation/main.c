/* Plays seeded schedules, and has the checker judge each. */
#include "../arguments.h"
#include "../checker.h"
#include "schedules.h"
#include "support/process.h"
#include "world.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { EVENTS_MAX = 1 << 16, SCHEDULES_TO_COVER_ALL = 200, REPLAY_EVERY = 50, SCHEDULE_S_MAX = 60 };

enum { STATES, DRIVERS, RECOVERY };

static const char *const levels[] = { "states", "drivers", "recovery", NULL };
static char how_to_replay[128];

/* A sanitizer, a deadlock, a spin or a failed requirement ends the program; its seed is still
 * wanted. */
static void name_seed(int signal_number)
{
    if (write(STDERR_FILENO, how_to_replay, strlen(how_to_replay)) >= 0)
        signal(signal_number, SIG_DFL);
    raise(signal_number);
}

typedef struct tallies {
    tally histories;
    payout_tally payouts;
} tallies;

static bool keeps_promises(uint64_t level, tallies *seen)
{
    if (level == RECOVERY)
        return play_recovery(&seen->payouts);
    (level == STATES ? play_states : play_drivers)();
    const violation found = check_history(world.log, &seen->histories);
    if (found.promise)
        violation_print(&found, world.log, stdout);
    return !found.promise;
}

/* Returns a summary of the history, which equal schedules share, or 0 if a promise was broken. */
static uint64_t play(uint64_t level, uint64_t seed, tallies *seen)
{
    snprintf(how_to_replay, sizeof how_to_replay,
             "Replay with: --level %s --seed %" PRIu64 " --schedules 1%s\n", levels[level], seed,
             world.sabotaged ? " --sabotage" : "");
    alarm(SCHEDULE_S_MAX);
    world_start(seed);
    if (!keeps_promises(level, seen))
        return 0;

    dice summary = world.dice;
    for (uint32_t number = 1; number <= world.log->last; number++) {
        const event *const happened = &world.log->events[number];
        summary.state = dice_next(&summary) + happened->kind + happened->call + happened->run +
                        (uint64_t)happened->time_ms;
    }
    return summary.state | 1;
}

static bool report_histories(const tally *seen, bool whole_buses)
{
    tally_print(seen, stdout);
    bool covered = !whole_buses ||
                   (seen->calls[MEDIUM_HTTP] && seen->consumed && seen->joined && seen->detached);
    covered = covered && seen->reruns && seen->commits && seen->replays && seen->unrecorded &&
              seen->statuses[IDEM_ERR_STORE];
    for (idem_status status = IDEM_OK; status <= IDEM_ERR_KEY_REUSED; status++)
        covered = covered && seen->statuses[status];
    return covered;
}

static bool report_payouts(const payout_tally *seen)
{
    payout_tally_print(seen, stdout);
    return seen->paid && seen->refused && seen->disowned && seen->recovered_runs &&
           seen->questions && seen->parked;
}

static void report(const tallies *seen, uint64_t level, bool must_cover_all)
{
    static const char *const faults[FAULT_KINDS] = {
        "refused operations",
        "lost operations",
        "late operations",
        "lost answers",
        "resent operations",
        "repeated operations",
        "dead transactions",
        "outages",
        "pauses",
        "crashes",
        "keys forgotten",
    };
    bool covered = level == RECOVERY ? report_payouts(&seen->payouts)
                                     : report_histories(&seen->histories, level == DRIVERS);
    for (fault kind = 0; kind < (level == RECOVERY ? FAULT_FORGET : FAULT_KINDS); kind++) {
        printf("  %12" PRIu64 " %s\n", world.faults[kind], faults[kind]);
        covered = covered && world.faults[kind];
    }
    REQUIRE(covered || !must_cover_all);
}

/* Only one thread runs at a time, and passing the turn is much faster within a core. */
static void stay_on_this_core(void)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

int main(int argc, char **argv)
{
    uint64_t level = 0, first_seed = 1, schedules = 1000000, sabotage = 0;
    read_arguments(
        argc, argv,
        (const argument[]){
            { "level", &level,
              .help = "the state machine alone (the default), whole buses, or their recoveries",
              .choices = levels },
            { "schedules", &schedules,
              .help = "how many to play (1000000); a single one prints its history" },
            { "seed", &first_seed, .help = "that of the first schedule (1); the others follow it" },
            { "sabotage", &sabotage,
              .help = "take out the owner-token check, or have a recovery pay without asking; "
                      "succeed only if a promise then breaks",
              .is_switch = true },
            { 0 },
        });
    world.log = history_new(EVENTS_MAX);
    world.sabotaged = sabotage;
    world.ignores_tokens = sabotage && level != RECOVERY;
    signal(SIGABRT, name_seed);
    signal(SIGALRM, name_seed);
    signal(SIGTERM, name_seed);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, name_seed);
#endif
    if (level != STATES)
        stay_on_this_core();

    tallies seen = { 0 };
    for (uint64_t seed = first_seed; seed < first_seed + schedules; seed++) {
        const uint64_t summary = play(level, seed, &seen);
        if (summary == 0) {
            fputs(how_to_replay, stdout);
            return !sabotage;
        }
        if (seed % REPLAY_EVERY == 0) {
            uint64_t faults[FAULT_KINDS];
            memcpy(faults, world.faults, sizeof faults);
            REQUIRE(play(level, seed, &(tallies){ 0 }) == summary);
            memcpy(world.faults, faults, sizeof faults);
        }
    }
    for (uint32_t key = 0; schedules == 1 && level != RECOVERY && key < WORLD_KEYS_MAX; key++) {
        printf("The history of key %u:\n", key);
        history_print(world.log, key, stdout);
    }
    how_to_replay[0] = '\0';
    printf("%" PRIu64 " schedules of %s, and no promise broken\n", schedules, levels[level]);
    report(&seen, level, schedules >= SCHEDULES_TO_COVER_ALL);
    return (int)sabotage;
}
