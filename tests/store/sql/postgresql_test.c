/* What is particular to the postgresql: store. */
#include "fixture.h"

#include "base/arena.h"
#include "base/clock.h"
#include "support/postgresql/cluster.h"
#include "support/redis/proxy.h"

#include <idem/conformance.h>
#include <idem/postgresql.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

TestSuite(postgresql, .init = set_up, .fini = tear_down, .timeout = 200);

static int server_port(void)
{
    return (int)database_run("SHOW port");
}

/* The test's database by another route. `options` are more of the server's settings. */
static const char *url_with(const char *user, int port, const char *options)
{
    return text_of("postgresql://%s@127.0.0.1:%d/postgres%s%s", user, port, strchr(url, '?'),
                   options);
}

Test(postgresql, no_message_shows_a_password)
{
    const char *bad[] = {
        "postgresql://me:secret%zz@127.0.0.1/db",
        "postgresql://me:a@secret@127.0.0.1/db",
        "postgresql://me:secret/a@127.0.0.1/db",
        "postgresql://me:secret",
        "postgresql://me:secret@[::1/db",
        "postgresql://127.0.0.1/db?password=a&secret",
        "postgresql:password=secret",
        "postgresql://127.0.0.1:1?password=a@%2Fsecret",
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        cr_expect_null(strstr(refusal(bad[i], false, IDEM_ERR_ARGUMENT), "secret"), "%s", bad[i]);
    const char *message =
        refusal(url_with("nobody:sec?ret", server_port(), ""), false, IDEM_ERR_STORE);
    CONTAINS(message, "\"nobody\" does not exist");
    cr_expect(!strstr(message, "sec") && !strchr(message, '\n'));
}

Test(postgresql, a_table_may_be_in_a_schema)
{
    database_run("CREATE SCHEMA \"Other\"");
    open_bus(text_of("%s&table=Other.keys&target_session_attrs=read-write", url), LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    cr_expect_eq(database_run("SELECT count(*) FROM \"Other\".keys"), 1);
    CONTAINS(refusal(text_of("%s&table=a.b.c", url), false, IDEM_ERR_ARGUMENT), "SCHEMA.NAME");
    CONTAINS(refusal(text_of("%s&table=%064d", url, 1), false, IDEM_ERR_ARGUMENT), "63 bytes");
    CONTAINS(refusal(text_of("%s&table=none.keys", url), false, IDEM_ERR_STORE), "not exist");
}

Test(postgresql, a_user_needs_no_right_to_create_a_table_that_exists)
{
    database_run(text_of("CREATE USER clerk; GRANT USAGE ON SCHEMA test_%d TO clerk", getpid()));
    const int port = server_port();
    CONTAINS(refusal(url_with("clerk", port, ""), false, IDEM_ERR_STORE), "permission denied");
    test_store_close(open_store(url, false));
    CONTAINS(refusal(url_with("clerk", port, ""), false, IDEM_ERR_STORE), "needs SELECT");
    database_run("GRANT SELECT, INSERT, UPDATE, DELETE ON idem_records, effects TO clerk");
    open_bus(url_with("clerk", port, ""), LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    cr_expect_eq(effects(), 1);
}

Test(postgresql, a_service_files_options_count)
{
    const test_folder folder = test_folder_make();
    test_postgresql_write(&folder, "services",
                          text_of("[billing]\nhost=127.0.0.1\nport=%d\nuser=postgres\n"
                                  "options=-csearch_path=test_%d\n",
                                  server_port(), getpid()));
    REQUIRE(setenv("PGSERVICEFILE", text_of("%s/services", folder.path), 1) == 0);
    open_bus("postgresql://?service=billing", LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records, effects"), 1);
    CONTAINS(refusal("postgresql://?service=other", false, IDEM_ERR_STORE), "\"other\" not found");
    test_folder_remove(&folder);
}

Test(postgresql, a_login_keeps_the_role_that_it_starts_with)
{
    database_run(text_of("CREATE ROLE shop; CREATE USER deploy NOINHERIT IN ROLE shop;"
                         "ALTER ROLE deploy SET role = shop; GRANT ALL ON effects TO shop;"
                         "GRANT ALL ON SCHEMA test_%d TO shop",
                         getpid()));
    open_bus(url_with("deploy", server_port(), ""), LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    EXPECT_STATUS(IDEM_OK, run("b", INSERT "SET ROLE NONE", NULL));
    EXPECT_STATUS(IDEM_OK, run("c", INSERT, NULL));
    cr_expect_eq(effects(), 3);
}

/* The function stands in for a server on Windows. */
Test(postgresql, a_server_that_cannot_watch_its_clients_is_not_asked_to)
{
    database_run("CREATE FUNCTION set_config(text, text, bool) RETURNS text LANGUAGE plpgsql AS $$ "
                 "BEGIN ASSERT $1 <> 'client_connection_check_interval';"
                 "RETURN pg_catalog.set_config($1, $2, $3); END $$");
    const char *const note = "INSERT INTO effects SELECT setting::int FROM pg_settings "
                             "WHERE name = 'client_connection_check_interval'";
    open_bus(text_of("%s,pg_catalog", url), LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a", note, NULL));
    cr_expect_eq(database_run("SELECT sum(n) FROM effects"), 0);
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("b", note, NULL));
    cr_expect_eq(database_run("SELECT sum(n) FROM effects"), 1000);
}

Test(postgresql, tls_is_verified_and_carries_large_records)
{
    test_postgresql cluster = test_postgresql_start(false);
    REQUIRE(test_wait(test_postgresql_spawn(
                &cluster.folder, true,
                (const char *[]){ "openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                                  "ec_paramgen_curve:P-256", "-subj", "/CN=db.test", "-keyout",
                                  "data/server.key", "-out", "data/server.crt", NULL })) == 0);
    const char *const secure =
        text_of("%s?sslmode=verify-full&sslrootcert=%s/data/server.crt&hostaddr=127.0.0.1",
                cluster.url, cluster.folder.path);
    CONTAINS(refusal(secure, false, IDEM_ERR_STORE), "does not support SSL");
    test_postgresql_set(&cluster, "ssl", "on");
    CONTAINS(refusal(secure, false, IDEM_ERR_STORE), "does not match host name");

    open_bus(text_of("%s&host=db.test", secure), LONG_TIMEOUT_MS);
    EXPECT_STATUS(
        IDEM_OK,
        run("a", "SELECT 1 / ssl::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()", NULL));
    idem_connection *const connection = open_store(text_of("%s&host=db.test", secure), false);
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.only = "details/small_and_large";
    EXPECT_STATUS(IDEM_OK, idem_conformance_run(connection->store, &options, &error));
    test_store_close(connection);
    idem_bus_close(bus);
    bus = NULL;
    test_postgresql_stop(&cluster);
}

Test(postgresql, a_server_with_no_session_to_spare_applies_nothing)
{
    database_run(text_of("CREATE USER teller; GRANT ALL ON SCHEMA test_%d TO teller", getpid()));
    idem_connection *connection = open_store(url_with("teller", server_port(), ""), false);
    database_run("ALTER USER teller CONNECTION LIMIT 0");
    cr_expect_eq(execute(connection, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_NOT_APPLIED);
    cr_expect_eq(begin(connection, 1), IDEM_VERDICT_NOT_APPLIED);
    SAYS("too many connections");
    database_run("ALTER USER teller CONNECTION LIMIT -1");
    cr_expect_eq(execute(connection, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    test_store_close(connection);
}

Test(postgresql, what_can_lose_records_is_reported_or_refused)
{
    test_store_close(open_store(url, false));
    cr_expect_str_eq(risks_of(url), "");
    database_run("ALTER TABLE idem_records SET UNLOGGED");
    CONTAINS(refusal(url, false, IDEM_ERR_STORE), "unlogged");
    cr_expect_str_eq(risks_of(text_of("%s&durability=relaxed", url)),
                     "table=unlogged synchronous_commit=off ");
}

Test(postgresql, a_server_that_a_power_loss_would_damage_is_refused)
{
    test_postgresql cluster = test_postgresql_start(false);
    PGconn *session = test_postgresql_connect(cluster.url);
    const char *settings[] = { "fsync", "full_page_writes" };
    for (int i = 0; i < 2; i++) {
        test_postgresql_run(session, "ALTER SYSTEM RESET ALL");
        test_postgresql_run(session, text_of("ALTER SYSTEM SET %s = off", settings[i]));
        test_postgresql_run(session, "SELECT pg_reload_conf()");
        AWAIT(test_postgresql_run(
            session, text_of("SELECT count(*) WHERE current_setting('%s') = 'off'", settings[i])));
        const char *message = refusal(cluster.url, false, IDEM_ERR_STORE);
        CONTAINS(message, text_of("set %s = on", settings[i]));
        CONTAINS(message, "durability=relaxed");
        CONTAINS(message, "for each commit)");
        test_store_close(open_store(text_of("%s?durability=relaxed", cluster.url), false));
        const char *unchecked = text_of("%s?durability=unchecked", cluster.url);
        test_store_close(open_store(unchecked, false));
        cr_expect_str_eq(risks_of(unchecked), text_of("%s=off ", settings[i]));
    }
    PQfinish(session);
    test_postgresql_stop(&cluster);
}

Test(postgresql, commits_wait_for_the_disk_even_where_that_is_not_the_default)
{
    open_bus(url_with("postgres", server_port(), "%20-csynchronous_commit%3Doff"), LONG_TIMEOUT_MS);
    database_run("CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                 "INSERT INTO effects SELECT (current_setting('synchronous_commit') = 'on')::int;"
                 "RETURN NULL; END $$;"
                 "CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE ON idem_records "
                 "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()");
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_OK, run("a", "SET LOCAL synchronous_commit = off", NULL));
    cr_expect_eq(effects(), 4);
    cr_expect_eq(database_run("SELECT min(n) FROM effects"), 1);
}

Test(postgresql, a_swallowed_error_is_no_success)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_ERR_STORE, run("a", INSERT "SELECT 1 / 0", NULL));
    SAYS("a statement failed");
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    cr_expect_eq(effects(), 1);
}

Test(postgresql, a_commit_by_the_handler_leaves_the_key_abandoned)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT "COMMIT AND CHAIN", NULL));
    SAYS("must not commit");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT, NULL));

    test_kill(start_stuck_child("b", INSERT "COMMIT"));
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, run("b", INSERT, NULL));
    database_run("UPDATE idem_records SET lease_until_ms = 1");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("b", INSERT, NULL));
    cr_expect_eq(effects(), 2);
}

static idem_status reconnect_and_write(idem_call *call)
{
    PQreset(idem_postgresql(call));
    cr_expect_not(database_run_in(call, INSERT));
    return IDEM_OK;
}

Test(postgresql, a_handler_that_reconnects_cannot_write)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a", INSERT, reconnect_and_write));
    EXPECT_STATUS(IDEM_OK, run("b", INSERT, NULL));
    cr_expect_eq(effects(), 1);
}

static idem_status leave_a_query(idem_call *call)
{
    PQsendQuery(idem_postgresql(call), INSERT);
    return IDEM_OK;
}

static idem_status leave_a_pipeline(idem_call *call)
{
    PQenterPipelineMode(idem_postgresql(call));
    PQsendQueryParams(idem_postgresql(call), INSERT, 0, NULL, NULL, NULL, NULL, 0);
    return IDEM_OK;
}

Test(postgresql, unfinished_work_is_rolled_back)
{
    open_bus(url, LONG_TIMEOUT_MS);
    const script cases[] = {
        { "a", INSERT "COPY effects FROM STDIN", NULL },
        { "b", INSERT "COPY (SELECT generate_series(1, 20000)) TO STDOUT", NULL },
        { "c", NULL, leave_a_query },
        { "d", NULL, leave_a_pipeline },
    };
    for (int i = 0; i < 4; i++) {
        EXPECT_STATUS(IDEM_ERR_STORE, run(cases[i].key, cases[i].sql, cases[i].then));
        SAYS("unfinished");
        EXPECT_STATUS(IDEM_OK, run_when_free(cases[i].key, INSERT));
    }
    cr_expect_eq(effects(), 4);
}

Test(postgresql, a_joined_connection_is_left_usable_and_as_it_was)
{
    open_bus(text_of("%s&durability=relaxed", url), 200);
    PGconn *const session = test_postgresql_connect(url);
    const char *const state = "SELECT hashtext(string_agg(setting, ' ' ORDER BY name)) + "
                              "(SELECT count(*) FROM pg_prepared_statements) FROM pg_settings";
    test_postgresql_run(session, "BEGIN;" INSERT);
    const long long before = test_postgresql_run(session, state);
    idem_bus *joined;
    EXPECT_STATUS(IDEM_OK, idem_postgresql_join(&joined, bus, session, &error));
    const script cases[] = {
        { "a", INSERT "COPY effects FROM STDIN", NULL },
        { "a", INSERT "SELECT 1 / 0", NULL },
        { "a", NULL, leave_a_query },
        { "a", NULL, leave_a_pipeline },
    };
    for (int i = 0; i < 4; i++)
        EXPECT_STATUS(IDEM_ERR_STORE, script_dispatch(joined, &cases[i], &(receipt){ 0 }, &reply));

    /* Longer than the bus's timeout, which could only be kept by ending the session. */
    PGconn *const migration = test_postgresql_connect(url);
    REQUIRE(PQsendQuery(migration, "LOCK idem_records; SELECT pg_sleep(0.5)"));
    test_sleep_ms(50);
    EXPECT_STATUS(IDEM_OK,
                  script_dispatch(joined, &(script){ "a", INSERT, NULL }, &(receipt){ 0 }, &reply));
    cr_expect_eq(test_postgresql_run(session, state), before);
    test_postgresql_run(session, "COMMIT");
    idem_bus_close(joined);
    cr_expect_eq(effects(), 2);
    PQfinish(migration);
    PQfinish(session);
}

Test(postgresql, a_handlers_settings_end_with_it)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK,
                  run("a",
                      "CREATE TEMP TABLE idem_records (n int); SET search_path = nowhere;"
                      "SET client_encoding = LATIN1; SET default_transaction_read_only = off;"
                      "SET SESSION AUTHORIZATION pg_monitor; SET ROLE pg_read_all_stats",
                      NULL));
    EXPECT_STATUS(IDEM_OK, run("b",
                               "INSERT INTO effects SELECT 1 WHERE current_user = 'postgres' AND "
                               "current_setting('default_transaction_read_only')::bool AND "
                               "current_setting('enable_seqscan')::bool AND "
                               "current_setting('statement_timeout') = '0' AND "
                               "current_setting('idle_in_transaction_session_timeout') = '1h'",
                               NULL));
    EXPECT_STATUS(IDEM_ERR_STORE, run("c", INSERT "DEALLOCATE ALL", NULL));
    EXPECT_STATUS(IDEM_ERR_FAILED, run("c", INSERT "DEALLOCATE ALL", fail));
    EXPECT_STATUS(IDEM_OK, run("c", INSERT, NULL));
    cr_expect_eq(effects(), 2);
}

Test(postgresql, notices_are_not_printed)
{
    FILE *log = tmpfile();
    const int saved = dup(STDERR_FILENO);
    REQUIRE(log && saved >= 0 && dup2(fileno(log), STDERR_FILENO) >= 0);
    open_bus(url, LONG_TIMEOUT_MS);
    run("a", "BEGIN; DROP TABLE IF EXISTS nothing", NULL);
    REQUIRE(dup2(saved, STDERR_FILENO) >= 0);
    cr_expect(reply.status == IDEM_OK && lseek(fileno(log), 0, SEEK_END) == 0);
    fclose(log);
}

static idem_status run_a_neighbour(idem_call *call)
{
    idem_bus *other;
    cr_assert_eq(idem_bus_open(&other,
                               url_with("postgres", server_port(),
                                        "%20-cdefault_transaction_isolation%3Dserializable"),
                               NULL, NULL),
                 IDEM_OK);
    idem_reply own = IDEM_REPLY_INIT;
    cr_expect_eq(script_dispatch(other, &(script){ "b", NULL, NULL }, &(receipt){ 0 }, &own),
                 IDEM_OK);
    idem_reply_free(&own);
    idem_bus_close(other);
    return plain_dispatch(bus, &(plain){ "c", NULL }, &(receipt){ 0 }, idem_call_reply(call));
}

Test(postgresql, a_stricter_isolation_level_is_kept_and_sets_no_keys_at_odds)
{
    open_bus(
        url_with("postgres", server_port(), "%20-cdefault_transaction_isolation%3Dserializable"),
        LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a",
                               "INSERT INTO effects SELECT 1 "
                               "WHERE current_setting('transaction_isolation') = 'serializable'",
                               run_a_neighbour));
    cr_expect_eq(effects(), 1);
}

static test_proxy *proxy;

static idem_status lose_the_answer(idem_call *call)
{
    (void)call;
    proxy->cut_answers = runs == 1;
    return IDEM_OK;
}

static idem_status lose_the_request(idem_call *call)
{
    (void)call;
    proxy->cut_requests = runs == 1;
    return IDEM_OK;
}

static void dispatch_through_proxy(script_ending *fault)
{
    proxy = test_proxy_start(server_port());
    open_bus(url_with("postgres", proxy->port, ""), LONG_TIMEOUT_MS);
    run("a", INSERT, fault);
    cr_expect(reply.status == IDEM_OK && reply.recorded && !reply.replayed, "%s",
              reply.error.message);
    cr_expect_eq(effects(), 1);
    idem_bus_close(bus);
    bus = NULL;
    test_proxy_stop(proxy);
}

Test(postgresql, a_commit_whose_answer_is_lost_is_found_by_claiming_again)
{
    dispatch_through_proxy(lose_the_answer);
    cr_expect_eq(runs, 1);
}

Test(postgresql, a_commit_that_is_lost_runs_the_handler_again)
{
    dispatch_through_proxy(lose_the_request);
    cr_expect_geq(runs, 1); /* the fault can fall on the keeper's traffic instead */
}

Test(postgresql, a_handlers_own_commit_is_not_granted_again_when_the_session_is_lost_too)
{
    proxy = test_proxy_start(server_port());
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.lease_ms = 100;
    cr_assert_eq(idem_bus_open(&bus, url_with("postgres", proxy->port, ""), &options, NULL),
                 IDEM_OK);
    cr_expect_neq(run("a", INSERT "COMMIT", lose_the_request), IDEM_OK);
    cr_expect(runs == 1 && effects() == 1);
    idem_bus_close(bus);
    bus = NULL;
    test_proxy_stop(proxy);
}

Test(postgresql, a_duplicate_among_new_keys_takes_one_round_trip)
{
    proxy = test_proxy_start(server_port());
    idem_connection *const connection = open_store(url_with("postgres", proxy->port, ""), false);
    idem_arena memory = { 0 };
    for (unsigned char key = 0; key < 4; key++) {
        for (uint64_t owner = 1; owner <= 2; owner++) {
            idem_op claim = { .kind = IDEM_OP_CLAIM,
                              .owner = owner,
                              .id.bytes = { key },
                              .lease_ms = LONG_TIMEOUT_MS,
                              .ttl_ms = LONG_TIMEOUT_MS,
                              .name = "first",
                              .memory = &memory };
            const int before = proxy->round_trips;
            connection->store->methods->execute(connection, &(idem_op *){ &claim }, 1,
                                                LONG_TIMEOUT_MS);
            cr_expect_eq(claim.verdict, owner == 1 ? IDEM_VERDICT_GRANTED : IDEM_VERDICT_PENDING);
            cr_expect(claim.record.owner == 1 && claim.record.lease_until_ms > claim.now_ms);
            cr_expect(key == 0 || proxy->round_trips - before <= 1);
        }
    }
    idem_arena_free(&memory);
    test_store_close(connection);
    test_proxy_stop(proxy);
}

Test(postgresql, a_client_that_dies_in_a_long_query_loses_its_key)
{
    open_bus(url, LONG_TIMEOUT_MS);
    const char *sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    pid_t child = test_fork();
    if (child == 0)
        _exit(run("a", INSERT "SELECT pg_sleep(600)", NULL));
    while (database_run(sleeping) == 0)
        test_sleep_ms(20);
    test_kill(child);
    EXPECT_STATUS(IDEM_OK, run_when_free("a", INSERT));
    cr_expect_eq(effects(), 1);
}

Test(postgresql, a_host_that_stays_silent_is_passed_over)
{
    /* A listener whose queue is full ignores further calls. */
    int port;
    const int listener = test_listen(&port);
    REQUIRE(listen(listener, 0) == 0);
    const int filler = test_connect(port);
    open_bus(
        text_of(
            "postgresql://postgres@127.0.0.1:%d, 127.0.0.1:%d/postgres%s&allow_async_failover=true",
            port, server_port(), strchr(url, '?')),
        1000);
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records"), 0);
    close(filler);
    close(listener);
}

static test_postgresql own_cluster;

static idem_status restart_once(idem_call *call)
{
    (void)call;
    if (runs == 3)
        test_postgresql_restart(&own_cluster);
    return IDEM_OK;
}

Test(postgresql, a_restart_loses_nothing_and_a_freeze_is_a_timely_fault)
{
    own_cluster = test_postgresql_start(false);
    open_bus(own_cluster.url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_OK, run("a", "CREATE TABLE effects (n int)", NULL));
    EXPECT_STATUS(IDEM_OK, run("b", INSERT, restart_once));
    cr_expect(run_plain("a", NULL) == IDEM_OK && reply.replayed);
    test_postgresql_restart(&own_cluster);
    cr_expect(run("b", INSERT, NULL) == IDEM_OK && reply.replayed);
    PGconn *session = test_postgresql_connect(own_cluster.url);
    cr_expect_eq(test_postgresql_run(session, "SELECT count(*) FROM effects"), 1);
    PQfinish(session);

    open_bus(own_cluster.url, 200);
    run_plain("a", NULL);
    test_postgresql_freeze(&own_cluster, true);
    const int64_t start_ms = idem_now_ms();
    EXPECT_STATUS(IDEM_ERR_STORE, run_plain("c", NULL));
    SAYS("timed out");
    EXPECT_STATUS(IDEM_ERR_STORE, run("c", INSERT, NULL));
    SAYS("timed out");
    cr_expect_lt(idem_now_ms() - start_ms, 20000, "only the system's own timeouts ended it");
    test_postgresql_freeze(&own_cluster, false);
    idem_bus_close(bus);
    bus = NULL;
    test_postgresql_stop(&own_cluster);
}
