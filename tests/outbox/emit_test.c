/* An event is published if, and only if, its transaction commits. */
#include "fixture.h"

#include <pthread.h>
#include <unistd.h>

TestSuite(emit, .init = set_up, .fini = tear_down, .timeout = 120);

Test(emit, only_a_handler_that_commits_its_writes_publishes)
{
    EXPECT_STATUS(IDEM_OK, run("a1"));
    EXPECT_STATUS(IDEM_ERR_FAILED, run("a2 fail"));
    EXPECT_STATUS(IDEM_ERR_REJECTED, run("a3 reject"));
    EXPECT_STATUS(IDEM_ERR_ABANDONED, run("a4 abandon"));
    EXPECT_STATUS(IDEM_OK, run("a5 a6"));
    EXPECT_STATUS(IDEM_OK, run_on(bus, "once", "a7", NULL, &reply));
    EXPECT_STATUS(IDEM_OK, run_on(bus, "once", "a7", NULL, &reply));
    CHECK(reply.replayed);
    DRAINS("a1 a5 a6 a7");
}

Test(emit, events_follow_the_savepoints_of_nested_commands)
{
    EXPECT_STATUS(IDEM_OK, run("a1 ( a2 ( a3 fail ) a4 ) a5 ( a6 ( a7 ) reject ) a8"));
    EXPECT_STATUS(IDEM_ERR_REJECTED, run("( a9 ) reject"));
    EXPECT_STATUS(IDEM_OK, run("( ( a10 ) )"));
    DRAINS("a1 a2 a4 a5 a8 a10");
}

Test(emit, events_follow_the_handlers_own_savepoints)
{
    EXPECT_STATUS(IDEM_OK, run("a1 [ a2 ~ a3 [ a4 ] [ a5 [ a6 ] ~"));
    EXPECT_STATUS(IDEM_OK, run("[ ( a7 ) ~"));
    EXPECT_STATUS(IDEM_OK, run("a8 [ a9 ~ ( a10 fail ) ( [ a11 ~ a12 ) [ ( a13 ) ] [ ~"));
    const joined transaction = begin_joined(bus, "BEGIN", "[ a14 ] [ a15 ~");
    EXPECT_STATUS(IDEM_OK, run_on(transaction.handle, NULL, "a16 [ a17 ~", NULL, &reply));
    CHECK(end_joined(transaction, "COMMIT"));
    DRAINS("a1 a3 a4 a8 a12 a13 a14 a16");
}

Test(emit, events_follow_the_applications_transaction)
{
    const char *wanted = "a1";
    EXPECT_STATUS(IDEM_OK, run("a1"));
    for (const char *const *opening = database_openings; *opening; opening++) {
        CHECK(end_joined(begin_joined(bus, *opening, "a2"), "ROLLBACK"));
        const joined transaction = begin_joined(bus, *opening, "a3 ( a4 ) a5");
        EXPECT_STATUS(IDEM_ERR_REJECTED, run_on(transaction.handle, NULL, "a6 reject", NULL, NULL));
        CHECK(database_run_on(transaction.session, "SAVEPOINT application"));
        EXPECT_STATUS(IDEM_OK, run_on(transaction.handle, NULL, "a7", NULL, &reply));
        CHECK(database_run_on(transaction.session, "ROLLBACK TO application"));
        EXPECT_STATUS(IDEM_OK, run_on(transaction.handle, NULL, "a8", NULL, &reply));
        CHECK(end_joined(transaction, "COMMIT"));
        wanted = text_of("%s a3 a4 a5 a8", wanted);
    }
    DRAINS(wanted);
}

static pthread_t finisher;

static void *emit_and_finish(void *call)
{
    idem_finish(call, emit_note(call, "a", 2));
    return NULL;
}

static idem_status defer(idem_call *call)
{
    const idem_status status = idem_defer(call);
    REQUIRE(pthread_create(&finisher, NULL, emit_and_finish, call) == 0);
    return status;
}

Test(emit, a_deferred_call_emits_from_another_thread)
{
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "a1 then", defer, &reply));
    pthread_join(finisher, NULL);
    DRAINS("a1 a2");
}

static idem_status emit_with_options(idem_call *call)
{
    const idem_header headers[] = { { "trace", BYTES("7\0f") }, { "none", { 0 } } };
    idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
    options.id = "note-'1'";
    options.key = BYTES("");
    options.headers = headers;
    options.header_count = 2;
    return note_emit(call, TOPIC, &(note){ "a", 1 }, &options);
}

Test(emit, the_message_reaches_a_handler_whole_which_emits_in_turn)
{
    idem_transport *transport;
    idem_consumer *copier;
    EXPECT_STATUS(IDEM_OK, idem_memory_transport_open(&transport, 2, &error));
    EXPECT_STATUS(IDEM_OK, idem_relay_open(&relay, bus, transport, NULL, &error));
    EXPECT_STATUS(IDEM_OK, idem_consumer_open(&copier, bus, transport, &notes_events, "copier",
                                              TOPIC, NULL, &error));
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_with_options, &reply));
    AWAIT_FOR(30000, idem_testing_message(transport, "copies", 0),
              idem_consumer_poll(copier, 10, NULL));
    const idem_message *const message = idem_testing_message(transport, TOPIC, 0);
    EQUALS((const char *)idem_message_header(message, "event_id").data, "note-'1'");
    EQUALS((const char *)idem_message_header(message, "event_type").data, "note");
    CHECK(message->key.data && message->key.size == 0);
    CHECK(idem_message_header(message, "trace").size == 3);
    CHECK(message->header_count == 4 && !message->headers[3].value.data);
    CHECK(!idem_testing_message(transport, "copies", 0)->key.data);

    EXPECT_STATUS(IDEM_OK, idem_testing_redeliver(transport));
    AWAIT_FOR(30000, idem_testing_lag(transport, TOPIC, "copier") == 0,
              idem_consumer_poll(copier, 10, NULL));
    AWAIT(backlog_of(bus).events == 0);
    CHECK(!idem_testing_message(transport, "copies", 1));
    idem_consumer_close(copier);
    idem_relay_close(relay);
    relay = NULL;
    idem_transport_close(transport);
}

static idem_status emit_early(void *context, idem_call *call, void **state)
{
    (void)context, (void)state;
    return emit_note(call, "a", 1);
}

Test(emit, outside_a_transaction_is_an_error_that_says_why)
{
    EXPECT_STATUS(IDEM_ERR_ABANDONED, plain_dispatch(bus, &(plain){ "k", "a1" }, &reply));
    SAYS("'plain' cannot emit 'note', since it has no transaction; mark its handler IDEM_TRANS");
    EXPECT_STATUS(IDEM_ERR_ABANDONED, plain_dispatch(bus, &(plain){ "l", "?a1" }, &reply));
    SAYS("'plain' cannot emit 'note'");
    replace_bus((idem_bus_options){ .middleware = &(idem_middleware){ .before = emit_early },
                                    .middleware_count = 1 });
    EXPECT_STATUS(IDEM_ERR_FAILED, run("a2"));
    SAYS("no transaction is open outside its handler");
    DRAINS("");

    idem_bus *const in_memory = test_bus_open("memory:", (idem_bus_options){ 0 });
    idem_relay *refused;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT,
                  idem_relay_open(&refused, in_memory, &spy->base, NULL, &error));
    CONTAINS(error.message, "no outbox; use SQLite or PostgreSQL");
    idem_bus_close(in_memory);
}

static idem_call *outer_call;
static int mistake;

static idem_status emit_for_the_outer_call(idem_call *call)
{
    (void)call;
    emit_note(outer_call, "a", 3);
    return IDEM_OK;
}

static idem_status ignore_a_failure(idem_call *call)
{
    static const unsigned char huge[IDEM_RESULT_MAX];
    idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
    options.id = mistake == 2 ? " " : NULL;
    options.key = (idem_bytes){ huge, mistake == 3 ? sizeof huge : 1 };
    REQUIRE(database_run_in(call, "INSERT INTO effects VALUES (1)"));
    outer_call = call;
    if (mistake == 4)
        return run_on(idem_call_bus(call), NULL, "then", emit_for_the_outer_call, NULL);
    REQUIRE(note_emit(call, mistake == 0 ? "no topic" : TOPIC,
                      mistake == 1 ? NULL : &(note){ "a", 2 }, &options) == IDEM_ERR_FAILED);
    return IDEM_OK;
}

Test(emit, a_handler_that_ignores_a_failed_emit_commits_nothing)
{
    const char *const causes[] = { "cannot be a topic", "the event is NULL", "id is empty",
                                   "over the limit", "a nested command" };
    for (mistake = 0; mistake < 5; mistake++) {
        EXPECT_STATUS(IDEM_ERR_FAILED, run_on(bus, "k", "a1 then a4", ignore_a_failure, &reply));
        SAYS("'script' cannot emit 'note': ");
        SAYS(causes[mistake]);
    }
    mistake = 0;
    EXPECT_STATUS(IDEM_OK, run_on(bus, "k", "a5 ( a6 then )", ignore_a_failure, &reply));
    CHECK(database_run("SELECT count(*) FROM effects") == 0);
    DRAINS("a5");
}

#define OLD_KEY "1111111111111111111111111111111111111111111111111111111111111111"
#define NEW_KEY "2222222222222222222222222222222222222222222222222222222222222222"

Test(emit, sealed_events_wait_for_a_relay_that_has_their_key)
{
    replace_bus((idem_bus_options){ .seal_keys = OLD_KEY });
    EXPECT_STATUS(IDEM_OK, run("secret1"));
    CHECK(
        database_run(strcmp(database_kind, "sqlite") == 0
                         ? "SELECT instr(message, CAST('secret' AS BLOB)) FROM idem_records_outbox"
                         : "SELECT position('secret' IN message) FROM idem_records_outbox") == 0);
    replace_bus((idem_bus_options){ .seal_keys = NEW_KEY });
    EXPECT_STATUS(IDEM_OK, run("secret2 b1"));
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(backlog_of(bus).held == 2 && backlog_of(bus).events == 2);
    CONTAINS(heard(IDEM_NOTICE_UNPUBLISHED), "not among the seal keys");
    replace_bus((idem_bus_options){ .seal_keys = NEW_KEY " " OLD_KEY });
    DRAINS("b1 secret1 secret2");
}

/* Or a relay that has both seal keys would send a3 among the held, while a2 was still ready. */
Test(emit, an_event_that_cannot_be_opened_is_not_held_ahead_of_an_earlier_one)
{
    replace_bus((idem_bus_options){ .seal_keys = OLD_KEY });
    EXPECT_STATUS(IDEM_OK, run("a1 a2"));
    replace_bus((idem_bus_options){ .seal_keys = NEW_KEY " " OLD_KEY });
    EXPECT_STATUS(IDEM_OK, run("a3"));
    replace_bus((idem_bus_options){ .seal_keys = OLD_KEY });
    spy->ignored = 1;
    relay = open_relay(bus, (idem_relay_options){ .turn_ms = 1, .retry_ms = LONG_MS });
    AWAIT(backlog_of(bus).held > 0);
    replace_bus((idem_bus_options){ .seal_keys = NEW_KEY " " OLD_KEY });
    CHECK(backlog_of(bus).held == 3);
    spy->ignored = 0;
    DRAINS("a1 a2 a3");
}

Test(emit, each_namespace_and_table_has_its_own_events)
{
    idem_bus *const others[] = {
        open_bus((idem_bus_options){ .name_space = "other" }),
        test_bus_open(text_of("%s&table=it's%%20$do$%%25s%%22$body$", url),
                      (idem_bus_options){ .name_space = "" }),
        test_bus_open(text_of("%s&table=%063d", url, 1), (idem_bus_options){ .name_space = "" }),
    };
    for (int i = 0; i < 3; i++)
        CHECK(end_joined(begin_joined(others[i], "BEGIN", text_of("b%d", i + 1)), "COMMIT"));
    EXPECT_STATUS(IDEM_OK, run("a1"));
    DRAINS("a1");
    CHECK(backlog_of(bus).other_namespaces == 1);
    for (int i = 0; i < 3; i++) {
        idem_relay *const other = open_relay(others[i], (idem_relay_options){ 0 });
        AWAIT(backlog_of(others[i]).events == 0);
        idem_relay_close(other);
        idem_bus_close(others[i]);
    }
    DRAINS("a1 b1 b2 b3");
}

Test(emit, a_database_without_an_outbox_gets_one)
{
    EXPECT_STATUS(IDEM_OK, run_on(bus, "old", "", NULL, &reply));
    database_run("DROP TABLE idem_records_outbox");
    replace_bus((idem_bus_options){ 0 });
    EXPECT_STATUS(IDEM_OK, run_on(bus, "old", "a1", NULL, &reply));
    EXPECT_STATUS(IDEM_OK, run("a2"));
    DRAINS("a2");
}

Test(emit, a_table_of_the_applications_with_that_name_is_left_alone)
{
    database_run("DROP TABLE idem_records_outbox; CREATE TABLE idem_records_outbox (n integer)");
    replace_bus((idem_bus_options){ 0 });
    EXPECT_STATUS(IDEM_OK, run(""));
    EXPECT_STATUS(IDEM_ERR_FAILED, run("a1"));
    SAYS("idem_records_outbox");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_relay_open(&relay, bus, &spy->base, NULL, &error));
    CONTAINS(error.message, "idem_records_outbox");
}
