/* What both SQL stores promise about their table and its records. */
#include "fixture.h"

#include "base/arena.h"
#include "store/sql/table.h"

#include <idem/conformance.h>

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

TestSuite(store, .init = set_up, .fini = tear_down, .timeout = 200);

static void expect_pass(void *context, const idem_case_report *report)
{
    *(int *)context += report->result == IDEM_CASE_PASSED;
    cr_expect_str_empty(report->cause, "%s: %s", report->name, report->cause);
}

Test(store, passes_the_conformance_suite)
{
    idem_connection *connection = open_store(text_of("%s&durability=relaxed", url), false);
    int passed = 0;
    idem_conformance_options options = IDEM_CONFORMANCE_OPTIONS_INIT;
    options.visitor = expect_pass;
    options.context = &passed;
    cr_expect_eq(idem_conformance_run(connection->store, &options, NULL), IDEM_OK);
    cr_expect_geq(passed, 35);
    test_store_close(connection);
}

static void expect_row(idem_connection *connection, idem_op_kind kind, const char *row)
{
    idem_arena memory = { 0 };
    idem_op op = {
        .kind = kind,
        .owner = UINT64_MAX - 1,
        .id = { "0123456789abcdef" },
        .fingerprint = { "ABCDEFGHIJKLMNOP" },
        .lease_ms = 30000,
        .ttl_ms = 86400000,
        .name = "pay\xff",
        .outcome = { (const unsigned char *)"\x92\x00\x80", kind == IDEM_OP_COMPLETE ? 3 : 0 },
        .memory = &memory,
    };
    connection->store->methods->execute(connection, &(idem_op *){ &op }, 1, LONG_TIMEOUT_MS);
    cr_expect_eq(op.verdict, IDEM_VERDICT_GRANTED);
    char text[256];
    database_dump_row(text, sizeof text);
    cr_expect_str_eq(text, row);
    idem_arena_free(&memory);
}

#define ID "30313233343536373839616263646566"
#define FINGERPRINT "4142434445464748494a4b4c4d4e4f50"

/* Processes of different versions share these rows and locks. */
Test(store, rows_and_locks_keep_their_format)
{
    idem_connection *connection = open_store(url, false);
    expect_row(connection, IDEM_OP_CLAIM, ID " 1 1 1 -2 86400000 " FINGERPRINT " 706179ff ");
    expect_row(connection, IDEM_OP_ABANDON, ID " 1 2 1 -2 86400000 " FINGERPRINT " 706179ff ");
    expect_row(connection, IDEM_OP_COMPLETE, ID " 1 3 1 -2 86400000 " FINGERPRINT "  920080");
    test_store_close(connection);
    cr_expect_eq(idem_sql_lock_number("idem_records", &(idem_digest){ "0123456789abcdef" }),
                 539092439786665462);
}

/* The manual's SQL for this store, with the version changed to `version`. */
static void migrate_by_hand(char version)
{
    static char manual[32768];
    FILE *file = fopen(MANUAL, "re");
    REQUIRE(file && fread(manual, 1, sizeof manual - 1, file) > 0 && fclose(file) == 0);
    char *sql = strcasestr(manual, text_of("-- %s\n", database_kind));
    REQUIRE(sql && strstr(sql, "```") && strstr(sql, "DEFAULT 1"));
    *strstr(sql, "```") = '\0';
    strstr(sql, "DEFAULT 1")[strlen("DEFAULT ")] = version;
    database_run(sql);
}

Test(store, works_on_the_table_that_the_manual_describes)
{
    migrate_by_hand('1');
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_OK, run("b", INSERT, NULL));
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records WHERE state = 3"), 2);
}

Test(store, a_table_of_another_version_is_refused)
{
    migrate_by_hand('2');
    CONTAINS(refusal(url, false, IDEM_ERR_STORE), "has version 2");
    CONTAINS(refusal(url, true, IDEM_ERR_STORE), "has version 2");
}

Test(store, a_table_of_the_users_is_left_alone)
{
    CONTAINS(refusal(text_of("%s&table=effects", url), false, IDEM_ERR_STORE), "is not idem's");
}

Test(store, a_record_that_cannot_be_read_fails_closed)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_OK, run("a", NULL, NULL));
    const char *damage[] = { "format = 2", "format = 4294967297", "format = 1, state = 9",
                             "state = 3, fingerprint = ''" };
    for (size_t i = 0; i < sizeof damage / sizeof *damage; i++) {
        database_run(text_of("UPDATE idem_records SET %s", damage[i]));
        EXPECT_STATUS(IDEM_ERR_STORE, run_plain("a", NULL));
        EXPECT_STATUS(IDEM_ERR_STORE, run("a", NULL, NULL));
    }
    cr_expect_eq(runs, 2);
}

Test(store, a_table_name_is_only_ever_a_name)
{
    open_bus(text_of("%s&Table=My%%22';%%20DROP%%20TABLE%%20effects;--%%25w%%40%%23", url),
             LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    cr_expect_eq(database_run("SELECT count(*) FROM \"My\"\"'; DROP TABLE effects;--%w@#\""), 1);
    cr_expect_eq(effects(), 1);
}

Test(store, bad_parameters_are_named)
{
    const char *cases[][2] = {
        { "durability=none", "full, unchecked or relaxed" },
        { "table=", "has no value" },
        { "table=a&table=b", "twice" },
        { "table=a%20", "space" },
        { "tabel=a", "parameter" },
        { "table=%zz", "percent" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CONTAINS(refusal(text_of("%s&%s", url, cases[i][0]), false, IDEM_ERR_ARGUMENT),
                 cases[i][1]);
    CONTAINS(refusal(text_of("%s&table=%0200d", url, 1), false, IDEM_ERR_ARGUMENT), "bytes");
}

Test(store, inspecting_creates_no_table)
{
    CONTAINS(refusal(url, true, IDEM_ERR_STORE), "no table named idem_records");
    CONTAINS(refusal(url, true, IDEM_ERR_STORE), "no table named idem_records");
}

Test(store, processes_that_start_at_once_share_one_table)
{
    enum { CHILDREN = 6 };
    atomic_int *ready = test_shared_memory(sizeof *ready);
    pid_t children[CHILDREN];
    for (int i = 0; i < CHILDREN; i++) {
        children[i] = test_fork();
        if (children[i] != 0)
            continue;
        for (++*ready; *ready < CHILDREN;)
            usleep(100);
        open_bus(url, LONG_TIMEOUT_MS);
        _exit(run_when_free("a", INSERT));
    }
    for (int i = 0; i < CHILDREN; i++)
        cr_expect_eq(test_wait(children[i]), IDEM_OK);
    cr_expect_eq(effects(), 1);
}

Test(store, a_replay_writes_nothing)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    EXPECT_STATUS(IDEM_OK, run("a", INSERT, NULL));
    const long long mark = database_write_mark();
    for (int i = 0; i < 100; i++) {
        cr_assert(run_plain("a", NULL) == IDEM_OK && reply.replayed);
        cr_assert(run("a", INSERT, NULL) == IDEM_OK && reply.replayed);
    }
    cr_expect_eq(database_write_mark(), mark);
}

/* Were any of these to wait for the transaction, it would time out. */
Test(store, peeks_and_replays_on_a_new_connection_pass_an_open_transaction)
{
    idem_connection *writer = open_store(url, false), *reader = open_store(url, false);
    cr_assert_eq(execute(writer, IDEM_OP_COMPLETE, 1), IDEM_VERDICT_GRANTED);
    cr_assert_eq(begin(writer, 2), IDEM_VERDICT_GRANTED);
    const long long mark = database_write_mark();
    cr_expect_eq(begin(reader, 1), IDEM_VERDICT_DONE);
    cr_expect_eq(execute(reader, IDEM_OP_PEEK, 1), IDEM_VERDICT_DONE);
    cr_expect_eq(execute(reader, IDEM_OP_PEEK, 2), IDEM_VERDICT_NO_RECORD);
    cr_expect_eq(database_write_mark(), mark);
    cr_expect_eq(end(writer, IDEM_OP_ABANDON, 2), IDEM_VERDICT_GRANTED);
    cr_expect_eq(begin(reader, 2), IDEM_VERDICT_PENDING);
    test_store_close(reader);
    test_store_close(writer);
}

Test(store, a_connection_that_lacks_descriptors_applies_nothing_and_recovers)
{
    idem_connection *connection = open_store(url, false);
    struct rlimit usual;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    idem_verdict verdict = IDEM_VERDICT_NOT_APPLIED;
    rlim_t limit = 0;
    for (; verdict == IDEM_VERDICT_NOT_APPLIED && limit < 200; limit++) {
        REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, usual.rlim_max }) == 0);
        verdict = execute(connection, IDEM_OP_COMPLETE, 1);
        const idem_verdict begun = begin(connection, 1);
        REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
        cr_assert_eq(begun, verdict == IDEM_VERDICT_GRANTED ? IDEM_VERDICT_DONE : verdict);
        cr_assert_null(strstr(reply.error.message, "timed out"));
    }
    cr_expect_gt(limit, 3);
    cr_expect_eq(verdict, IDEM_VERDICT_GRANTED);
    test_store_close(connection);
}

Test(store, an_acknowledged_record_outlives_its_killed_process)
{
    pid_t child = test_fork();
    if (child == 0) {
        open_bus(url, LONG_TIMEOUT_MS);
        REQUIRE(run_plain("a", NULL) == IDEM_OK && reply.recorded);
        raise(SIGKILL);
    }
    cr_assert_eq(test_wait(child), 128 + SIGKILL);
    open_bus(url, LONG_TIMEOUT_MS);
    cr_expect(run_plain("a", NULL) == IDEM_OK && reply.replayed);
}

enum { MANY = 2500 };

static void run_many(script_ending *then)
{
    static char keys[MANY][8];
    static plain commands[MANY];
    static receipt results[MANY];
    static idem_reply replies[MANY];
    for (int i = 0; i < MANY; i++) {
        snprintf(keys[i], sizeof keys[i], "%d", i);
        commands[i] = (plain){ keys[i], i % 500 == 0 ? then : NULL };
    }
    plain_dispatch_many(bus, commands, MANY, results, replies);
    for (int i = 0; i < MANY; i++)
        idem_reply_free(&replies[i]);
}

static bool count_record(void *context, const idem_digest *id, const idem_record *record,
                         int64_t now_ms)
{
    (void)id;
    *(int *)context += idem_record_is_abandoned(record, now_ms) && !strcmp(record->name, "plain");
    return true;
}

Test(store, listing_and_purging_work_in_steps)
{
    open_bus(url, LONG_TIMEOUT_MS);
    run_many(abandon);
    idem_bus_close(bus);
    bus = NULL;

    idem_connection *connection = open_store(url, true);
    const idem_store_methods *methods = connection->store->methods;
    int listed = 0;
    cr_expect_eq(methods->list(connection, count_record, &listed, NULL), IDEM_OK);
    cr_expect_eq(listed, MANY / 500);

    database_run("UPDATE idem_records SET expires_at_ms = 1 WHERE state = 3");
    const size_t steps[] = { 1000, 1000, MANY - 2000 - MANY / 500, 0 };
    for (size_t i = 0, removed; i < 4; i++) {
        cr_expect_eq(methods->purge(connection, 1000, &removed, NULL), IDEM_OK);
        cr_expect_eq(removed, steps[i]);
    }
    cr_expect_eq(database_run("SELECT count(*) FROM idem_records"), MANY / 500);
    test_store_close(connection);
}

Test(store, the_bus_removes_expired_rows_by_itself)
{
    open_bus(url, LONG_TIMEOUT_MS);
    EXPECT_STATUS(IDEM_OK, run_plain("a", NULL));
    database_run("UPDATE idem_records SET expires_at_ms = 1");
    AWAIT_FOR(60000, database_run("SELECT count(*) FROM idem_records") == 0, test_sleep_ms(100));
}
