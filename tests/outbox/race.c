/* Writers race under a few keys, while relays come and go: threads, or processes that are killed.
 */
#include "script.h"
#include "spy.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { WRITERS = 4, RELAYS = 3, TRANSACTIONS = 60, KEYS = 3 };

static const char *url;
static idem_bus *bus;
static spy_transport *spy;
static atomic_int turns, writers_left = WRITERS;
static _Thread_local int turn;

static idem_bus *open_bus(void)
{
    return test_bus_open(url, (idem_bus_options){ .timeout_ms = 60000, .name_space = "race" });
}

static idem_relay *open_relay(idem_bus *owner)
{
    const idem_relay_options options = {
        .size = sizeof options, .poll_ms = 2, .retry_ms = 2, .turn_ms = 1, .max_batch = 8
    };
    idem_relay *relay;
    REQUIRE(idem_relay_open(&relay, owner, &spy->base, &options, NULL) == IDEM_OK);
    return relay;
}

/* One key's events are numbered by a counter. Each writer's own have no lock but idem's. */
static idem_status count_and_emit(idem_call *call)
{
    static int counts[KEYS];
    const int key = turn % KEYS;
    REQUIRE(
        database_run_in(call, idem_format(call, "UPDATE counts SET n = n WHERE key = %d", key)));
    return emit_note(call, idem_format(call, "%c", 'a' + key),
                     __atomic_add_fetch(&counts[key], 1, __ATOMIC_SEQ_CST));
}

static void *write_events(void *letter)
{
    for (int number = 1; number <= TRANSACTIONS; number++) {
        turn = turns++;
        const char *const steps = text_of("%c%d then", *(const char *)letter, number);
        if (number % 10 != 0) {
            REQUIRE(run_on(bus, NULL, steps, count_and_emit, NULL) == IDEM_OK);
            continue;
        }
        const joined transaction = begin_joined(bus, "BEGIN", "");
        REQUIRE(run_on(transaction.handle, NULL, steps, count_and_emit, NULL) == IDEM_OK);
        REQUIRE(end_joined(transaction, "COMMIT"));
    }
    writers_left--;
    return NULL;
}

/* A process with no other thread starts the relays, as the sanitizers need. */
static pid_t start_killer(void)
{
    const pid_t killer = test_fork();
    if (killer != 0)
        return killer;
    pid_t relays[RELAYS] = { 0 };
    for (int i = 0;; i = (i + 1) % RELAYS, test_sleep_ms(40)) {
        if (relays[i])
            test_kill(relays[i]);
        if ((relays[i] = test_fork()) == 0) {
            open_relay(open_bus());
            for (;;)
                pause();
        }
    }
}

int main(void)
{
    database_start_server();
    url = text_of("%s&durability=relaxed", database_create());
    database_run("CREATE TABLE counts (key integer, n integer);"
                 "INSERT INTO counts VALUES (0, 0), (1, 0), (2, 0)");
    spy = spy_open();
    idem_bus_close(open_bus());
    const pid_t killer = start_killer();
    bus = open_bus();

    static char letters[WRITERS] = "wxyz";
    pthread_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        REQUIRE(pthread_create(&writers[i], NULL, write_events, &letters[i]) == 0);
    idem_relay *relays[RELAYS] = { 0 };
    for (int i = 0; writers_left > 0 || i < RELAYS; i++, test_sleep_ms(10)) {
        spy->refused = spy->latest + 2;
        spy->lost = spy->latest + 4;
        idem_relay_close(relays[i % RELAYS]);
        relays[i % RELAYS] = open_relay(bus);
        idem_bus_metrics(bus, NULL, 0);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    spy->refused = spy->lost = 0;
    AWAIT(backlog_of(bus).events == 0);
    test_kill(killer);
    for (int i = 0; i < RELAYS; i++)
        idem_relay_close(relays[i]);
    REQUIRE(spy_check_order(spy) == 2 * WRITERS * TRANSACTIONS);

    idem_bus_close(bus);
    database_remove();
    database_stop_server();
    return 0;
}
