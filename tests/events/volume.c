/*
 * volume memory|kafka EVENTS: publish each event twice, so that its copies reach two consumers at
 * about the same time, and check that it takes effect once in each of two handlers.
 */
#include "world.h"

#ifdef IDEM_WITH_KAFKA
#include "support/kafka/broker.h"
#endif

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARTITIONS = 8, CHUNK = 500 };

static idem_transport *transport;
static const char *group = "shop";
static atomic_uchar (*effects)[2];
static atomic_bool stop;
static _Thread_local long effects_here;

static idem_status take_effect(idem_call *call, actor who, uint64_t number)
{
    (void)call;
    effects[number][who]++;
    effects_here++;
    return IDEM_OK;
}

typedef struct worker {
    idem_bus *bus;
    idem_consumer *consumer;
    pthread_t thread;
    long effects;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    while (!stop)
        idem_consumer_poll(self->consumer, 10, NULL);
    idem_consumer_close(self->consumer);
    self->effects = effects_here;
    return NULL;
}

static size_t finished_in_memory(size_t messages)
{
    return messages - idem_testing_lag(transport, "orders", "shop");
}

static void run(size_t events, size_t (*finished)(size_t messages))
{
    /* There is a key for each partition. */
    for (size_t first = 0; first < events; first += CHUNK) {
        const size_t last = (first + CHUNK < events ? first + CHUNK : events) - 1;
        for (size_t copy = 0; copy < 2; copy++)
            place_many(transport, first, last,
                       (char[]){ "kdcqahjf"[(first / CHUNK + copy * 3) % PARTITIONS], 0 });
    }

    const char *url = getenv("IDEM_TEST_URL");
    const bool share_bus = strcmp(url ? url : "", "memory:") == 0;
    const idem_consumer_options options = { .group = group };
    worker workers[2] = { 0 };
    for (worker *each = workers; each < workers + 2; each++) {
        each->bus = workers[0].bus;
        REQUIRE((share_bus && each->bus) || idem_bus_open(&each->bus, url, NULL, NULL) == IDEM_OK);
        REQUIRE(idem_consumer_open(&each->consumer, each->bus, transport, &orders_events, "shop",
                                   orders_topic, &options, NULL) == IDEM_OK);
    }
    for (worker *each = workers; each < workers + 2; each++)
        REQUIRE(pthread_create(&each->thread, NULL, work, each) == 0);
    while (finished(2 * events) < 2 * events)
        test_sleep_ms(20);
    stop = true;
    for (worker *each = workers; each < workers + 2; each++)
        REQUIRE(pthread_join(each->thread, NULL) == 0);

    for (size_t i = 0; i < events; i++)
        REQUIRE(effects[i][CHARGE] == 1 && effects[i][SHIP] == 1);
    REQUIRE(workers[0].effects > 0 && workers[1].effects > 0);
    const uint64_t skipped = idem_bus_count(workers[0].bus, IDEM_NOTICE_REPLAYED) +
                             (share_bus ? 0 : idem_bus_count(workers[1].bus, IDEM_NOTICE_REPLAYED));
    REQUIRE(skipped >= 2 * events);
    printf("%zu events: %ld + %ld effects, %llu duplicates skipped\n", events, workers[0].effects,
           workers[1].effects, (unsigned long long)skipped);
    idem_transport_close(transport);
    idem_bus_close(workers[0].bus);
    idem_bus_close(share_bus ? NULL : workers[1].bus);
}

#ifdef IDEM_WITH_KAFKA
static rd_kafka_t *watcher;

static size_t finished_in_kafka(size_t messages)
{
    (void)messages;
    return (size_t)test_broker_committed(watcher, PARTITIONS);
}

static void run_on_kafka(size_t events)
{
    test_broker broker = test_broker_start(PARTITIONS);
    orders_topic = broker.orders;
    group = test_kafka_name("shop");
    transport = test_broker_connect(broker.address, NULL);
    watcher = test_broker_client(&broker, "shop");
    run(events, finished_in_kafka);
    rd_kafka_destroy(watcher);
    test_broker_stop(&broker);
}
#endif

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    const size_t events = strtoul(argv[2], NULL, 10);
    effects = calloc(events, sizeof *effects);
    REQUIRE(effects);
    world_create();
    script = take_effect;
    if (strcmp(argv[1], "memory") == 0) {
        REQUIRE(idem_memory_transport_open(&transport, PARTITIONS, NULL) == IDEM_OK);
        run(events, finished_in_memory);
    }
#ifdef IDEM_WITH_KAFKA
    if (strcmp(argv[1], "kafka") == 0)
        run_on_kafka(events);
#endif
    REQUIRE(transport);
    free(effects);
    return 0;
}
