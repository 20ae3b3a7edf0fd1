/* The postgresql: store on a primary with a standby. */
#include "fixture.h"

#include "support/postgresql/pooler.h"

#include <pthread.h>
#include <unistd.h>

#define WAITING "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

static test_postgresql primary, standby;
static PGconn *admin;
static const char *both;

static void start_pair(void)
{
    primary = test_postgresql_start(false);
    admin =
        test_postgresql_connect(text_of("%s?options=-csynchronous_commit%%3Dlocal", primary.url));
    test_postgresql_run(admin, "CREATE TABLE effects (n int)");
    standby = test_postgresql_copy(&primary);
    test_postgresql_follow(&standby, primary.port);
    both = text_of("postgresql://postgres@127.0.0.1:%d,127.0.0.1:%d/postgres", primary.port,
                   standby.port);
}

static void stop_pair(void)
{
    idem_reply_free(&reply);
    idem_bus_close(bus);
    PQfinish(admin);
    test_postgresql_stop(&standby);
    test_postgresql_stop(&primary);
}

TestSuite(failover, .init = start_pair, .fini = stop_pair, .timeout = 200);

static void set_synchronous(bool synchronous)
{
    test_postgresql_set(&primary, "synchronous_standby_names", synchronous ? "*" : "");
    AWAIT(test_postgresql_run(admin, "SELECT count(*) FROM pg_stat_replication "
                                     "WHERE sync_state = 'sync'") == synchronous);
}

Test(failover, several_hosts_need_a_synchronous_standby)
{
    const char *const message = refusal(both, false, IDEM_ERR_STORE);
    CONTAINS(message, "synchronous_standby_names");
    CONTAINS(message, "allow_async_failover=true in the URL");
    CONTAINS(refusal(text_of("%s?allow_async_failover=1", both), false, IDEM_ERR_ARGUMENT),
             "true or");
    CONTAINS(refusal(standby.url, false, IDEM_ERR_STORE), "standby");
    test_store_close(open_store(primary.url, false));
    const char *const allowed = text_of("%s?allow_async_failover=true", both);
    test_store_close(open_store(allowed, false));
    CONTAINS(risks_of(allowed), "replication=");
    test_postgresql_run(admin, "ALTER TABLE idem_records SET UNLOGGED");
    CONTAINS(refusal(allowed, false, IDEM_ERR_STORE), "unlogged");
    test_postgresql_run(admin, "ALTER TABLE idem_records SET LOGGED");

    set_synchronous(true);
    refusal(text_of("%s?options=-csynchronous_commit%%3Dlocal", both), false, IDEM_ERR_STORE);
    cr_expect_str_eq(risks_of(both), "");
    open_bus(both, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));

    /* A primary that becomes unsafe replays, and grants no claim. */
    set_synchronous(false);
    int key = 0;
    AWAIT_FOR(30000, run_plain(text_of("%d", key++), NULL) != IDEM_OK, test_sleep_ms(50));
    SAYS("no synchronous standby");
    EXPECT_STATUS(IDEM_ERR_STORE, run("b", INSERT, NULL));
    SAYS("no synchronous standby");
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    set_synchronous(true);
    AWAIT_FOR(30000, run("b", INSERT, NULL) == IDEM_OK, test_sleep_ms(50));
}

Test(failover, a_hung_primary_is_passed_over)
{
    set_synchronous(true);
    both = text_of("%s?allow_async_failover=true", both);
    open_bus(both, 500);
    AWAIT(run("a", INSERT, NULL) == IDEM_OK);
    test_postgresql_freeze(&primary, true);
    test_postgresql_promote(&standby);
    AWAIT(run("a", INSERT, NULL) == IDEM_OK);
    cr_expect(reply.replayed);
    AWAIT(run_plain("b", NULL) == IDEM_OK);
    open_bus(both, 500);

    /* It wakes, and takes itself for the primary still. */
    test_postgresql_freeze(&primary, false);
    AWAIT(run("c", INSERT, NULL) == IDEM_OK);
    PGconn *const promoted = test_postgresql_connect(standby.url);
    cr_expect_eq(test_postgresql_run(promoted, "SELECT count(*) FROM effects"), 2);
    PQfinish(promoted);
}

Test(failover, sessions_stay_few_while_the_standby_is_away)
{
    set_synchronous(true);
    open_bus(primary.url, 150);
    test_postgresql_kill(&standby);
    for (int key = 0; key < 12; key++)
        cr_expect_neq(
            (key % 2 ? run(text_of("%d", key), INSERT, NULL) : run_plain(text_of("%d", key), NULL)),
            IDEM_OK);
    AWAIT(run_plain("last", NULL) != IDEM_OK && strstr(reply.error.message, "synchronous standby"));
    cr_expect_leq(test_postgresql_run(admin, "SELECT count(*) " WAITING), 4);
    test_postgresql_restart(&standby);
    AWAIT(run("again", INSERT, NULL) == IDEM_OK);
}

static atomic_bool cancelling;

static void *cancel_waits(void *unused)
{
    for (; cancelling; test_sleep_ms(5))
        test_postgresql_run(admin, "SELECT pg_cancel_backend(pid) " WAITING);
    return unused;
}

Test(failover, a_commit_whose_wait_is_cancelled_is_not_acknowledged)
{
    set_synchronous(true);
    test_postgresql_run(admin, "ALTER USER postgres SET client_min_messages = error");
    test_pooler pooler = test_pooler_start(primary.port, "postgres", 4);
    open_bus(primary.url, 1000);
    test_postgresql_kill(&standby);
    cancelling = true;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, cancel_waits, NULL) == 0);
    for (int pooled = 0; pooled < 2; pooled++) {
        if (pooled)
            open_bus(pooler.url, 1000);
        const char *const key = pooled ? "a" : "b";
        const int before = runs;
        EXPECT_STATUS(IDEM_ERR_STORE, run_plain(key, NULL));
        cr_expect_eq(runs, before);
        EXPECT_STATUS(IDEM_ERR_STORE, run(key, INSERT, NULL));
        EXPECT_STATUS(IDEM_ERR_STORE, run(key, INSERT, NULL)); /* nor replayed */
    }
    cancelling = false;
    pthread_join(thread, NULL);

    test_postgresql_restart(&standby);
    AWAIT(run("b", INSERT, NULL) == IDEM_OK);
    AWAIT(run("a", INSERT, NULL) == IDEM_OK);
    cr_expect_eq(test_postgresql_run(admin, "SELECT count(*) FROM effects"), 2);
    test_pooler_stop(&pooler);
}
