/* Threads and forked children race over the same keys, in batches of opposite orders too. */
#include "database.h"
#include "script.idem.h"
#include "support/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 6, KEYS = 48, FORKS = 3 };

static idem_bus *bus;
static char keys[KEYS][8];
static atomic_int *plains_run;

idem_status run_script(idem_call *call, const script *cmd, receipt *result)
{
    result->run = 1;
    return database_run_in(call, cmd->sql) ? IDEM_OK : idem_fail(call, 1, "the SQL failed");
}

idem_status handle_plain(idem_call *call, const plain *cmd, receipt *result)
{
    (void)call, (void)cmd;
    result->run = ++*plains_run;
    return IDEM_OK;
}

static void require_success(idem_reply *reply)
{
    if (reply->status != IDEM_OK || !reply->recorded)
        test_die(__FILE__, __LINE__, reply->error.message);
    idem_reply_free(reply);
}

static void *race(void *backwards)
{
    plain plains[KEYS];
    receipt results[KEYS];
    idem_reply replies[KEYS];
    for (int i = 0; i < KEYS; i++) {
        plains[i] = (plain){ .key = keys[backwards ? KEYS - 1 - i : i] };
        replies[i] = (idem_reply)IDEM_REPLY_INIT;
    }
    plain_dispatch_many(bus, plains, KEYS, results, replies);
    for (int i = 0; i < KEYS; i++) {
        require_success(&replies[i]);
        const script command = { plains[i].key, "INSERT INTO effects VALUES (1)", NULL };
        script_dispatch(bus, &command, &results[i], &replies[i]);
        require_success(&replies[i]);
    }
    return NULL;
}

int main(void)
{
    database_start_server();
    char url[320];
    snprintf(url, sizeof url, "%s&durability=relaxed", database_create());
    database_run("CREATE TABLE effects (n integer)");
    plains_run = test_shared_memory(sizeof *plains_run);
    for (int i = 0; i < KEYS; i++)
        snprintf(keys[i], sizeof keys[i], "%d", i);

    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.wait_ms = options.timeout_ms = 60000;
    REQUIRE(idem_bus_open(&bus, url, &options, NULL) == IDEM_OK);

    /* The sanitizers' allocators are not safe to fork while other threads use them. */
    pid_t children[FORKS];
    for (int i = 0; i < FORKS; i++) {
        children[i] = test_fork();
        if (children[i] == 0) {
            race(i % 2 ? keys : NULL);
            _exit(0);
        }
    }
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, race, i % 2 ? keys : NULL) == 0);
    /* Each of these makes a sqlite: store close its connections under the threads' feet. */
    for (int i = 0; i < 20; i++, test_sleep_ms(2)) {
        pid_t child = test_fork();
        if (child == 0)
            _exit(0);
        test_kill(child);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < FORKS; i++)
        REQUIRE(test_wait(children[i]) == 0);

    idem_bus_close(bus);
    REQUIRE(*plains_run == KEYS);
    REQUIRE(database_run("SELECT count(*) FROM effects") == KEYS);
    database_remove();
    database_stop_server();
    return 0;
}
