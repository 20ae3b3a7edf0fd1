/*
 * Workers make payouts while they are killed at random moments, and then the books are compared
 * with the bank's.
 *
 *     payouts [URL [KILLS [SEED]]]
 *
 * Each payout is dispatched once, and never retried. Whichever worker is alive finishes it.
 */
#include "bank.h"
#include "payouts.idem.h"

#include <idem/recovery.h>

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 3, KILL_GAP_MAX_US = 80000, LEASE_MS = 1000, STATEMENTS_MAX = 60 };

static struct {
    atomic_long sent, heard;
    atomic_bool dispatching[WORKERS]; /* for the count of kills that interrupt a payout */
} * notes;

static const char *url;
static int64_t account; /* a new one for each run */

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "payouts: %s\n", message);
    _exit(1);
}

/* A service needs none of these options. Here, crashes are constant and nobody wants to wait. */
static idem_bus *open_bus(void)
{
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = LEASE_MS;
    options.max_crashes = 100;
    idem_bus *bus;
    idem_error error;
    if (idem_bus_open(&bus, url, &options, &error) != IDEM_OK)
        die(error.message);
    return bus;
}

static idem_recovery *open_recovery(idem_bus *bus)
{
    idem_recovery_options options = IDEM_RECOVERY_OPTIONS_INIT;
    options.poll_ms = options.backoff_ms = 50;
    options.max_backoff_ms = 500;
    idem_recovery *recovery;
    idem_error error;
    if (idem_recovery_open(&recovery, bus, &payouts_map, &options, &error) != IDEM_OK)
        die(error.message);
    return recovery;
}

static _Noreturn void work(int worker)
{
    idem_bus *const bus = open_bus();
    open_recovery(bus);
    idem_reply reply = IDEM_REPLY_INIT;
    for (;; usleep(1000)) {
        const long number = ++notes->sent;
        const payout command = { account, number, .cents = 100 + number % 900,
                                 .iban = number % 10 ? "DE02120300000000202051" : "XX00" };
        notes->dispatching[worker] = true;
        const idem_status status = payout_dispatch(bus, &command, &reply);
        notes->dispatching[worker] = false;
        notes->heard += status == IDEM_OK;
    }
}

static pid_t start(int worker)
{
    const pid_t child = fork();
    if (child < 0)
        die("cannot fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(worker);
    }
    return child;
}

static void strike(pid_t child)
{
    int status;
    kill(child, SIGKILL);
    if (waitpid(child, &status, 0) != child || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        die("a worker failed");
}

/* Only kills that interrupt a payout count, so a slow machine gets as hard a test. */
static void work_under_fire(long kills, unsigned seed)
{
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        workers[i] = start(i);
    while (kills > 0) {
        usleep(rand_r(&seed) % KILL_GAP_MAX_US);
        const int victim = rand_r(&seed) % WORKERS;
        strike(workers[victim]);
        kills -= atomic_exchange(&notes->dispatching[victim], false);
        workers[victim] = start(victim);
    }
    for (int i = 0; i < WORKERS; i++)
        strike(workers[i]);
}

static funds read_account(int64_t number)
{
    idem_bus *const bus = open_bus();
    idem_reply reply = IDEM_REPLY_INIT;
    funds found;
    if (statement_dispatch(bus, &(statement){ account, number }, &found, &reply) != IDEM_OK)
        die(reply.error.message);
    idem_reply_free(&reply);
    idem_bus_close(bus);
    return found;
}

static void recover_for_a_while(void)
{
    idem_bus *const bus = open_bus();
    idem_recovery *const recovery = open_recovery(bus);
    usleep(2000 * LEASE_MS);
    idem_recovery_close(recovery);
    idem_bus_close(bus);
}

int main(int argc, char **argv)
{
    url = argc > 1 ? argv[1] : getenv("IDEM_TEST_URL");
    const long kills = argc > 2 ? strtol(argv[2], NULL, 10) : 20;
    if (!url || kills <= 0)
        die("usage: payouts URL [KILLS [SEED]], such as: payouts sqlite:payouts.db 1000");
    account = (int64_t)time(NULL) << 22 | getpid();
    notes = mmap(NULL, sizeof *notes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (notes == MAP_FAILED || !bank_open())
        die("out of memory");

    funds books = read_account(0);
    work_under_fire(kills, argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 1);
    for (int i = 1; i == 1 || (books.reserved != 0 && i < STATEMENTS_MAX); i++) {
        recover_for_a_while();
        books = read_account(i);
    }

    const bank_totals bank = bank_close();
    printf("%ld kills in mid-payout and %" PRId64 " timeouts; clients heard of %ld payments\n"
           "the bank made %" PRId64 ", of which %" PRId64 " were repeats, for %" PRId64 " cents\n"
           "the books have %" PRId64 " cents paid and %" PRId64 " still reserved\n",
           kills, bank.timeouts, (long)notes->heard, bank.payments, bank.repeated, bank.cents,
           books.paid, books.reserved);
    const bool right = bank.payments > 0 && bank.payments >= notes->heard && bank.repeated == 0 &&
                       books.paid == bank.cents && books.reserved == 0;
    puts(right ? "each payout was made once, and none is in doubt" : "THE BOOKS ARE WRONG");
    return !right;
}
