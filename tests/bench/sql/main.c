/*
 *     bench-sql sqlite|postgresql bare      dispatch against bare prepared statements
 *     bench-sql pgbouncer bare              the same, unprepared, with both through one pooler
 *     bench-sql sqlite|postgresql growth    1,000,000 stored records against 100,000
 *     bench-sql sqlite threads              64 threads against a batch, and against one caller
 */
#include "database.h"
#include "orders.idem.h"

#include "bench/measure.h"
#include "support/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { BATCH = 64, ROUNDS = 21 };

static double round_seconds = 0.05;
static const database *db;

typedef enum work_kind { FIRST, REPLAY, TRANSACTION } work_kind;

typedef struct contender {
    idem_bus *bus; /* NULL: bare statements */
    work_kind kind;
    int count;
    uint64_t placed, replayed, booked;
} contender;

idem_status place(idem_call *call, const place_order *cmd, order *result)
{
    (void)call;
    *result = (order){ cmd->number, cmd->amount };
    return IDEM_OK;
}

idem_status book(idem_call *call, const book_order *cmd, order *result)
{
    db->book(call);
    *result = (order){ cmd->number, cmd->amount };
    return IDEM_OK;
}

static order results[BATCH];
static idem_reply replies[BATCH];

static void place_orders(const contender *who, uint64_t first)
{
    place_order commands[BATCH];
    for (int i = 0; i < who->count; i++)
        commands[i] = (place_order){ first + i, 100 };
    const idem_status status =
        who->count == 1
            ? place_order_dispatch(who->bus, commands, results, replies)
            : place_order_dispatch_many(who->bus, commands, who->count, results, replies);
    REQUIRE(status == IDEM_OK && replies->recorded && replies->replayed == (who->kind == REPLAY));
}

static void work(contender *who)
{
    if (who->kind == TRANSACTION) {
        const book_order command = { (UINT64_C(1) << 32) + who->booked++, 100 };
        if (who->bus)
            REQUIRE(book_order_dispatch(who->bus, &command, results, replies) == IDEM_OK);
        else
            db->transact(command.number);
        return;
    }
    uint64_t *next = who->kind == FIRST ? &who->placed : &who->replayed;
    if (who->kind == REPLAY && who->replayed + who->count > who->placed)
        who->replayed = 0;
    if (who->bus)
        place_orders(who, *next);
    else
        (who->kind == FIRST ? db->claim_and_complete : db->read)(*next, who->count);
    *next += who->count;
}

static double timed_round(void *context)
{
    contender *who = context;
    const double start = bench_seconds();
    double done = 0, elapsed;
    do {
        for (int i = 0; i < 4; i++, done += who->count)
            work(who);
        elapsed = bench_seconds() - start;
    } while (elapsed < round_seconds);
    return done / elapsed;
}

static void compare(const char *first_name, contender *first, const char *second_name,
                    contender *second)
{
    static const struct {
        const char *name;
        work_kind kind;
        int count;
    } works[] = {
        { "first dispatch", FIRST, 1 },
        { "first dispatch, in batches of 64", FIRST, BATCH },
        { "replay", REPLAY, 1 },
        { "replay, in batches of 64", REPLAY, BATCH },
        { "transactional dispatch", TRANSACTION, 1 },
    };
    for (size_t i = 0; i < sizeof works / sizeof *works; i++) {
        first->kind = second->kind = works[i].kind;
        first->count = second->count = works[i].count;
        bench_compare(works[i].name, "per s", ROUNDS,
                      (const bench_contender[]){
                          { first_name, timed_round, first },
                          { second_name, timed_round, second },
                          { 0 },
                      });
    }
}

/* Threads that dispatch new keys until the time is up. */
typedef struct crowd {
    idem_bus *bus;
    work_kind kind;
    int threads;
    double until;
} crowd;

static _Atomic uint64_t crowd_number = UINT64_C(1) << 40;

static void *dispatch_until_time(void *context)
{
    const crowd *all = context;
    idem_reply reply = IDEM_REPLY_INIT;
    for (order result; bench_seconds() < all->until;) {
        const uint64_t number = crowd_number++;
        if (all->kind == TRANSACTION)
            book_order_dispatch(all->bus, &(book_order){ number, 100 }, &result, &reply);
        else
            place_order_dispatch(all->bus, &(place_order){ number, 100 }, &result, &reply);
        REQUIRE(reply.status == IDEM_OK && reply.recorded && !reply.replayed);
    }
    idem_reply_free(&reply);
    return NULL;
}

static double crowd_round(void *context)
{
    crowd *all = context;
    const uint64_t before = crowd_number;
    const double start = bench_seconds();
    all->until = start + round_seconds;
    pthread_t threads[BATCH];
    for (int i = 0; i < all->threads; i++)
        REQUIRE(pthread_create(&threads[i], NULL, dispatch_until_time, all) == 0);
    for (int i = 0; i < all->threads; i++)
        pthread_join(threads[i], NULL);
    return (double)(crowd_number - before) / (bench_seconds() - start);
}

static void compare_threads(idem_bus *bus)
{
    round_seconds = 0.25;
    bench_compare("first dispatch", "per s", ROUNDS / 3,
                  (const bench_contender[]){
                      { "64 threads", crowd_round, &(crowd){ bus, FIRST, BATCH, 0 } },
                      { "batches of 64", timed_round, &(contender){ .bus = bus, .count = BATCH } },
                      { 0 },
                  });
    bench_compare("transactional dispatch", "per s", ROUNDS / 3,
                  (const bench_contender[]){
                      { "64 threads", crowd_round, &(crowd){ bus, TRANSACTION, BATCH, 0 } },
                      { "1 thread", crowd_round, &(crowd){ bus, TRANSACTION, 1, 0 } },
                      { 0 },
                  });
}

static idem_bus *open_bus(const char *url, const char *table)
{
    char whole[256];
    snprintf(whole, sizeof whole, "%stable=%s", url, table);
    idem_bus *bus;
    idem_error error;
    if (idem_bus_open(&bus, whole, NULL, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return bus;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    const bool threads = strcmp(argv[2], "threads") == 0;
    /* Where the client and the server land would otherwise matter more than what they do. */
    bench_pin(threads ? -1 : 0);
    db = strcmp(argv[1], "sqlite") == 0      ? &sqlite_database
         : strcmp(argv[1], "pgbouncer") == 0 ? &pgbouncer_database
                                             : &postgresql_database;
    const char *url = db->start();
    contender ours = { .bus = open_bus(url, "ours") }, other = { 0 };
    if (threads) {
        compare_threads(ours.bus);
    } else if (strcmp(argv[2], "growth") == 0) {
        other.bus = open_bus(url, "fewer");
        db->fill("fewer", 100000);
        db->fill("ours", 1000000);
        compare("1,000,000 records", &ours, "100,000 records", &other);
    } else {
        idem_bus_close(open_bus(url, "bare"));
        db->prepare();
        compare("idem", &ours, "bare statements", &other);
    }
    for (int i = 0; i < BATCH; i++)
        idem_reply_free(&replies[i]);
    idem_bus_close(ours.bus);
    idem_bus_close(other.bus);
    db->stop();
    return 0;
}
