/* Kills real workers in mid-payout, on real stores. No client retries, so recoveries must finish.
 */
#include "../arguments.h"
#include "../payouts/payer.h"
#include "servers.h"
#include "support/fixture.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

enum {
    WORKERS = 3,
    CLIENTS = 2,
    BYSTANDERS = 6, /* of the poison */
    LEASE_MS = 500,
    TIMEOUT_MS = 1000,
    KILL_GAP_MS_MAX = 80,
    OTHER_FAULT_EVERY = 10,
    PAYOUTS_MAX = 1 << 22,
    SETTLE_MS_MAX = 120 * 1000,
};

enum { SQLITE = BACKEND_SENTINEL, ALL };

static const char *const names[] = { "redis", "cluster", "postgresql", "sqlite", "all", NULL };

/* What the workers share with their parent. */
static struct {
    atomic_bool closing;   /* no more payouts are to be sent */
    atomic_bool poisoning; /* one worker is left, with the default `max_crashes` */
    atomic_int poison_turn;
    atomic_int running[WORKERS];
} * notes;

static servers store;
static payer habits;
static dice luck;
static pid_t workers[WORKERS];

/* Workers */

static void crash(payer *self)
{
    (void)self;
    raise(SIGKILL);
}

static void *send_payouts(void *argument)
{
    payer *const self = argument;
    dice own = { self->books->dice++ };
    const int turn = notes->poisoning ? notes->poison_turn++ : INT32_MAX;
    if (turn <= BYSTANDERS)
        payer_send_one(self, turn == BYSTANDERS);
    while (!notes->closing && payer_send(self, &own))
        test_sleep_ms(dice_below(&own, 10));
    return NULL;
}

static _Noreturn void work(uint32_t worker)
{
    idem_store *opened;
    const idem_store_settings settings = { .timeout_ms = TIMEOUT_MS };
    AWAIT(idem_store_open(&opened, store.url, &settings, &(idem_error){ 0 }) == IDEM_OK);

    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = LEASE_MS;
    options.timeout_ms = notes->poisoning ? 0 : TIMEOUT_MS;
    options.max_connections = 3;
    options.max_crashes = notes->poisoning ? 0 : UINT8_MAX;
    options.seal_keys = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";
    idem_recovery_options recovery_options = IDEM_RECOVERY_OPTIONS_INIT;
    recovery_options.poll_ms = recovery_options.backoff_ms = 50;
    recovery_options.max_backoff_ms = 400;
    payer self = habits;
    self.running = &notes->running[worker];
    self.transactions = opened->methods->begin && worker == 1;
    payer_open(&self, opened, options, &recovery_options);

    for (int i = 0; i < (notes->poisoning ? BYSTANDERS + 1 : CLIENTS); i++) {
        pthread_t client;
        REQUIRE(pthread_create(&client, NULL, send_payouts, &self) == 0);
    }
    for (;;)
        test_sleep_ms(1000);
}

static void start_worker(uint32_t worker)
{
    notes->running[worker] = 0;
    workers[worker] = test_fork();
    if (workers[worker] == 0)
        work(worker);
}

/* Whether it was in the middle of a payout. */
static bool kill_worker(uint32_t worker)
{
    REQUIRE(kill(workers[worker], SIGKILL) == 0 && test_wait(workers[worker]) == 128 + SIGKILL);
    return notes->running[worker] > 0;
}

/* Faults */

typedef struct score {
    uint64_t kills, stops, cuts, restarts;
} score;

static void inflict_other_fault(score *reached)
{
    const uint32_t kind = store.count == 0 ? 0 : dice_below(&luck, 5);
    if (kind < 2) {
        const pid_t stopped = workers[dice_below(&luck, WORKERS)];
        REQUIRE(kill(stopped, SIGSTOP) == 0);
        test_sleep_ms(dice_between(&luck, LEASE_MS / 2, 3 * LEASE_MS / 2));
        REQUIRE(kill(stopped, SIGCONT) == 0);
        reached->stops++;
    } else if (kind < 4) {
        store.proxies[dice_below(&luck, store.count)]->cut_answers = 3;
        reached->cuts++;
    } else {
        servers_restart(&store, dice_below(&luck, store.count));
        reached->restarts++;
    }
}

static score work_under_fire(uint64_t kills)
{
    score reached = { 0 };
    while (reached.kills < kills) {
        test_sleep_ms(dice_below(&luck, KILL_GAP_MS_MAX));
        const uint32_t victim = dice_below(&luck, WORKERS);
        AWAIT(notes->running[victim] > 0);
        const bool counts = kill_worker(victim);
        start_worker(victim);
        reached.kills += counts;
        if (counts && reached.kills % OTHER_FAULT_EVERY == 0)
            inflict_other_fault(&reached);
    }
    for (uint32_t i = 0; i < store.count; i++)
        store.proxies[i]->cut_answers = 0;
    return reached;
}

/* On a connection of its own, which no worker may inherit. */
static backlog read_backlog(void)
{
    idem_connection *auditor;
    AWAIT(test_store_open(&auditor, store.url, (idem_store_settings){ .timeout_ms = 5000 },
                          &(idem_error){ 0 }) == IDEM_OK);
    const backlog found = backlog_of(auditor);
    test_store_close(auditor);
    return found;
}

/* Wait until nothing is unfinished, and start the first worker again whenever it has crashed. */
static void await_recovery(size_t parked)
{
    const int64_t limit_ms = test_now_ms() + SETTLE_MS_MAX;
    for (backlog left = { SIZE_MAX, 0 };
         (left.unfinished > 0 || left.parked < parked) && test_now_ms() < limit_ms;
         left = read_backlog()) {
        test_sleep_ms(100);
        int status;
        if (waitpid(workers[0], &status, WNOHANG) == workers[0]) {
            REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
            start_worker(0);
        }
    }
}

/* False if a promise was broken. */
static bool torture(const char *name, uint64_t kills)
{
    notes = test_shared_memory(sizeof *notes);
    habits.books = books_new(PAYOUTS_MAX, dice_next(&luck));
    habits.mishaps = 100;
    habits.slow_ms_min = 0;
    habits.slow_ms_max = 8;
    for (uint32_t worker = 0; worker < WORKERS; worker++)
        start_worker(worker);
    const score reached = work_under_fire(kills);
    for (uint32_t worker = 0; worker < WORKERS; worker++)
        kill_worker(worker);

    /* The last claims of the dead may still be on their way. */
    notes->closing = true;
    start_worker(0);
    test_sleep_ms(LEASE_MS);
    await_recovery(0);
    kill_worker(0);

    /* The others are slower than the poison, so they die with it whenever they run beside it. */
    notes->poisoning = !habits.never_asks;
    habits.mishaps = 0;
    habits.slow_ms_min = habits.slow_ms_max = 40;
    start_worker(0);
    await_recovery(notes->poisoning);
    kill_worker(0);

    payout_tally seen = { 0 };
    const bool kept = books_audit(habits.books, read_backlog(), &seen, stdout);
    if (kept) {
        printf("%s: %" PRIu64 " kills in mid-payout, %" PRIu64 " stopped workers, %" PRIu64
               " bursts of lost answers and %" PRIu64 " server restarts; no promise broken, and "
               "none left in doubt\n",
               name, reached.kills, reached.stops, reached.cuts, reached.restarts);
        payout_tally_print(&seen, stdout);
        printf("  %12u crashes before it was parked\n", habits.books->poison_runs);
        REQUIRE(seen.paid > 0 && seen.recovered_runs > 0);
    }
    books_free(habits.books);
    munmap(notes, sizeof *notes);
    return kept;
}

static bool torture_on(uint64_t kind, uint64_t kills)
{
    if (kind != SQLITE) {
        servers_start(&store, kind, false);
        const bool kept = torture(names[kind], kills);
        servers_stop(&store);
        return kept;
    }
    const test_folder folder = test_folder_make();
    store.count = 0;
    snprintf(store.url, sizeof store.url, "sqlite:%s/idem.db", folder.path);
    const bool kept = torture(names[kind], kills);
    test_folder_remove(&folder);
    return kept;
}

int main(int argc, char **argv)
{
    uint64_t kind = ALL, kills = 1000, sabotage = 0, seed = (uint64_t)time(NULL);
    read_arguments(
        argc, argv,
        (const argument[]){
            { "store", &kind, .help = "what to run against (all, one by one)", .choices = names },
            { "kills", &kills, .help = "on each store, in the middle of a payout (1000)" },
            { "seed", &seed,
              .help = "for the faults and the work; timing still varies (the time)" },
            { "sabotage", &sabotage,
              .help = "have a recovery pay without asking; succeed only if a promise then breaks",
              .is_switch = true },
            { 0 },
        });
    printf("seed %" PRIu64 "\n", seed);
    luck = (dice){ seed };
    habits = (payer){ .never_asks = sabotage, .crash = crash };
    for (uint64_t each = 0; each < ALL; each++)
        if ((kind == each || kind == ALL) && !torture_on(each, kills))
            return !sabotage;
    return (int)sabotage;
}
