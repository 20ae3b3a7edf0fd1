/* Consumers that are killed, on the stores that outlive them. */
#include "fixture.h"

#ifdef IDEM_WITH_POSTGRESQL
#include <idem/postgresql.h>
#endif
#ifdef IDEM_WITH_SQLITE
#include <idem/sqlite.h>
#endif

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

EVENTS_SUITE(crashes);
EVENTS_SUITE(transactions);

/*
 * Consume in a child with a short lease, and return how it ended. It has its own copy of the
 * transport, so nothing that it commits is seen here.
 */
static int consume_in_child(const char *name, idem_consumer_options options,
                            idem_observer *observer)
{
    const pid_t child = test_fork();
    if (child == 0) {
        reopen_bus(NULL, (idem_bus_options){ .lease_ms = 200, .observer = observer });
        join(name, options);
        POLL_UNTIL(consumer, lag() == 0 || REPORTS(STUCK) > 0);
        _exit(0);
    }
    return test_wait(child);
}

enum { KILLED = 128 + SIGKILL };

static void die_at_claim(void *context, const idem_notice *notice)
{
    (void)context;
    if (notice->kind == IDEM_NOTICE_STARTED)
        raise(SIGKILL);
}

static idem_status die_at_3(idem_call *call, actor who, uint64_t number)
{
    (void)call, (void)who;
    if (number == 3)
        raise(SIGKILL);
    return IDEM_OK;
}

Test(crashes, event_is_handled_when_a_consumer_dies_between_claim_and_handler)
{
    place_many(transport, 1, 10, "a");
    CHECK(consume_in_child("shop", (idem_consumer_options){ 0 }, die_at_claim) == KILLED);
    CHECK(seen->total_effects == 0);
    JOIN("shop", .max_attempts = 1);
    drain();
    CHECK(once_each(CHARGE, 1, 10) && once_each(SHIP, 1, 10) && seen->attempt[CHARGE][1] == 2);
}

Test(crashes, only_the_at_most_once_handler_that_was_running_is_dead_lettered)
{
    script = die_at_3;
    place_many(transport, 1, 10, "a");
    CHECK(consume_in_child("mail", (idem_consumer_options){ 0 }, NULL) == KILLED);
    JOIN("mail", .dead_letter_topic = "dead");
    drain();
    CHECK(once_each(MAIL, 1, 2) && seen->runs[MAIL][3] == 1 && once_each(MAIL, 4, 10));
    CHECK(header_is(dead_letter(0), "event_id", "3") && !dead_letter(1));
    CHECK(header_is(dead_letter(0), "idem_status", "IDEM_ERR_ABANDONED"));
}

Test(crashes, message_that_kills_its_consumer_is_dead_lettered_and_those_behind_are_not)
{
    script = die_at_3;
    for (char number[] = "3"; *number <= '9'; ++*number)
        SEND(idem_text(number), NULL);
    const idem_consumer_options options = { .max_attempts = 2, .dead_letter_topic = "dead" };
    for (int i = 0; i < 3; i++)
        CHECK(consume_in_child("audit", options, NULL) == KILLED);

    script = NULL;
    join("audit", options);
    drain();
    CHECK(seen->runs[AUDIT][3] == 3 && dead_letter(0) && !dead_letter(1));
    CHECK(header_is(dead_letter(0), "idem_status", "IDEM_ERR_ABANDONED"));
    CHECK(once_each(AUDIT, 4, 9) && seen->attempt[AUDIT][9] == 1);

    redrive(dead_letter(0));
    drain();
    CHECK(once_each(AUDIT, 3, 9));
}

static idem_status die_at_first_charge_of_150(idem_call *call, actor who, uint64_t number)
{
    (void)call;
    if (who == CHARGE && number == 150 && seen->runs[who][number] == 1)
        raise(SIGKILL);
    return IDEM_OK;
}

Test(crashes, only_the_running_handler_runs_again_and_none_that_was_claimed_ahead_is_given_up_on)
{
    script = die_at_first_charge_of_150;
    place_many(transport, 1, 200, "a");
    CHECK(consume_in_child("shop", (idem_consumer_options){ 0 }, NULL) == KILLED);
    JOIN("shop", .max_attempts = 1, .dead_letter_topic = "dead");
    drain();
    CHECK(once_each(CHARGE, 1, 200) && once_each(SHIP, 1, 200) && !dead_letter(0));
}

/* Start the consumer again, always from the first offset, until it lives. Returns its crashes. */
static int restart_until_it_lives(const char *name, idem_consumer_options options)
{
    int crashes = 0;
    while (crashes < 10 && consume_in_child(name, options, NULL) == KILLED)
        crashes++;
    return crashes;
}

/* Order 3 is poison. It has neighbours before it, behind it and in another partition. */
static void expect_only_poison_given_up_on(const char *name, actor who)
{
    script = die_at_3;
    place_many(transport, 6, 9, "d");
    place_many(transport, 1, 5, "a");
    const idem_consumer_options options = { .max_attempts = 2, .dead_letter_topic = "dead" };
    CHECK(restart_until_it_lives(name, options) == 3);
    CHECK(seen->attempt[who][3] == 2 && REPORTS(DEAD_LETTERED) == 1);

    /* The offset was not committed, and the verdict stands. */
    script = NULL;
    join(name, options);
    drain();
    CHECK(header_is(dead_letter(0), "event_id", "3") && !dead_letter(1));
    CHECK(header_is(dead_letter(0), "idem_status", "IDEM_ERR_ABANDONED"));
    for (int number = 1; number <= 9; number++)
        CHECK((seen->effects[who][number] > 0) == (number != 3));

    redrive(dead_letter(0));
    drain();
    CHECK(once_each(who, 3, 3));
}

Test(crashes, message_that_kills_an_idempotent_handler_is_dead_lettered)
{
    expect_only_poison_given_up_on("cache", WARM);
}

Test(transactions, message_that_kills_a_transactional_handler_is_dead_lettered)
{
    expect_only_poison_given_up_on("books", POST);
    CHECK(once_each(POST, 1, 9));
}

static idem_status fail_then_die(idem_call *call, actor who, uint64_t number)
{
    if (seen->runs[who][number] % 2 == 0)
        raise(SIGKILL);
    return idem_fail(call, 1, "not yet");
}

Test(transactions, failures_between_crashes_do_not_reset_their_count)
{
    script = fail_then_die;
    place(transport, 1, "a");
    const idem_consumer_options options = { .max_attempts = 3, .dead_letter_topic = "dead" };
    CHECK(restart_until_it_lives("books", options) == 3 && REPORTS(DEAD_LETTERED) == 1);
}

Test(transactions, poison_with_no_dead_letter_topic_stops_its_partition_until_a_restart)
{
    script = die_at_3;
    place_many(transport, 3, 4, "a");
    const idem_consumer_options options = { .max_attempts = 2 };
    CHECK(restart_until_it_lives("books", options) == 2 && REPORTS(STUCK) == 1);
    script = NULL;
    join("books", options);
    drain();
    CHECK(once_each(POST, 3, 4));
}

static idem_status leave_doubt(idem_call *call, actor who, uint64_t number)
{
    if (seen->runs[who][number] > 1)
        return IDEM_OK;
    return number == 1 ? idem_abandon(call, 504, "the bank did not answer") : IDEM_ERR_STORE;
}

Test(transactions, handler_that_abandons_never_runs_again_and_one_that_only_errs_does)
{
    script = leave_doubt;
    place(transport, 1, "a");
    place_many(transport, 1, 2, "a");
    JOIN("books", .dead_letter_topic = "dead");
    drain();
    CHECK(seen->runs[POST][1] == 1 && once_each(POST, 2, 2));
    CHECK(header_is(dead_letter(0), "idem_cause", "the bank did not answer"));
    CHECK(header_is(dead_letter(1), "idem_status", "IDEM_ERR_ABANDONED") && !dead_letter(2));
}

/* Run a statement in the handler's transaction. Returns the first value of its result, or 0. */
static long run_sql(idem_call *call, const char *sql)
{
    long value = 0;
#ifdef IDEM_WITH_SQLITE
    sqlite3_stmt *statement = NULL;
    if (idem_sqlite(call) &&
        sqlite3_prepare_v2(idem_sqlite(call), sql, -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        value = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
#endif
#ifdef IDEM_WITH_POSTGRESQL
    PGresult *result = idem_postgresql(call) ? PQexec(idem_postgresql(call), sql) : NULL;
    if (PQntuples(result) > 0)
        value = strtol(PQgetvalue(result, 0, 0), NULL, 10);
    PQclear(result);
#endif
    (void)call, (void)sql;
    return value;
}

/* Order 1 makes the table, 2 to 4 write to it, and 5 adds it up. */
static idem_status keep_books(idem_call *call, actor who, uint64_t number)
{
    char insert[64];
    snprintf(insert, sizeof insert, "INSERT INTO postings VALUES (%d)", 1 << 4 * (int)number);
    if (number == 1)
        run_sql(call, "CREATE TABLE postings (amount integer)");
    else if (number < 5)
        run_sql(call, insert);
    else
        seen->flag = (int)run_sql(call, "SELECT sum(amount) FROM postings");

    if (seen->runs[who][number] > 1)
        return IDEM_OK;
    return number == 4 ? idem_fail(call, 1, "after its write") : die_at_3(call, who, number);
}

Test(transactions, writes_take_effect_exactly_once_through_a_crash_a_failure_and_duplicates)
{
    script = keep_books;
    place_many(transport, 1, 4, "a");
    place_many(transport, 1, 5, "a");
    CHECK(consume_in_child("books", (idem_consumer_options){ 0 }, NULL) == KILLED);
    JOIN("books");
    drain();
    CHECK(seen->runs[POST][2] == 1 && seen->runs[POST][3] == 2 && seen->runs[POST][4] == 2);
    CHECK(seen->flag == 0x11100);
}

static idem_status break_constraint_at_commit(idem_call *call, actor who, uint64_t number)
{
    (void)who, (void)number;
    run_sql(call, "CREATE TABLE twins (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    run_sql(call, "INSERT INTO twins VALUES (1), (1)");
    return IDEM_OK;
}

EVENTS_SUITE(postgresql);

Test(postgresql, commit_that_is_always_refused_uses_up_the_attempts)
{
    script = break_constraint_at_commit;
    place(transport, 1, NULL);
    JOIN("books", .max_attempts = 2, .dead_letter_topic = "dead");
    drain();
    CHECK(seen->runs[POST][1] == 2 && header_is(dead_letter(0), "idem_handler", "books.post"));
}
