/*
 * Orders go from a command to the outbox, to Kafka, and to a transactional handler, while services,
 * relays, shippers and brokers are killed. Each must ship once, in order for its customer.
 */
#include "workers.h"

#include "proof/arguments.h"
#include "proof/dice.h"
#include "support/fixture.h"
#include "support/kafka/broker.h"
#include "support/postgresql/cluster.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    PARTITIONS = 6,
    BROKER_EVERY = 10,
    STEPS_MAX = 20,
    IDLE_MS_MAX = 10 * 1000,
    STALL_MS_MAX = 300 * 1000
};

static const char *const sabotages[] = { "none", "no-records", "no-keys", "no-acks", NULL };

static const char *board_path;
static chain_board *board;
static test_broker broker;
static rd_kafka_t *watcher;
static PGconn *db;
static dice luck;
static pid_t workers[WORKERS];

static struct {
    uint64_t kills[ROLES];
    uint64_t at_work; /* of those */
    uint64_t broker_kills;
} score;

/* This process has threads, so a worker needs a fresh program. */
static void start_worker(unsigned worker)
{
    workers[worker] = test_spawn((const char *const[]){ "/proc/self/exe", "worker", board_path,
                                                        text_of("%u", worker), NULL },
                                 NULL);
}

static void kill_worker(unsigned worker)
{
    REQUIRE(kill(workers[worker], SIGKILL) == 0 && test_wait(workers[worker]) == 128 + SIGKILL);
}

/* Progress */

static bool all_are_placed(void)
{
    uint64_t placed = 0;
    for (size_t i = 0; i < CLIENTS; i++)
        placed += board->placed[i];
    return placed == board->released;
}

static bool all_are_relayed(void)
{
    return all_are_placed() && !test_postgresql_run(db, "SELECT count(*) FROM idem_records_outbox");
}

static bool all_are_shipped(void)
{
    return (uint64_t)test_postgresql_run(db, "SELECT count(*) FROM shipments") >= board->released;
}

/* -1 while a partition has no leader. */
static int64_t count_messages(void)
{
    int64_t sum = 0;
    for (int i = 0; i < PARTITIONS; i++) {
        int64_t low, high;
        if (rd_kafka_query_watermark_offsets(watcher, broker.orders, i, &low, &high, 5000))
            return -1;
        sum += high;
    }
    return sum;
}

/* Duplicates too. */
static bool all_are_consumed(void)
{
    return all_are_relayed() && count_messages() == test_broker_committed(watcher, PARTITIONS);
}

/* Faults */

/* Whether the worker took some steps before its role ran out of work, or stalled. */
static bool await_steps(unsigned worker)
{
    static bool (*const is_done[ROLES])(void) = { all_are_placed, all_are_relayed,
                                                  all_are_shipped };
    const uint64_t enough = board->steps[worker] + dice_between(&luck, 1, STEPS_MAX);
    const int64_t limit_ms = test_now_ms() + IDLE_MS_MAX;
    for (unsigned looks = 1; board->steps[worker] < enough; looks++) {
        if (test_now_ms() > limit_ms || (looks % 100 == 0 && is_done[worker % ROLES]()))
            return false;
        usleep(1000);
    }
    return true;
}

static void kill_a_worker(role kind)
{
    const unsigned worker = kind + ROLES * dice_below(&luck, COPIES);
    score.at_work += await_steps(worker);
    usleep(dice_below(&luck, 3000));
    kill_worker(worker);
    start_worker(worker);
    score.kills[kind]++;
}

static void kill_a_broker(void)
{
    const int node = (int)dice_between(&luck, 1, TEST_KAFKA_BROKERS);
    await_steps(RELAY);
    test_kafka_kill(broker.real, node);
    test_kafka_restart(broker.real, node);
    score.broker_kills++;
}

/* Each kill comes in the middle of its share of the orders. */
static void work_under_fire(uint64_t orders, uint64_t kills)
{
    for (uint64_t i = 1; i <= kills; i++) {
        /* With two brokers down, nothing moves. */
        if (i % BROKER_EVERY == 0)
            TEST_KAFKA_AWAIT_WHOLE(broker.real);
        AWAIT_FOR(STALL_MS_MAX, all_are_placed(), test_sleep_ms(5));
        board->released = orders * i / (kills + 1);
        if (i % BROKER_EVERY == 0)
            kill_a_broker();
        else
            kill_a_worker((role)(i % ROLES));
    }
    board->released = orders;
    TEST_KAFKA_AWAIT_WHOLE(broker.real);
    AWAIT_FOR(STALL_MS_MAX, all_are_consumed(), test_sleep_ms(100));
}

/* The audit */

static bool audit(uint64_t orders)
{
    const struct {
        const char *what;
        const char *query;
    } faults[] = {
        { "orders were acknowledged but not placed",
          text_of("SELECT %" PRIu64 " - count(DISTINCT number) FROM orders", orders) },
        { "orders were placed again", "SELECT count(*) - count(DISTINCT number) FROM orders" },
        { "orders never shipped", "SELECT count(*) FROM (SELECT number FROM orders EXCEPT SELECT "
                                  "number FROM shipments) s" },
        { "shipments have no order", "SELECT count(*) FROM (SELECT number, customer FROM shipments"
                                     " EXCEPT SELECT number, customer FROM orders) s" },
        { "orders shipped again", "SELECT count(*) - count(DISTINCT number) FROM shipments" },
        { "orders shipped after a later one of their customer's",
          "SELECT count(*) FROM (SELECT turn < lag(turn) OVER (PARTITION BY customer ORDER BY"
          " position) AS late FROM shipments JOIN orders USING (number, customer)) s WHERE late" },
    };
    bool kept = true;
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        const long long count = test_postgresql_run(db, faults[i].query);
        if (count != 0)
            printf("broken: %lld %s\n", count, faults[i].what);
        kept &= count == 0;
    }
    return kept;
}

static void print_score(uint64_t orders, int64_t began_ms)
{
    printf("%" PRIu64 " orders in %" PRId64 " s; each shipped once, in order for its customer\n",
           orders, (test_now_ms() - began_ms) / 1000);
    printf("  kills: %" PRIu64 " services, %" PRIu64 " relays and %" PRIu64 " shippers, %" PRIu64
           " of them at work; %" PRIu64 " brokers\n",
           score.kills[SERVICE], score.kills[RELAY], score.kills[SHIPPER], score.at_work,
           score.broker_kills);
    int64_t messages;
    AWAIT((messages = count_messages()) >= 0);
    printf("  %" PRIu64 " commands replayed, %" PRId64 " events published again, %" PRIu64
           " duplicates skipped\n",
           board->replays[SERVICE], messages - (int64_t)orders, board->replays[SHIPPER]);
}

static bool run_chain(uint64_t orders, uint64_t kills)
{
    const int64_t began_ms = test_now_ms();
    test_postgresql_run(db,
                        "CREATE TABLE customers (customer int PRIMARY KEY, orders int);"
                        "CREATE TABLE orders (number bigint, customer int, turn int);"
                        "CREATE TABLE shipments (position bigserial, number bigint, customer int)");
    for (unsigned worker = 0; worker < WORKERS; worker++)
        start_worker(worker);
    work_under_fire(orders, kills);
    for (unsigned worker = 0; worker < WORKERS; worker++)
        kill_worker(worker);
    const bool kept = audit(orders);
    if (kept)
        print_score(orders, began_ms);
    return kept;
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "worker") == 0)
        work(test_shared_file(argv[2], sizeof *board), (unsigned)strtoul(argv[3], NULL, 10));

    uint64_t orders = 100000, kills = 300, customers = 1000, seed = (uint64_t)time(NULL), harm = 0;
    read_arguments(argc, argv,
                   (const argument[]){
                       { "orders", &orders, .help = "to place (100000)" },
                       { "kills", &kills, .help = "of which every tenth is a broker's (300)" },
                       { "customers", &customers, .help = "who place them (1000)" },
                       { "seed", &seed,
                         .help = "for the kills and the orders; timing still varies (the time)" },
                       { "sabotage", &harm,
                         .help = "remove a protection; succeed only if the audit then fails",
                         .choices = sabotages },
                       { 0 },
                   });
    printf("seed %" PRIu64 "\n", seed);
    luck = (dice){ seed };

    test_postgresql server = test_postgresql_start(false);
    db = test_postgresql_connect(server.url);
    broker = test_broker_start(PARTITIONS);
    REQUIRE(broker.real);
    watcher = test_broker_client(&broker, "shipping");

    const test_folder folder = test_folder_make();
    board_path = text_of("%s/board", folder.path);
    board = test_shared_file(board_path, sizeof *board);
    *board = (chain_board){ .seed = seed, .customers = customers, .sabotage = harm };
    snprintf(board->url, sizeof board->url, "%s", server.url);
    snprintf(board->brokers, sizeof board->brokers, "%s", broker.address);
    snprintf(board->topic, sizeof board->topic, "%s", broker.orders);
    snprintf(board->group, sizeof board->group, "%s", test_kafka_name("shipping"));

    const bool kept = run_chain(orders, kills);
    test_folder_remove(&folder);
    rd_kafka_destroy(watcher);
    test_broker_stop(&broker);
    PQfinish(db);
    test_postgresql_stop(&server);
    return kept == (harm == NO_SABOTAGE) ? 0 : 1;
}
