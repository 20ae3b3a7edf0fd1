/*
 * Workers move money while they are killed at random moments, and then the books are audited.
 *
 *     ledger [URL [KILLS [SEED]]]
 *
 * Two workers serve each client, so every transfer is also sent twice at once. A client sends the
 * same transfer until it hears the outcome. Its notes are in shared memory, and outlive the
 * workers.
 */
#include "ledger.idem.h"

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

enum { CLIENTS = 2, WORKERS = 2 * CLIENTS, TRANSFERS_MAX = 1 << 22, KILL_GAP_MAX_US = 30000 };

/* What a client has heard of a transfer: nothing, a rejection, or else the balance plus one. */
enum { UNHEARD = 0, REJECTED = -1 };

static struct {
    atomic_bool closing;
    atomic_long current[CLIENTS];     /* the number of the transfer that each client is sending */
    atomic_bool dispatching[WORKERS]; /* for the count of kills that interrupt one */
    atomic_long heard[TRANSFERS_MAX];
} * notes;

static const char *url;
static int64_t run; /* keeps this run's accounts and keys apart from earlier ones */
static unsigned seed;

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "ledger: %s\n", message);
    _exit(1);
}

static idem_bus *open_bus(void)
{
    idem_bus *bus;
    idem_error error;
    if (idem_bus_open(&bus, url, NULL, &error) != IDEM_OK)
        die(error.message);
    return bus;
}

static transfer transfer_numbered(long number)
{
    unsigned state = seed + (unsigned)number * 2654435761U;
    const int from = rand_r(&state) % ACCOUNTS;
    const int to = (from + 1 + rand_r(&state) % (ACCOUNTS - 1)) % ACCOUNTS;
    return (transfer){ run, number, from, to, .amount = 1 + rand_r(&state) % 400 };
}

static long send_until_heard(idem_bus *bus, const transfer *command, idem_reply *reply)
{
    for (int faults = 0; faults < 100; usleep(500)) {
        receipt result;
        const idem_status status = transfer_dispatch(bus, command, &result, reply);
        if (status == IDEM_OK)
            return result.balance + 1;
        if (status == IDEM_ERR_REJECTED)
            return REJECTED;
        faults += status != IDEM_ERR_IN_PROGRESS;
    }
    die(reply->error.message);
}

static _Noreturn void work(int worker)
{
    idem_bus *bus = open_bus();
    idem_reply reply = IDEM_REPLY_INIT;
    atomic_long *current = &notes->current[worker % CLIENTS];
    for (bool last = false; !last;) {
        last = notes->closing;
        long number = *current;
        const transfer command = transfer_numbered(number);
        notes->dispatching[worker] = true;
        const long outcome = send_until_heard(bus, &command, &reply);
        notes->dispatching[worker] = false;

        long earlier = UNHEARD;
        if (!atomic_compare_exchange_strong(&notes->heard[number], &earlier, outcome) &&
            earlier != outcome)
            die("one transfer had two different outcomes");
        if (!last && number + CLIENTS < TRANSFERS_MAX)
            atomic_compare_exchange_strong(current, &number, number + CLIENTS);
    }
    idem_reply_free(&reply);
    idem_bus_close(bus);
    _exit(0);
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

static void reap(pid_t child)
{
    int status;
    if (waitpid(child, &status, 0) != child ||
        !(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)))
        die("a worker failed");
}

/* Only kills that interrupt a dispatch count, so a slow machine gets as hard a test. */
static void work_under_fire(long kills)
{
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        workers[i] = start(i);
    for (unsigned state = seed; kills > 0;) {
        usleep(rand_r(&state) % KILL_GAP_MAX_US);
        const int victim = rand_r(&state) % WORKERS;
        kill(workers[victim], SIGKILL);
        reap(workers[victim]);
        kills -= atomic_exchange(&notes->dispatching[victim], false);
        workers[victim] = start(victim);
    }
    notes->closing = true;
    for (int i = 0; i < WORKERS; i++)
        reap(workers[i]);
}

/* The books as they would be if each transfer that a client heard of had been made once. */
static report expected_books(long *rejected)
{
    report books = { 0 };
    for (int i = 0; i < ACCOUNTS; i++)
        books.balances[i] = OPENING_BALANCE;
    for (int client = 0; client < CLIENTS; client++) {
        for (long number = client; number <= notes->current[client]; number += CLIENTS) {
            const transfer made = transfer_numbered(number);
            *rejected += notes->heard[number] == REJECTED;
            if (notes->heard[number] > 0) {
                books.entries = ++books.transfers;
                books.balances[made.from] -= made.amount;
                books.balances[made.to] += made.amount;
            }
        }
    }
    return books;
}

int main(int argc, char **argv)
{
    url = argc > 1 ? argv[1] : getenv("IDEM_TEST_URL");
    const long kills = argc > 2 ? strtol(argv[2], NULL, 10) : 40;
    seed = argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 1;
    if (!url || kills <= 0)
        die("usage: ledger URL [KILLS [SEED]], such as: ledger sqlite:ledger.db 1000");
    run = (int64_t)time(NULL) << 22 | getpid();
    notes = mmap(NULL, sizeof *notes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (notes == MAP_FAILED)
        die("out of memory");
    for (int client = 0; client < CLIENTS; client++)
        notes->current[client] = client;

    idem_reply reply = IDEM_REPLY_INIT;
    idem_bus *bus = open_bus();
    if (open_books_dispatch(bus, &(open_books){ run }, &reply) != IDEM_OK)
        die(reply.error.message);
    idem_bus_close(bus);

    work_under_fire(kills);

    report found;
    bus = open_bus();
    if (audit_dispatch(bus, &(audit){ run }, &found, &reply) != IDEM_OK)
        die(reply.error.message);
    idem_reply_free(&reply);
    idem_bus_close(bus);

    long rejected = 0;
    const report expected = expected_books(&rejected);
    printf("%ld kills in mid-dispatch; clients heard of %" PRId64 " transfers and %ld rejections\n"
           "the books have %" PRId64 " entries for %" PRId64 " transfers\n",
           kills, expected.transfers, rejected, found.entries, found.transfers);
    bool right = found.entries == expected.entries && found.transfers == expected.transfers;
    for (int i = 0; i < ACCOUNTS; i++)
        right = right && found.balances[i] == expected.balances[i];
    puts(right ? "every balance is right: each transfer was made exactly once"
               : "THE BOOKS ARE WRONG");
    return !right;
}
