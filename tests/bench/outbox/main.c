/* bench-outbox cost|delay|drain|growth: the outbox on both stores, with commits that wait for the
 * disk. */
#include "orders.idem.h"

#include "bench/measure.h"
#include "support/fixture.h"
#include "support/postgresql/cluster.h"

#include <idem/postgresql.h>
#include <idem/sqlite.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { CUSTOMERS = 1000, BACKLOG = 10000, EVENTS_PER_FILL = 1000, DELAYS = 150, CALLERS = 16 };

/* With its key and headers, the usual event is about 150 bytes. */
enum { LARGE_NOTE = 1350 };

static test_postgresql cluster;
static _Atomic uint64_t orders, handled;
static _Atomic double committing_at;
static double delays_us[DELAYS];

typedef struct work {
    idem_bus *bus;
    int events;
    int note_size;
    int callers;
    bool old_snapshot; /* keeps every deleted row in the table */
} work;

idem_status place(idem_call *call, const place_order *cmd)
{
    static const char insert[] = "INSERT INTO orders VALUES (1042, 1500)";
    if (idem_sqlite(call))
        REQUIRE(sqlite3_exec(idem_sqlite(call), insert, NULL, NULL, NULL) == SQLITE_OK);
    else
        test_postgresql_run(idem_postgresql(call), insert);

    idem_status status = IDEM_OK;
    for (int i = 0; i < cmd->events && status == IDEM_OK; i++) {
        char customer[16], note[LARGE_NOTE + 1];
        snprintf(customer, sizeof customer, "acct_%d", (int)((cmd->number + i) % CUSTOMERS));
        memset(note, 'n', cmd->note_size);
        note[cmd->note_size] = '\0';
        idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
        options.key = idem_text(customer);
        status = order_placed_emit(call, "orders",
                                   &(order_placed){ cmd->number, customer, 1500, note }, &options);
    }
    committing_at = bench_seconds();
    return status;
}

idem_status ship(idem_call *call, const order_placed *order)
{
    (void)call, (void)order;
    delays_us[handled % DELAYS] = (bench_seconds() - committing_at) * 1e6;
    handled++;
    return IDEM_OK;
}

static void place_one(const work *how, int events)
{
    idem_reply reply = IDEM_REPLY_INIT;
    if (place_order_dispatch(how->bus, &(place_order){ ++orders, events, how->note_size },
                             &reply) != IDEM_OK)
        test_die(__FILE__, __LINE__, reply.error.message);
    idem_reply_free(&reply);
}

/* From the outbox to the handler */

typedef struct chain {
    idem_transport *transport;
    idem_relay *relay;
    idem_consumer *consumer;
    pthread_t thread;
    atomic_bool stopping;
} chain;

static void *consume(void *context)
{
    for (chain *const self = context; !self->stopping;)
        REQUIRE(idem_consumer_poll(self->consumer, 10, NULL) == IDEM_OK);
    return NULL;
}

static void start_chain(chain *self, idem_bus *bus)
{
    handled = 0;
    self->stopping = false;
    REQUIRE(idem_memory_transport_open(&self->transport, 1, NULL) == IDEM_OK);
    REQUIRE(idem_consumer_open(&self->consumer, bus, self->transport, &orders_events, "shipping",
                               "orders", NULL, NULL) == IDEM_OK);
    REQUIRE(pthread_create(&self->thread, NULL, consume, self) == 0);
    REQUIRE(idem_relay_open(&self->relay, bus, self->transport, NULL, NULL) == IDEM_OK);
}

static void stop_chain(chain *self)
{
    self->stopping = true;
    pthread_join(self->thread, NULL);
    idem_consumer_close(self->consumer);
    idem_transport_close(self->transport);
}

/* The relay's close waits for its last deletion. */
static double drain(void *context)
{
    const work *const how = context;
    PGconn *const reader = how->old_snapshot ? test_postgresql_connect(cluster.url) : NULL;
    if (reader)
        test_postgresql_run(reader, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    for (int filled = 0; filled < how->events; filled += EVENTS_PER_FILL)
        place_one(how, EVENTS_PER_FILL);

    chain running;
    const double start = bench_seconds();
    start_chain(&running, how->bus);
    AWAIT_FOR(600000, handled >= (uint64_t)how->events, test_sleep_ms(1));
    idem_relay_close(running.relay);
    const double seconds = bench_seconds() - start;
    stop_chain(&running);
    PQfinish(reader);

    idem_outbox_backlog left;
    REQUIRE(idem_outbox_count(how->bus, &left, NULL) == IDEM_OK && left.events == 0);
    REQUIRE(handled == (uint64_t)how->events);
    return how->events / seconds;
}

static double delay(void *context)
{
    const work *const how = context;
    chain running;
    start_chain(&running, how->bus);
    for (uint64_t sent = 1; sent <= DELAYS + 10; sent++) { /* the first few warm it up */
        place_one(how, 1);
        test_sleep_ms(10);
        AWAIT(handled == sent);
    }
    idem_relay_close(running.relay);
    stop_chain(&running);
    return bench_percentile(delays_us, DELAYS, 0.5);
}

static double run_peer(const char *peer, const char *mode, int messages, const char *figure)
{
    const char *const peers = getenv("IDEM_PEERS");
    REQUIRE(peers);
    int exit_code;
    const char *const output =
        test_run((const char *[]){ "node", text_of("%s/outbox.mjs", peers), "--pg-port",
                                   text_of("%d", cluster.port), "--peer", peer, "--mode", mode,
                                   "--messages", text_of("%d", messages), "--tuned", NULL },
                 &exit_code);
    if (exit_code != 0)
        test_die(__FILE__, __LINE__, output);
    return bench_number_after(output, figure);
}

static double drain_pg_boss(void *unused)
{
    (void)unused;
    return run_peer("pg-boss", "drain", BACKLOG, "\"ops_per_s\":");
}

static double delay_of_polling(void *unused)
{
    (void)unused;
    return run_peer("outbox-polling", "delay", DELAYS, "\"p50_us\":");
}

/* What emitting adds to a transaction */

static void *place_some(void *context)
{
    const work *const how = context;
    for (int i = 0; i < (how->callers > 1 ? 8 : 20); i++)
        place_one(how, how->events);
    return NULL;
}

static double transact(void *context)
{
    const work *const how = context;
    pthread_t threads[CALLERS];
    const uint64_t before = orders;
    const double start = bench_seconds();
    for (int i = 0; i < how->callers; i++)
        REQUIRE(pthread_create(&threads[i], NULL, place_some, context) == 0);
    for (int i = 0; i < how->callers; i++)
        pthread_join(threads[i], NULL);
    return (bench_seconds() - start) * 1e6 / (double)(orders - before);
}

/* The relay has a namespace of its own, or it would work through the others' events. */
static void compare_cost(const char *store, const char *url, int callers)
{
    idem_bus *const bus = test_bus_open(url, (idem_bus_options){ 0 });
    idem_bus *const relayed = test_bus_open(url, (idem_bus_options){ .name_space = "relayed" });
    idem_transport *transport;
    idem_relay *relay;
    REQUIRE(idem_memory_transport_open(&transport, 1, NULL) == IDEM_OK);
    REQUIRE(idem_relay_open(&relay, relayed, transport, NULL, NULL) == IDEM_OK);
    bench_compare(text_of("a transaction that inserts a row, %s, %d at a time", store, callers),
                  "us", 41,
                  (const bench_contender[]){
                      { "emitting", transact, &(work){ bus, 1, 0, callers, false } },
                      { "not emitting", transact, &(work){ bus, 0, 0, callers, false } },
                      { "emitting, while a relay publishes", transact,
                        &(work){ relayed, 1, 0, callers, false } },
                      { "emitting ten times the bytes", transact,
                        &(work){ bus, 1, LARGE_NOTE, callers, false } },
                      { 0 },
                  });
    idem_relay_close(relay);
    idem_transport_close(transport);
    idem_bus_close(relayed);
    idem_bus_close(bus);
}

static void compare_growth(const char *store, idem_bus *bus, bool has_snapshots)
{
    bench_compare(text_of("draining a backlog, %s", store), "per s", 1,
                  (const bench_contender[]){
                      { "20,000 events", drain, &(work){ bus, 2 * BACKLOG, 0, 1, false } },
                      { "200,000 events", drain, &(work){ bus, 20 * BACKLOG, 0, 1, false } },
                      { "20,000 of ten times the size", drain,
                        &(work){ bus, 2 * BACKLOG, LARGE_NOTE, 1, false } },
                      { has_snapshots ? "200,000 under an old snapshot" : NULL, drain,
                        &(work){ bus, 20 * BACKLOG, 0, 1, true } },
                      { 0 },
                  });
}

static void run_part(const char *part, const char *sqlite_url)
{
    idem_bus *const postgresql = test_bus_open(cluster.url, (idem_bus_options){ 0 });
    idem_bus *const sqlite = test_bus_open(sqlite_url, (idem_bus_options){ 0 });
    work on_postgresql = { .bus = postgresql, .events = BACKLOG };
    work on_sqlite = { .bus = sqlite, .events = BACKLOG };
    if (strcmp(part, "cost") == 0) {
        compare_cost("PostgreSQL", cluster.url, 1);
        compare_cost("PostgreSQL", cluster.url, CALLERS);
        compare_cost("SQLite", sqlite_url, 1);
        compare_cost("SQLite", sqlite_url, CALLERS);
    } else if (strcmp(part, "delay") == 0) {
        bench_compare("from commit to handler, the median", "us", 2,
                      (const bench_contender[]){
                          { "pg-transactional-outbox, polling", delay_of_polling, NULL },
                          { "idem on PostgreSQL", delay, &on_postgresql },
                          { "idem on SQLite", delay, &on_sqlite },
                          { 0 },
                      });
    } else if (strcmp(part, "drain") == 0) {
        bench_compare("draining a backlog of 10,000", "per s", 1,
                      (const bench_contender[]){
                          { "pg-boss", drain_pg_boss, NULL },
                          { "idem on PostgreSQL", drain, &on_postgresql },
                          { "idem on SQLite", drain, &on_sqlite },
                          { 0 },
                      });
    } else {
        REQUIRE(strcmp(part, "growth") == 0);
        compare_growth("PostgreSQL", postgresql, true);
        compare_growth("SQLite", sqlite, false);
    }
    idem_bus_close(sqlite);
    idem_bus_close(postgresql);
}

int main(int argc, char **argv)
{
    static const char create[] = "CREATE TABLE orders (customer integer, cents integer)";
    REQUIRE(argc == 2);
    cluster = test_postgresql_start(true);
    PGconn *const session = test_postgresql_connect(cluster.url);
    test_postgresql_run(session, create);
    PQfinish(session);

    const test_folder folder = test_folder_make();
    const char *const path = text_of("%s/orders.db", folder.path);
    sqlite3 *db;
    REQUIRE(sqlite3_open(path, &db) == SQLITE_OK);
    REQUIRE(sqlite3_exec(db, create, NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(db);

    run_part(argv[1], text_of("sqlite:%s", path));
    test_folder_remove(&folder);
    test_postgresql_stop(&cluster);
    return 0;
}
