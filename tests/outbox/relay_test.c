/* Relays: waking, refusals, and others that die or hang. */
#include "fixture.h"

#include "support/allocations.h"

#include <signal.h>
#include <unistd.h>

TestSuite(relay, .init = set_up, .fini = tear_down, .timeout = 120);

Test(relay, a_commit_wakes_it_and_a_close_sends_the_last)
{
    relay = open_relay(bus, (idem_relay_options){ .poll_ms = INT32_MAX });
    for (size_t number = 1; number <= 3; number++) {
        EXPECT_STATUS(IDEM_OK, run(text_of("( a%zu )", number)));
        AWAIT(spy->count == number);
    }
    CHECK(end_joined(begin_joined(bus, "BEGIN", "a4"), "COMMIT"));
    AWAIT(spy->count == 4);
    EXPECT_STATUS(IDEM_OK, run("a5"));
    idem_relay_close(relay);
    relay = NULL;
    EQUALS(spy_text(spy, NULL, true), "a1 a2 a3 a4 a5");
    CHECK(backlog_of(bus).events == 0);
}

Test(relay, several_send_a_backlog_in_order_and_once)
{
    many_count = 300;
    for (const char *key = "abc"; *key; key++) {
        many_key = text_of("%c", *key);
        EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_many, &reply));
    }
    CHECK(backlog_of(bus).events == 900);
    idem_relay *relays[3];
    for (int i = 0; i < 3; i++)
        relays[i] = open_relay(bus, (idem_relay_options){ .max_batch = 70 });
    AWAIT(backlog_of(bus).events == 0);
    for (int i = 0; i < 3; i++)
        idem_relay_close(relays[i]);
    CHECK(spy_check_order(spy) == 900);
    CHECK(spy->count == 900);
}

static idem_held_event first_held;
static int held_keys;

static bool note_held(void *context, const idem_held_event *event)
{
    (void)context;
    first_held = *event;
    first_held.cause =
        text_of("%s %s: %s", event->message->topic, event->message->key.data, event->cause);
    return ++held_keys;
}

static void list_held(void)
{
    held_keys = 0;
    EXPECT_STATUS(IDEM_OK, idem_outbox_list(bus, note_held, NULL, &error));
}

Test(relay, a_refused_event_holds_back_its_own_key_however_many_wait)
{
    spy->refused = 2;
    many_key = "a";
    many_count = 500;
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then b1", emit_many, &reply));
    relay = open_relay(bus, (idem_relay_options){ .max_batch = 40 });
    EXPECT_STATUS(IDEM_OK, run("a501 c1"));
    AWAIT(backlog_of(bus).events == 500 && backlog_of(bus).held == 500);
    EQUALS(spy_text(spy, NULL, true), "a1 b1 c1");
    EQUALS(heard(IDEM_NOTICE_UNPUBLISHED),
           "the event 'note' for the topic notes is held: the spy refuses it");
    list_held();
    CHECK(held_keys == 1);
    EQUALS(first_held.cause, "notes a: the spy refuses it");

    spy->refused = 0;
    EXPECT_STATUS(IDEM_OK, run("a502"));
    AWAIT(backlog_of(bus).events == 0);
    CHECK(spy_check_order(spy) == 504);
    CHECK(spy->count == 504);
}

Test(relay, each_of_many_held_keys_is_tried_again)
{
    spy->refused = 1;
    for (int key = 'a'; key <= 'z'; key++)
        EXPECT_STATUS(IDEM_OK, run(text_of("%c1 %c2 %c3 %c4 %c5", key, key, key, key, key)));
    relay = open_relay(bus, (idem_relay_options){ .max_batch = 7 });
    AWAIT(backlog_of(bus).held == 130);
    list_held();
    CHECK(held_keys == 26);
    spy->refused = 4;
    AWAIT(backlog_of(bus).held == 52);
    spy->refused = 0;
    AWAIT(backlog_of(bus).events == 0);
    CHECK(spy_check_order(spy) == 130);
}

Test(relay, an_operator_discards_a_refused_event_and_its_key_goes_on)
{
    spy->refused = 2;
    EXPECT_STATUS(IDEM_OK, run("a1 a2 a3"));
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(backlog_of(bus).held == 2);
    list_held();
    idem_digest other = first_held.id;
    other.bytes[15] ^= 1;
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, idem_outbox_discard(bus, &other, &error));
    EXPECT_STATUS(IDEM_OK, idem_outbox_discard(bus, &first_held.id, &error));
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, idem_outbox_discard(bus, &first_held.id, &error));
    DRAINS("a1 a3");
}

Test(relay, an_event_without_a_key_holds_back_nothing)
{
    spy->refused = 1;
    EXPECT_STATUS(IDEM_OK, run("-1 -2"));
    relay = open_relay(bus, (idem_relay_options){ 0 });
    EXPECT_STATUS(IDEM_OK, run("-3"));
    AWAIT(backlog_of(bus).events == 1);
    EQUALS(spy_text(spy, NULL, true), "-2 -3");
}

Test(relay, an_event_whose_answer_is_lost_goes_again_under_its_id)
{
    spy->lost = 1;
    EXPECT_STATUS(IDEM_OK, run("a1 a2"));
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(spy->count >= 2);
    spy->lost = 0;
    CONTAINS(drain(), "a1 a1 a");
    CHECK(spy_check_order(spy) == 2);
}

Test(relay, an_event_that_gets_no_answer_keeps_other_keys_waiting_for_one_turn)
{
    spy->ignored = 1;
    EXPECT_STATUS(IDEM_OK, run("a1 a2"));
    relay = open_relay(bus, (idem_relay_options){ .turn_ms = 100 });
    AWAIT(spy->tries == 2);
    EXPECT_STATUS(IDEM_OK, run("b2"));
    AWAIT(backlog_of(bus).events == 2);
    EQUALS(spy_text(spy, NULL, false), "b2");
    spy->ignored = 0;
    spy_close();
    drain();
    EQUALS(spy_text(spy, NULL, false), "b2 a1 a2");
}

Test(relay, a_held_key_that_moves_again_does_not_wait_for_one_that_fails)
{
    spy->refused = 1;
    many_key = "a";
    many_count = 50;
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_many, &reply));
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(backlog_of(bus).held == 50);
    spy->lost = 99;
    EXPECT_STATUS(IDEM_OK, run("b99"));
    AWAIT(backlog_of(bus).held == 51);
    idem_relay_close(relay);

    spy->refused = 99;
    spy->tries = 0;
    relay = open_relay(bus, (idem_relay_options){ .retry_ms = LONG_MS, .max_batch = 10 });
    AWAIT(backlog_of(bus).events == 1 && spy->tries >= 51);
    idem_relay_close(relay);
    relay = NULL;
    CHECK(spy->tries == 51);
}

static pid_t start_relay_that_hangs(int number, uint64_t turn_ms)
{
    spy->hanging = number;
    const pid_t child = test_fork();
    if (child == 0) {
        open_relay(open_bus((idem_bus_options){ 0 }), (idem_relay_options){ .turn_ms = turn_ms });
        for (;;)
            pause();
    }
    AWAIT(spy->hung > 0);
    return child;
}

Test(relay, another_goes_on_as_soon_as_one_is_killed)
{
    EXPECT_STATUS(IDEM_OK, run("a1 a2 a3"));
    const pid_t child = start_relay_that_hangs(2, LONG_MS);
    relay = open_relay(bus, (idem_relay_options){ 0 });
    test_kill(child);
    DRAINS("a1 a1 a2 a3");
    CHECK(spy_check_order(spy) == 3);
}

Test(relay, one_that_hangs_and_wakes_adds_only_duplicates)
{
    EXPECT_STATUS(IDEM_OK, run("a1 a2 a3"));
    const pid_t child = start_relay_that_hangs(2, 1);
    CHECK(kill(child, SIGSTOP) == 0);
    DRAINS("a1 a1 a2 a3");
    idem_relay_close(relay);
    relay = NULL;

    /* On SQLite, these are in the positions of the rows that it is about to delete. */
    EXPECT_STATUS(IDEM_OK, run("a4 a5 a6"));
    spy->hanging = 0;
    CHECK(kill(child, SIGCONT) == 0);
    AWAIT(backlog_of(bus).events == 0);
    test_kill(child);
    CHECK(spy_check_order(spy) == 6);
}

Test(relay, waits_out_a_store_that_fails_and_sends_nothing_twice)
{
    EXPECT_STATUS(IDEM_OK, run("a1"));
    const bool is_sqlite = strcmp(database_kind, "sqlite") == 0;
    database_run(is_sqlite
                     ? "CREATE TRIGGER jam BEFORE DELETE ON idem_records_outbox "
                       "BEGIN SELECT raise(ABORT, 'jammed') FROM effects; END"
                     : "CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                       "IF EXISTS (TABLE effects) THEN RAISE 'jammed'; END IF; RETURN OLD; END $$;"
                       "CREATE TRIGGER jam BEFORE DELETE ON idem_records_outbox "
                       "FOR EACH ROW EXECUTE FUNCTION jam()");
    database_run("INSERT INTO effects VALUES (1)");
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(NOTICES(STORE_ERROR) >= 3);
    CONTAINS(heard(IDEM_NOTICE_STORE_ERROR), "jammed");
    database_run("DELETE FROM effects");
    AWAIT(backlog_of(bus).events == 0);
    EQUALS(spy_text(spy, NULL, true), "a1");
}

static idem_status emit_two(idem_call *call)
{
    idem_publish_options options = IDEM_PUBLISH_OPTIONS_INIT;
    static const unsigned char key[5000]; /* too large for any memory that is at hand */
    options.key = (idem_bytes){ key, sizeof key };
    for (int i = 1; i <= 2; i++)
        note_emit(call, TOPIC, &(note){ "a", 2 * many_count + i }, &options);
    return IDEM_OK;
}

Test(relay, no_failed_allocation_loses_an_event_or_changes_their_order)
{
    for (long step = 1, met = 1; met; step++) {
        allocations.fail_at = allocations.count + step;
        many_count += run_on(bus, NULL, "then", emit_two, &reply) == IDEM_OK;
        idem_relay_options options = IDEM_RELAY_OPTIONS_INIT;
        options.poll_ms = options.retry_ms = 1;
        if (idem_relay_open(&relay, bus, &spy->base, &options, NULL) == IDEM_OK)
            AWAIT(spy->latest == 2 * many_count);
        idem_relay_close(relay);
        relay = NULL;
        met = allocations.count >= allocations.fail_at && step < 60;
        allocations.fail_at = 0;
    }
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(backlog_of(bus).events == 0);
    CHECK(spy_check_order(spy) == 2 * (size_t)many_count);
}

Test(relay, refuses_what_makes_no_sense)
{
    idem_relay_options options = IDEM_RELAY_OPTIONS_INIT;
    options.turn_ms = 60001;
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_relay_open(&relay, bus, &spy->base, &options, &error));
    CONTAINS(error.message, "turn_ms");
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_relay_open(&relay, bus, NULL, NULL, &error));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_relay_open(NULL, bus, &spy->base, NULL, &error));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_outbox_count(bus, NULL, &error));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_outbox_list(NULL, note_held, NULL, &error));
    CHECK(!relay);
}
