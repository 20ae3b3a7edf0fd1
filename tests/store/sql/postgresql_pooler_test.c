/* The postgresql: store on sessions that others use too: a pooler's, and the application's. */
#include "fixture.h"

#include "support/postgresql/pooler.h"

#include <idem/conformance.h>
#include <idem/postgresql.h>

#include <pthread.h>
#include <unistd.h>

static test_pooler pooler;
static const char *user;

/* A pooler passes on no search path, so the test's schema is that of a user of its own. */
static void start_pooler(int sessions, const char *setting)
{
    user = text_of("test_%d", getpid());
    database_run(text_of("CREATE USER %s SUPERUSER", user));
    if (setting)
        database_run(text_of("ALTER USER %s SET %s", user, setting));
    pooler = test_pooler_start((int)database_run("SHOW port"), user, sessions);
}

static void stop_pooler(void)
{
    tear_down();
    test_pooler_stop(&pooler);
}

TestSuite(pooler, .init = set_up, .fini = stop_pooler, .timeout = 200);

static void expect_conformance(idem_store *store, const char *only)
{
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.only = only;
    EXPECT_STATUS(IDEM_OK, idem_conformance_run(store, &options, &error));
}

Test(pooler, passes_the_conformance_suite_with_fewer_sessions_than_callers)
{
    start_pooler(2, NULL);
    idem_connection *const connection = open_store(pooler.url, false);
    expect_conformance(connection->store, NULL);
    test_store_close(connection);
}

Test(pooler, stricter_defaults_are_the_handlers_alone)
{
    start_pooler(2, "default_transaction_isolation = serializable");
    database_run(text_of("ALTER USER %s SET default_transaction_read_only = on", user));
    idem_connection *const connection = open_store(pooler.url, false);
    expect_conformance(connection->store, "race/");
    test_store_close(connection);
    open_bus(pooler.url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a",
                               "INSERT INTO effects SELECT 1 "
                               "WHERE current_setting('transaction_isolation') = 'serializable'",
                               NULL));
    cr_expect_eq(effects(), 1);
}

Test(pooler, commits_wait_for_the_disk_even_where_that_is_not_the_default)
{
    start_pooler(2, "synchronous_commit = off");
    open_bus(pooler.url, LONG_TIMEOUT_MS);
    database_run("CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                 "INSERT INTO effects SELECT (current_setting('synchronous_commit') = 'on')::int;"
                 "RETURN NULL; END $$;"
                 "CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE ON idem_records "
                 "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()");
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_OK, run("a", NULL, NULL));
    cr_expect_eq(database_run("SELECT sum(n) FROM effects"), 4);
}

/* PL/pgSQL's settings appear, unchanged, in the session that creates the outbox's trigger. */
static const char *state_of(PGconn *session)
{
    PGresult *const result =
        PQexec(session, "SELECT concat_ws(' ', pg_backend_pid(), current_user, "
                        "(SELECT count(*) FROM pg_prepared_statements), "
                        "(SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND "
                        "locktype = 'advisory'), "
                        "(SELECT md5(string_agg(setting, ' ' ORDER BY name)) FROM pg_settings "
                        "WHERE name NOT LIKE 'plpgsql.%'))");
    cr_assert_eq(PQntuples(result), 1, "%s", PQerrorMessage(session));
    const char *const state = text_of("%s", PQgetvalue(result, 0, 0));
    PQclear(result);
    return state;
}

static void use_every_way(const char *handlers_settings)
{
    for (int replay = 0; replay < 2; replay++) {
        EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
        EXPECT_STATUS(IDEM_OK, run("a", text_of(INSERT "%s", handlers_settings), NULL));
        cr_expect_eq(reply.replayed, replay);
        EXPECT_STATUS(IDEM_ERR_REJECTED, run("b", text_of(INSERT "%s", handlers_settings), reject));
        EXPECT_STATUS(IDEM_ERR_FAILED, run("c", text_of(INSERT "%s", handlers_settings), fail));
        idem_reply replies[2] = { IDEM_REPLY_INIT, IDEM_REPLY_INIT };
        EXPECT_STATUS(IDEM_OK,
                      plain_dispatch_many(bus, (const plain[]){ { "x", NULL }, { "y", NULL } }, 2,
                                          (receipt[2]){ 0 }, replies));
        idem_reply_free(&replies[0]);
        idem_reply_free(&replies[1]);
    }
    cr_expect_eq(effects(), 1);
}

Test(pooler, the_next_client_finds_nothing_left_in_the_session)
{
    start_pooler(1, NULL);
    PGconn *const next = test_postgresql_connect(text_of("%s?application_name=next", pooler.url));
    const char *const before = state_of(next);
    open_bus(text_of("%s?client_encoding=LATIN1", pooler.url), LONG_TIMEOUT_MS);
    use_every_way("SET search_path = nowhere; SET work_mem = '7MB'; SET ROLE pg_monitor");
    EXPECT_STATUS(
        IDEM_OK,
        run("d", "INSERT INTO effects SELECT 1 WHERE pg_client_encoding() = 'LATIN1'", NULL));
    cr_expect_eq(effects(), 2);
    cr_expect_str_eq(state_of(next), before);
    PQfinish(next);
}

Test(pooler, settings_that_a_session_came_with_stay)
{
    start_pooler(1, NULL);
    PGconn *const next = test_postgresql_connect(text_of("%s?application_name=next", pooler.url));
    test_postgresql_run(next, "SET work_mem = '7MB'"); /* as a connect_query would */
    const char *const before = state_of(next);
    open_bus(pooler.url, LONG_TIMEOUT_MS);
    use_every_way("");
    cr_expect_str_eq(state_of(next), before);
    PQfinish(next);
}

Test(pooler, a_client_that_dies_loses_its_key_and_one_that_commits_does_not)
{
    start_pooler(2, NULL);
    url = pooler.url;
    open_bus(url, LONG_TIMEOUT_MS);
    test_kill(start_stuck_child("a", INSERT));
    EXPECT_STATUS(IDEM_OK, run_when_free("a", INSERT));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("b", INSERT "COMMIT", NULL));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("b", INSERT, NULL));
    cr_expect_eq(effects(), 2);
}

Test(pooler, a_locked_table_keeps_no_session_waiting)
{
    start_pooler(2, NULL);
    open_bus(pooler.url, 300);
    PGconn *const migration = test_postgresql_connect(url);
    test_postgresql_run(migration, "BEGIN; LOCK idem_records");
    EXPECT_STATUS(IDEM_ERR_STORE, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_ERR_STORE, run("a", INSERT, NULL));
    idem_bus_close(bus);
    bus = NULL;
    AWAIT(database_run("SELECT count(*) FROM pg_locks WHERE NOT granted AND "
                       "relation = 'idem_records'::regclass") == 0);
    PQfinish(migration);
}

Test(pooler, an_older_table_gains_its_index)
{
    start_pooler(2, NULL);
    idem_connection *const connection = open_store(pooler.url, false);
    database_run("DROP INDEX idem_records_fingerprint_id_idx");
    abandon_recoverable(connection, 1);
    cr_expect_eq(count_recoverable(connection), 1);
    AWAIT(database_run("SELECT count(*) FROM pg_index WHERE indisvalid AND "
                       "indrelid = 'idem_records'::regclass") == 3);
    cr_expect_eq(count_recoverable(connection), 1);
    test_store_close(connection);
}

/* The application's pool, which logs in as `user` for as long as that is set. */

static struct {
    pthread_mutex_t lock;
    PGconn *idle[32];
    int idle_count, lent, discarded;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER };

static PGconn *borrow(void *context, uint64_t timeout_ms, idem_error *cause)
{
    REQUIRE(context == &pool && timeout_ms > 0);
    pthread_mutex_lock(&pool.lock);
    PGconn *session = NULL;
    if (pool.idle_count > 0)
        session = pool.idle[--pool.idle_count];
    else if (user)
        session = PQconnectdbParams((const char *[]){ "dbname", "user", NULL },
                                    (const char *[]){ url, user, NULL }, 1);
    else
        idem_error_set(cause, IDEM_ERR_STORE, "the vault is sealed");
    pool.lent += session != NULL;
    pthread_mutex_unlock(&pool.lock);
    return session;
}

static void give_back(void *context, PGconn *session, bool reusable)
{
    (void)context;
    pthread_mutex_lock(&pool.lock);
    pool.lent--;
    pool.discarded += !reusable;
    REQUIRE(!reusable || (PQtransactionStatus(session) == PQTRANS_IDLE &&
                          PQpipelineStatus(session) == PQ_PIPELINE_OFF));
    if (reusable)
        pool.idle[pool.idle_count++] = session;
    else
        PQfinish(session);
    pthread_mutex_unlock(&pool.lock);
}

static idem_store *open_on_pool(const char *parameters)
{
    idem_postgresql_pool lender = IDEM_POSTGRESQL_POOL_INIT;
    lender.borrow = borrow;
    lender.give_back = give_back;
    lender.context = &pool;
    lender.parameters = parameters;
    idem_store *store;
    idem_postgresql_store_open_pool(&store, &lender, &error);
    return store;
}

static void start_pool(void)
{
    set_up();
    user = "postgres";
}

static void stop_pool(void)
{
    tear_down();
    cr_expect_eq(pool.lent, 0);
    while (pool.idle_count > 0)
        PQfinish(pool.idle[--pool.idle_count]);
}

TestSuite(pool, .init = start_pool, .fini = stop_pool, .timeout = 200);

Test(pool, passes_the_conformance_suite)
{
    idem_store *const store = open_on_pool("table=keys");
    const char *const groups[] = { "arrays/one_id", "race/", "transactions/", "list/stops",
                                   "check/" };
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        expect_conformance(store, groups[i]);
    store->methods->close(store);
    cr_expect_eq(database_run("SELECT count(*) FROM keys"), 0);
    cr_expect_eq(pool.discarded, 0);
}

static void count_notice(void *count, const char *message)
{
    (void)message;
    ++*(int *)count;
}

Test(pool, a_connection_comes_back_as_it_was)
{
    PGconn *const session = pool.idle[pool.idle_count++] = test_postgresql_connect(url);
    int notices = 0;
    PQsetNoticeProcessor(session, count_notice, &notices);
    PQsetnonblocking(session, 1);
    test_postgresql_run(session, "SET work_mem = '7MB'; SET ROLE pg_database_owner; RESET ROLE");
    const char *const before = state_of(session);
    EXPECT_STATUS(IDEM_OK, idem_bus_open_store(&bus, open_on_pool(NULL), NULL, &error));
    use_every_way("SET LOCAL work_mem = '9MB'; SET LOCAL ROLE pg_monitor");
    idem_bus_close(bus);
    bus = NULL;
    cr_expect_str_eq(state_of(session), before);
    cr_expect(PQisnonblocking(session));
    test_postgresql_run(session, "DROP TABLE IF EXISTS nothing");
    cr_expect_eq(notices, 1);
}

Test(pool, credentials_can_change_under_an_open_bus)
{
    database_run("CREATE USER monday SUPERUSER; CREATE USER tuesday SUPERUSER");
    user = "monday";
    for (; pool.idle_count < 3; pool.idle_count++)
        pool.idle[pool.idle_count] = test_postgresql_connect(text_of("%s&user=monday", url));
    EXPECT_STATUS(IDEM_OK, idem_bus_open_store(&bus, open_on_pool(NULL), NULL, &error));
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));

    pthread_mutex_lock(&pool.lock);
    user = "tuesday";
    pthread_mutex_unlock(&pool.lock);
    database_run("ALTER USER monday NOLOGIN; SELECT pg_terminate_backend(pid, 30000) "
                 "FROM pg_stat_activity WHERE usename = 'monday'");
    EXPECT_STATUS(IDEM_OK, run("b", "INSERT INTO effects SELECT 1 WHERE user = 'tuesday'", NULL));
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    cr_expect_eq(effects(), 2);
}

Test(pool, what_cannot_work_is_refused_with_its_cause)
{
    idem_store *store;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_postgresql_store_open_pool(&store, NULL, &error));
    CONTAINS(error.message, "`borrow` and `give_back`");
    cr_expect_null(open_on_pool("tabel=keys"));
    CONTAINS(error.message, "table");

    pool.idle[pool.idle_count++] = test_postgresql_connect(url);
    test_postgresql_run(pool.idle[0], "BEGIN");
    cr_expect_null(open_on_pool(NULL));
    CONTAINS(error.message, "still in use");
    user = NULL;
    cr_expect_null(open_on_pool(NULL));
    CONTAINS(error.message, "the vault is sealed");
}
