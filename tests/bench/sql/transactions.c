/* A transactional update with 64 in flight, from threads and from a loop, beside DBOS. */
#include "debits.idem.h"

#include "bench/measure.h"
#include "support/fixture.h"
#include "support/postgresql/cluster.h"

#include <idem/postgresql.h>

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { IN_FLIGHT = 64, ROUNDS = 3, CENTS = 1500 };

static const double round_seconds = 2;
static test_postgresql cluster;
static idem_bus *debits;
static idem_loop *loop;
static _Atomic uint64_t sent;
static double until;

/* Each has an account of its own, as in DBOS's benchmark. */
typedef struct caller {
    debit command;
    receipt result;
    idem_reply reply;
    pthread_t thread;
} caller;

static caller callers[IN_FLIGHT];

/* DBOS's driver prepares the statement on each connection too. */
idem_status take(idem_call *call, const debit *cmd, receipt *result)
{
    static _Atomic(PGconn *) prepared[IN_FLIGHT];
    PGconn *const session = idem_postgresql(call);
    size_t slot = 0;
    for (PGconn *seen = NULL; prepared[slot] != session; seen = NULL) {
        if (atomic_compare_exchange_strong(&prepared[slot], &seen, session))
            test_postgresql_run(session, "PREPARE debit AS "
                                         "UPDATE accounts SET cents = cents + $1 WHERE id = $2");
        else
            REQUIRE(++slot < IN_FLIGHT);
    }
    char cents[24], account[16];
    snprintf(cents, sizeof cents, "%lld", (long long)cmd->cents);
    snprintf(account, sizeof account, "%d", cmd->account);
    PGresult *const update =
        PQexecPrepared(session, "debit", 2, (const char *[]){ cents, account }, NULL, NULL, 0);
    REQUIRE(PQresultStatus(update) == PGRES_COMMAND_OK);
    PQclear(update);
    *result = (receipt){ cmd->number, cmd->cents };
    return IDEM_OK;
}

static bool next_command(caller *self)
{
    if (bench_seconds() >= until)
        return false;
    self->command = (debit){ ++sent, (int)(self - callers), CENTS };
    return true;
}

static void check(const idem_reply *answer)
{
    if (answer->status != IDEM_OK || !answer->recorded || answer->replayed)
        test_die(__FILE__, __LINE__, answer->error.message);
}

static void *dispatch_until_time(void *context)
{
    for (caller *const self = context; next_command(self); check(&self->reply))
        debit_dispatch(debits, &self->command, &self->result, &self->reply);
    return NULL;
}

static void on_threads(void)
{
    for (caller *each = callers; each < callers + IN_FLIGHT; each++)
        REQUIRE(pthread_create(&each->thread, NULL, dispatch_until_time, each) == 0);
    for (caller *each = callers; each < callers + IN_FLIGHT; each++)
        pthread_join(each->thread, NULL);
}

static void submit_next(void *context, idem_reply *answer)
{
    caller *const self = context;
    if (answer)
        check(answer);
    if (next_command(self))
        REQUIRE(debit_submit(loop, &self->command, &self->result, &self->reply, submit_next,
                             self) == IDEM_OK);
}

static void on_a_loop(void)
{
    REQUIRE(idem_loop_open(&loop, debits, NULL, NULL) == IDEM_OK);
    for (caller *each = callers; each < callers + IN_FLIGHT; each++)
        submit_next(each, NULL);
    while (bench_seconds() < until) {
        poll(&(struct pollfd){ idem_loop_fd(loop), POLLIN, 0 }, 1, idem_loop_timeout_ms(loop));
        idem_loop_process(loop);
    }
    idem_loop_close(loop);
}

static double run_idem(void *looping)
{
    const uint64_t before = sent;
    const double start = bench_seconds();
    until = start + round_seconds;
    (*(bool *)looping ? on_a_loop : on_threads)();
    return (double)(sent - before) / (bench_seconds() - start);
}

static double run_dbos(void *unused)
{
    (void)unused;
    const char *const peers = getenv("IDEM_PEERS");
    REQUIRE(peers);
    int exit_code;
    const char *const output =
        test_run((const char *[]){ "node", text_of("%s/dbos.mjs", peers), "--pg-port",
                                   text_of("%d", cluster.port), "--mode", "transaction",
                                   "--inflight", text_of("%d", IN_FLIGHT), "--seconds", "2", NULL },
                 &exit_code);
    if (exit_code != 0)
        test_die(__FILE__, __LINE__, output);
    return bench_number_after(output, "\"ops_per_s\":");
}

int main(void)
{
    cluster = test_postgresql_start(true);
    PGconn *const session = test_postgresql_connect(cluster.url);
    test_postgresql_run(session,
                        text_of("CREATE TABLE accounts AS SELECT generate_series(0, %d) AS "
                                "id, 0::bigint AS cents;"
                                "ALTER TABLE accounts ADD PRIMARY KEY (id)",
                                IN_FLIGHT));
    REQUIRE(idem_bus_open(&debits, cluster.url, NULL, NULL) == IDEM_OK);
    bench_compare("a transactional update, 64 in flight", "per s", ROUNDS,
                  (const bench_contender[]){
                      { "DBOS", run_dbos, NULL },
                      { "idem, from threads", run_idem, &(bool){ false } },
                      { "idem, from a loop", run_idem, &(bool){ true } },
                      { 0 },
                  });
    REQUIRE(test_postgresql_run(session, "SELECT sum(cents) FROM accounts") ==
            (long long)sent * CENTS);
    for (caller *each = callers; each < callers + IN_FLIGHT; each++)
        idem_reply_free(&each->reply);
    idem_bus_close(debits);
    PQfinish(session);
    test_postgresql_stop(&cluster);
    return 0;
}
