/* Each way to reach PostgreSQL, and what its many writers and its standbys add. */
#include "fixture.h"

#include "support/postgresql/pooler.h"

#include <idem/postgresql.h>

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static test_pooler pooler;

/* A pool of one connection for each thread, which must come back as it was lent. */
static pthread_key_t spare;

static void finish(void *session)
{
    PQfinish(session);
}

static PGconn *borrow(void *context, uint64_t timeout_ms, idem_error *cause)
{
    (void)context, (void)timeout_ms, (void)cause;
    PGconn *const session = pthread_getspecific(spare);
    pthread_setspecific(spare, NULL);
    return session ? session : test_postgresql_connect(url);
}

static void give_back(void *context, PGconn *session, bool reusable)
{
    (void)context;
    REQUIRE(!reusable || PQtransactionStatus(session) == PQTRANS_IDLE);
    if (reusable && !pthread_getspecific(spare))
        pthread_setspecific(spare, session);
    else
        PQfinish(session);
}

static bool way_is(const char *name)
{
    return getenv("OUTBOX_WAY") && strcmp(getenv("OUTBOX_WAY"), name) == 0;
}

idem_bus *open_way(const idem_bus_options *options)
{
    static pid_t owner;
    if (way_is("pool") && owner != getpid())
        REQUIRE(pthread_key_create(&spare, finish) == 0);
    owner = getpid();
    /* A pooler passes on no search path, so the test's schema is that of a user of its own. */
    if (way_is("pooler") && !pooler.pid) {
        database_run(text_of("CREATE USER test_%d SUPERUSER", owner));
        pooler = test_pooler_start((int)database_run("SHOW port"), text_of("test_%d", owner), 3);
    }
    const idem_postgresql_pool pool = { .size = sizeof pool,
                                        .borrow = borrow,
                                        .give_back = give_back };
    idem_store *store;
    idem_bus *opened;
    if (way_is("pool")
            ? idem_postgresql_store_open_pool(&store, &pool, &error) != IDEM_OK ||
                  idem_bus_open_store(&opened, store, options, &error) != IDEM_OK
            : idem_bus_open(&opened, pooler.pid ? pooler.url : url, options, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return opened;
}

void close_way(void)
{
    if (pooler.pid)
        test_pooler_stop(&pooler);
    if (way_is("pool"))
        PQfinish(borrow(NULL, 0, NULL));
}

TestSuite(writers, .init = set_up, .fini = tear_down, .timeout = 120);

static const char *steps_of_thread;
static script_step *then_of_thread;

static void *run_steps(void *unused)
{
    idem_reply answer = IDEM_REPLY_INIT;
    if (run_on(bus, NULL, steps_of_thread, then_of_thread, &answer) != IDEM_OK)
        test_die(__FILE__, __LINE__, answer.error.message);
    idem_reply_free(&answer);
    return unused;
}

static pthread_t start_thread(const char *steps, script_step *then)
{
    steps_of_thread = steps;
    then_of_thread = then;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_steps, NULL) == 0);
    return thread;
}

static void await_blocked_by(const joined *holder)
{
    const int backend = PQbackendPID((PGconn *)holder->session);
    AWAIT(database_run(text_of("SELECT count(*) FROM pg_stat_activity "
                               "WHERE %d = ANY (pg_blocking_pids(pid))",
                               backend)) > 0);
}

static idem_status let_another_commit(idem_call *call)
{
    (void)call;
    pthread_join(start_thread("b1 a1", NULL), NULL);
    return IDEM_OK;
}

Test(writers, the_order_is_that_of_the_commits_and_opposite_keys_do_not_deadlock)
{
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "a2 then b2", let_another_commit, &reply));
    const joined late = begin_joined(bus, "BEGIN ISOLATION LEVEL SERIALIZABLE", "a5");
    const joined early = begin_joined(bus, "BEGIN ISOLATION LEVEL SERIALIZABLE", "b4");
    EXPECT_STATUS(IDEM_OK, run_on(late.handle, NULL, "b5", NULL, &reply));
    EXPECT_STATUS(IDEM_OK, run_on(early.handle, NULL, "a4", NULL, &reply));
    EXPECT_STATUS(IDEM_OK, run("a3 b3"));
    CHECK(end_joined(early, "COMMIT"));
    CHECK(end_joined(late, "COMMIT"));
    drain();
    CHECK(spy_check_order(spy) == 10);
}

/* This gives its rows their positions now, as a commit that is slow would. */
static joined begin_committing(const char *steps)
{
    const joined transaction = begin_joined(bus, "BEGIN", steps);
    CHECK(database_run_on(transaction.session, "SET CONSTRAINTS ALL IMMEDIATE"));
    return transaction;
}

Test(writers, a_commit_waits_for_an_earlier_one_with_its_key)
{
    const joined slow = begin_committing("a1");
    const pthread_t thread = start_thread("a2", NULL);
    await_blocked_by(&slow);
    CHECK(end_joined(slow, "COMMIT"));
    pthread_join(thread, NULL);
    DRAINS("a1 a2");
}

Test(writers, a_row_that_commits_after_many_later_ones_is_not_passed_over)
{
    relay = open_relay(bus, (idem_relay_options){ .max_batch = 100 });
    many_count = 600;
    many_key = "a";
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_many, &reply));
    const joined slow = begin_committing("b1");
    many_key = "c";
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_many, &reply));
    AWAIT(backlog_of(bus).events == 0);
    CHECK(end_joined(slow, "COMMIT"));
    EXPECT_STATUS(IDEM_OK, run("b2"));
    AWAIT(backlog_of(bus).events == 0);

    database_run("TRUNCATE idem_records_outbox RESTART IDENTITY");
    EXPECT_STATUS(IDEM_OK, run("b3"));
    AWAIT(backlog_of(bus).events == 0);
    CHECK(spy_check_order(spy) == 1203);
}

static idem_status refer_to_the_parent(idem_call *call)
{
    REQUIRE(database_run_in(call, "INSERT INTO children VALUES (1)"));
    return IDEM_OK;
}

static void *commit_joined(void *transaction)
{
    REQUIRE(end_joined(*(joined *)transaction, "INSERT INTO children VALUES (1); COMMIT"));
    return NULL;
}

Test(writers, a_deferred_check_is_made_before_any_key_is_locked)
{
    database_run("CREATE TABLE parents (n int PRIMARY KEY); INSERT INTO parents VALUES (1);"
                 "CREATE TABLE children (n int REFERENCES parents INITIALLY DEFERRED)");
    for (int number = 1; number <= 3; number += 2) {
        const joined holder =
            begin_joined(bus, "BEGIN; SELECT FROM parents FOR UPDATE", text_of("a%d", number));
        joined waiter;
        pthread_t thread;
        if (number == 1) {
            thread = start_thread("a2 then", refer_to_the_parent);
        } else {
            waiter = begin_joined(bus, "BEGIN", "a4");
            REQUIRE(pthread_create(&thread, NULL, commit_joined, &waiter) == 0);
        }
        await_blocked_by(&holder);
        CHECK(end_joined(holder, "COMMIT"));
        pthread_join(thread, NULL);
    }
    DRAINS("a1 a2 a3 a4");
}

static idem_status emit_under_many_keys(idem_call *call)
{
    idem_status status = IDEM_OK;
    for (int key = 0; key < 20000 && status == IDEM_OK; key++)
        status = emit_note(call, idem_format(call, "%d", key), 1);
    return status;
}

Test(writers, a_transaction_may_have_more_keys_than_the_server_has_locks)
{
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_under_many_keys, &reply));
    CHECK(backlog_of(bus).events == 20000);
}

static idem_status reset_all(idem_call *call)
{
    REQUIRE(database_run_in(call, "RESET ALL"));
    return IDEM_OK;
}

Test(writers, a_handler_that_resets_its_settings_loses_no_event)
{
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "[ a1 ] then a2 [ a3 ~", reset_all, &reply));
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then a4 [ a5 ~", reset_all, &reply));
    EXPECT_STATUS(IDEM_ERR_STORE, run_on(bus, NULL, "[ a6 ] then [ ~", reset_all, &reply));
    SAYS("cannot tell which events stand");
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(backlog_of(bus).events == 0);
    EQUALS(spy_text(spy, NULL, true), "a1 a2 a4");
}

TestSuite(server, .init = set_up, .fini = tear_down, .timeout = 120);

Test(server, a_user_who_may_not_create_the_outbox_is_told_what_to_ask_for)
{
    const char *const user = text_of("guest_%d", getpid()), *const owners_url = url;
    database_run(text_of("DROP TABLE idem_records_outbox; CREATE USER %s;"
                         "GRANT USAGE ON SCHEMA test_%d TO %s; GRANT ALL ON idem_records TO %s",
                         user, getpid(), user, user));
    url = text_of("%s&user=%s", url, user);
    replace_bus((idem_bus_options){ 0 });
    EXPECT_STATUS(IDEM_OK, run(""));
    EXPECT_STATUS(IDEM_ERR_FAILED, run("a1"));
    SAYS("open a bus once as a user who may create tables");

    idem_bus_close(test_bus_open(owners_url, (idem_bus_options){ 0 }));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_relay_open(&relay, bus, &spy->base, NULL, &error));
    CONTAINS(error.message, "needs SELECT, INSERT, UPDATE and DELETE on the table");
    database_run(
        text_of("GRANT SELECT, INSERT, UPDATE, DELETE ON idem_records_outbox TO %s", user));
    many_key = "a";
    many_count = 600;
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_many, &reply));
    CHECK(end_joined(begin_joined(bus, text_of("BEGIN; SET ROLE %s", user), "a601"), "COMMIT"));
    relay = open_relay(bus, (idem_relay_options){ .max_batch = 200 });
    AWAIT(backlog_of(bus).events == 0);
    CHECK(spy_check_order(spy) == 601);
}

Test(server, a_relay_whose_session_has_ended_still_deletes_what_it_sent)
{
    url = text_of("%s&application_name=relay_%d", url, getpid());
    replace_bus((idem_bus_options){ 0 });
    spy->hanging = 1;
    EXPECT_STATUS(IDEM_OK, run("a1"));
    relay = open_relay(bus, (idem_relay_options){ .retry_ms = LONG_MS });
    AWAIT(spy->hung > 0);
    AWAIT(
        database_run(text_of("SELECT count(pg_terminate_backend(pid, 30000)) FROM pg_stat_activity "
                             "WHERE application_name = 'relay_%d' AND state <> 'idle'",
                             getpid())));
    spy->hanging = 0;
    AWAIT(backlog_of(bus).events == 0);
    EQUALS(spy_text(spy, NULL, true), "a1");
}

/* A crash takes back the positions of commits that did not wait, and a pool shows no sign of it. */
Test(server, positions_that_a_crash_gives_out_again_strand_no_event)
{
    const idem_postgresql_pool pool = { .size = sizeof pool,
                                        .borrow = borrow,
                                        .give_back = give_back,
                                        .parameters = "durability=relaxed" };
    REQUIRE(pthread_key_create(&spare, finish) == 0);
    idem_store *store;
    idem_bus *pooled;
    EXPECT_STATUS(IDEM_OK, idem_postgresql_store_open_pool(&store, &pool, &error));
    EXPECT_STATUS(IDEM_OK, idem_bus_open_store(&pooled, store, NULL, &error));
    idem_relay *const own = open_relay(pooled, (idem_relay_options){ .max_batch = 100 });
    many_key = "a";
    many_count = 600;
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_many, &reply));
    AWAIT(backlog_of(bus).events == 0);
    database_run("SELECT setval('idem_records_outbox_position_seq', 1)");
    EXPECT_STATUS(IDEM_OK, run("b1"));
    AWAIT(backlog_of(bus).events == 0);
    idem_relay_close(own);
    idem_bus_close(pooled);
    PQfinish(borrow(NULL, 0, NULL));
}

#define WAITING "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

Test(standby, an_event_waits_until_the_standby_has_its_commit, .timeout = 120)
{
    test_postgresql primary = test_postgresql_start(false);
    test_postgresql standby = test_postgresql_copy(&primary);
    PGconn *const admin = test_postgresql_connect(primary.url);
    url = primary.url;
    spy = spy_open();
    bus = open_bus((idem_bus_options){ 0 });
    test_postgresql_set(&primary, "synchronous_standby_names", "*");

    PGconn *const session = test_postgresql_connect(url);
    joined hasty = { .session = (database_session *)session };
    test_postgresql_run(session, "BEGIN");
    EXPECT_STATUS(IDEM_OK, idem_postgresql_join(&hasty.handle, bus, session, &error));
    EXPECT_STATUS(IDEM_OK, run_on(hasty.handle, NULL, "a1", NULL, &reply));
    CHECK(end_joined(hasty, "SET LOCAL synchronous_commit = local; COMMIT"));
    test_postgresql_run(admin, "BEGIN; SET LOCAL synchronous_commit = local;"
                               "UPDATE idem_records_outbox SET joined = false; COMMIT");

    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(test_postgresql_run(admin, "SELECT count(pg_cancel_backend(pid)) " WAITING) > 0);
    AWAIT(strstr(heard(IDEM_NOTICE_STORE_ERROR), "standby"));
    CHECK(spy->count == 0);
    test_postgresql_follow(&standby, primary.port);
    AWAIT(spy->count == 1);

    idem_relay_close(relay);
    idem_reply_free(&reply);
    idem_bus_close(bus);
    PQfinish(admin);
    test_postgresql_stop(&standby);
    test_postgresql_stop(&primary);
}
