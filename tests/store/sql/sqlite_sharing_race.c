/*
 * Threads share SQLite's commits while some of their handlers fail, nest or roll everything back.
 * Whatever is acknowledged must be there already, and must be there once.
 */
#include "database.h"
#include "script.idem.h"
#include "support/process.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 16, ROUNDS = 3, KEYS = 400 };

static idem_bus *bus;
static atomic_int turn, runs, plains_run;

idem_status run_script(idem_call *call, const script *cmd, receipt *result)
{
    result->run = ++runs;
    if (!database_run_in(call, cmd->sql) || result->run % 17 == 0)
        return idem_fail(call, 1, "not now");
    /* A command that has done this shares no more, so it comes late in each round. */
    if (result->run == KEYS)
        database_run_in(call, "INSERT OR ROLLBACK INTO effects VALUES (NULL)");
    return cmd->then ? cmd->then(call) : IDEM_OK;
}

idem_status handle_plain(idem_call *call, const plain *cmd, receipt *result)
{
    (void)call, (void)cmd;
    result->run = ++plains_run;
    return IDEM_OK;
}

static idem_status book(idem_bus *on, int number, script_ending *then, idem_reply *reply)
{
    char key[16], sql[64];
    snprintf(key, sizeof key, "%d", number);
    snprintf(sql, sizeof sql, "INSERT INTO effects VALUES (%d)", number);
    return script_dispatch(on, &(script){ key, sql, then }, &(receipt){ 0 }, reply);
}

static _Thread_local int number;

/* Another thread is about to dispatch that key itself. */
static idem_status book_the_next_too(idem_call *call)
{
    return book(idem_call_bus(call), number + 1, NULL, idem_call_reply(call)) == IDEM_OK
               ? IDEM_OK
               : idem_fail(call, 1, "not now");
}

static bool is_booked_once(database_session *session)
{
    sqlite3_stmt *count;
    sqlite3_prepare_v2((sqlite3 *)session, "SELECT count(*) FROM effects WHERE n = ?", -1, &count,
                       NULL);
    sqlite3_bind_int(count, 1, number);
    const bool once = sqlite3_step(count) == SQLITE_ROW && sqlite3_column_int(count, 0) == 1;
    sqlite3_finalize(count);
    return once;
}

static void *race(void *last)
{
    database_session *const session = database_open();
    idem_reply reply = IDEM_REPLY_INIT;
    /* Each key goes to two threads. */
    while ((number = turn++ / 2) < *(const int *)last) {
        script_ending *const then = number % 10 == 0 ? book_the_next_too : NULL;
        for (int tries = 0; book(bus, number, then, &reply) != IDEM_OK; tries++)
            REQUIRE(tries < 100 &&
                    (reply.status == IDEM_ERR_FAILED || reply.status == IDEM_ERR_STORE));
        REQUIRE(reply.recorded && is_booked_once(session));
        char key[16];
        snprintf(key, sizeof key, "%d", number);
        REQUIRE(plain_dispatch(bus, &(plain){ key, NULL }, &(receipt){ 0 }, &reply) == IDEM_OK);
    }
    idem_reply_free(&reply);
    database_close(session);
    return NULL;
}

static atomic_bool stopping;

static void *keep_busy(void *unused)
{
    idem_reply reply = IDEM_REPLY_INIT;
    while (!stopping)
        book(bus, turn++, NULL, &reply);
    idem_reply_free(&reply);
    return unused;
}

/* The threads stop only afterwards, so a writer that they kept out would time out. */
static void write_amid_busy_threads(const char *url, const idem_bus_options *options)
{
    idem_bus *other; /* it takes the same locks as another process */
    REQUIRE(idem_bus_open(&bus, url, options, NULL) == IDEM_OK);
    REQUIRE(idem_bus_open(&other, url, options, NULL) == IDEM_OK);
    runs = KEYS;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, keep_busy, NULL) == 0);
    while (runs < 2 * KEYS)
        test_sleep_ms(1);
    idem_reply reply = IDEM_REPLY_INIT;
    REQUIRE(plain_dispatch(bus, &(plain){ "same", NULL }, &(receipt){ 0 }, &reply) == IDEM_OK);
    REQUIRE(plain_dispatch(other, &(plain){ "other", NULL }, &(receipt){ 0 }, &reply) == IDEM_OK);
    stopping = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    idem_reply_free(&reply);
    idem_bus_close(other);
    idem_bus_close(bus);
}

int main(void)
{
    char url[160];
    snprintf(url, sizeof url, "%sdurability=relaxed", database_create());
    database_run("CREATE TABLE effects (n integer NOT NULL)");
    idem_bus_options options = IDEM_BUS_OPTIONS_INIT;
    options.wait_ms = options.timeout_ms = 60000;
    for (int last = KEYS; last <= ROUNDS * KEYS; last += KEYS) {
        REQUIRE(idem_bus_open(&bus, url, &options, NULL) == IDEM_OK);
        turn = 2 * (last - KEYS);
        runs = 0;
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            REQUIRE(pthread_create(&threads[i], NULL, race, &last) == 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        idem_bus_close(bus);
    }
    REQUIRE(plains_run == ROUNDS * KEYS);
    REQUIRE(database_run("SELECT count(*) FROM effects") == ROUNDS * KEYS);
    REQUIRE(database_run("SELECT count(DISTINCT n) FROM effects") == ROUNDS * KEYS);
    write_amid_busy_threads(url, &options);
    database_remove();
    return 0;
}
