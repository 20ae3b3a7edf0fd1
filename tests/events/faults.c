/* Outages, time and load, on the memory store. */
#include "fixture.h"

#include "events/transport.h"

#include <idem/testing.h>

#include <setjmp.h>

EVENTS_SUITE(faults);

Test(faults, store_outage_runs_nothing_uses_no_attempt_and_passes)
{
    place_many(transport, 1, 10, NULL);
    idem_testing_fail_store(bus, true);
    JOIN("shop", .max_attempts = 1, .dead_letter_topic = "dead");
    CHECK(poll_until_trouble() == IDEM_ERR_STORE);
    CONTAINS(error.message, "is waiting: shop.charge: the memory store was told to fail");
    POLL_UNTIL(consumer, REPORTS(WAITING) > 30);
    CHECK(seen->total_effects == 0 && lag() == 10);
    idem_testing_fail_store(bus, false);
    drain();
    CHECK(once_each(CHARGE, 1, 10) && once_each(SHIP, 1, 10) && !dead_letter(0));
}

static idem_status break_store(idem_call *call, actor who, uint64_t number)
{
    (void)number;
    return idem_testing_fail_store(idem_call_bus(call), who == SHIP);
}

Test(faults, handler_whose_outcome_the_store_missed_does_not_run_again)
{
    script = break_store;
    place(transport, 1, NULL);
    JOIN("shop");
    drain();
    CHECK(NOTICES(RECORDED) == 1 && NOTICES(STORE_ERROR) > 0);
    idem_testing_redeliver(transport);
    poll_for(consumer, 10);
    idem_testing_advance_clock(bus, 60000);
    idem_testing_fail_store(bus, false);
    drain();
    CHECK(seen->runs[CHARGE][1] == 1 && seen->runs[SHIP][1] == 1);
}

static idem_status break_store_in_first_run(idem_call *call, actor who, uint64_t number)
{
    return who == SNIFF && number == 1 ? idem_testing_fail_store(idem_call_bus(call), true)
                                       : IDEM_OK;
}

static idem_status expect_all_recorded(idem_call *call, actor who, uint64_t number)
{
    (void)call, (void)who, (void)number;
    CHECK(NOTICES(RECORDED) == 1);
    return IDEM_OK;
}

Test(faults, no_handler_starts_while_the_store_lacks_an_earlier_outcome)
{
    script = break_store_in_first_run;
    SEND(idem_text("1"), NULL);
    SEND(idem_text("2"), NULL);
    JOIN("mixed");
    POLL_UNTIL(consumer, lag() == 1);
    CHECK(poll_until_trouble() == IDEM_ERR_STORE);
    AWAIT_FOR(60000, NOTICES(STORE_ERROR) > 8, test_sleep_ms(1)); /* its retries have slowed down */
    script = expect_all_recorded;
    idem_testing_fail_store(bus, false);
    drain();
    CHECK(once_each(SNIFF, 1, 2));
}

Test(faults, idempotent_handler_runs_on_each_delivery_without_the_store)
{
    idem_testing_fail_store(bus, true);
    place(transport, 1, NULL);
    place(transport, 1, NULL);
    JOIN("cache");
    drain();
    CHECK(seen->effects[WARM][1] == 2 && seen->attempt[WARM][1] == 1);
    for (idem_notice_kind kind = 0; kind < IDEM_NOTICE_KINDS; kind++)
        CHECK(idem_bus_count(bus, kind) == 0);
}

static int runs_after(uint64_t seconds)
{
    idem_testing_advance_clock(bus, 1000 * seconds);
    idem_testing_redeliver(transport);
    drain();
    return seen->runs[CHARGE][1];
}

Test(faults, ttl_is_a_day_or_that_of_the_bus_or_that_of_the_consumer)
{
    const struct {
        uint64_t of_bus, of_consumer, wanted;
    } cases[] = { { 0, 0, 86400 }, { 7200, 0, 7200 }, { 7200, 600000, 600000 } };
    place(transport, 1, NULL);
    for (int i = 0; i < 3; i++) {
        idem_consumer_close(consumer);
        consumer = NULL;
        reopen_bus(NULL, (idem_bus_options){ .ttl_s = cases[i].of_bus });
        JOIN("shop", .ttl_s = cases[i].of_consumer);
        CHECK(runs_after(0) == 2 * i + 1);
        CHECK(runs_after(cases[i].wanted - 200) == 2 * i + 1);
        CHECK(runs_after(201) == 2 * i + 2);
    }
}

static idem_status be_slow(idem_call *call, actor who, uint64_t number)
{
    (void)call, (void)who, (void)number;
    test_sleep_ms(300);
    return IDEM_OK;
}

Test(faults, poll_returns_after_a_slow_handler_with_no_claim_held_and_partitions_take_turns)
{
    script = be_slow;
    place_many(transport, 1, 20, "d");
    place_many(transport, 21, 40, "c");
    JOIN("shop");
    for (int polls = 1; polls <= 2; polls++) {
        CHECK(idem_consumer_poll(consumer, 0, NULL) == IDEM_OK && seen->total_effects <= polls);
        CHECK(NOTICES(STARTED) == NOTICES(RECORDED) + NOTICES(RELEASED) && lag() == 40);
    }
    POLL_UNTIL(consumer, seen->total_effects == 2);
    CHECK(once_each(CHARGE, 1, 1) && once_each(CHARGE, 21, 21));
    script = NULL;
    drain();
    CHECK(once_each(CHARGE, 1, 40) && once_each(SHIP, 1, 40));
}

static void *finish_later(void *call)
{
    test_sleep_ms(5);
    idem_finish(call, IDEM_OK);
    return NULL;
}

static pthread_t finisher;

static idem_status defer(idem_call *call, actor who, uint64_t number)
{
    (void)who, (void)number;
    const idem_status status = idem_defer(call);
    REQUIRE(pthread_create(&finisher, NULL, finish_later, call) == 0);
    return status;
}

Test(faults, poll_waits_for_a_deferred_handler)
{
    script = defer;
    SEND(idem_text("1"), NULL);
    JOIN("audit");
    drain();
    CHECK(pthread_join(finisher, NULL) == 0 && NOTICES(RECORDED) == 1);
}

/* The memory transport, with a broker that answers when the test says so, and a count of pauses. */
static struct {
    const idem_transport_methods *real;
    idem_transport_methods methods;
    idem_delivery *unanswered;
    int sends, fetches, pauses, resumes;
} spy;

static void spy_send(idem_transport *on, const idem_message *message, idem_delivery *delivery)
{
    if (strcmp(message->topic, "dead") != 0) {
        spy.real->send(on, message, delivery);
        return;
    }
    spy.sends++;
    spy.unanswered = delivery;
}

static const idem_message *spy_next(idem_group_member *member, int timeout_ms)
{
    const idem_message *message = spy.real->next(member, timeout_ms);
    spy.fetches += message != NULL;
    return message;
}

static void spy_pause(idem_group_member *member, const char *topic, int32_t partition, bool paused)
{
    ++*(paused ? &spy.pauses : &spy.resumes);
    spy.real->pause(member, topic, partition, paused);
}

static void start_spying(void)
{
    spy.real = transport->methods;
    spy.methods = *spy.real;
    spy.methods.send = spy_send;
    spy.methods.next = spy_next;
    spy.methods.pause = spy_pause;
    transport->methods = &spy.methods;
}

static size_t spied_lag(void)
{
    transport->methods = spy.real;
    const size_t found = lag();
    transport->methods = &spy.methods;
    return found;
}

Test(faults, offset_waits_until_the_broker_has_acknowledged_the_dead_letter)
{
    SEND(idem_text("junk"), NULL);
    place(transport, 1, "k");
    place(transport, 2, "d");
    start_spying();
    JOIN("shop", .dead_letter_topic = "dead");
    POLL_UNTIL(consumer, spy.sends == 1 && once_each(SHIP, 2, 2));
    poll_for(consumer, 50);
    CHECK(spied_lag() == 2 && spy.sends == 1);

    idem_delivery_report(spy.unanswered, IDEM_ERR_FAILED, "refused");
    CHECK(poll_until_trouble() == IDEM_ERR_FAILED);
    CONTAINS(error.message, "its dead letter was not acknowledged: refused");
    POLL_UNTIL(consumer, spy.sends == 2);
    CHECK(spied_lag() == 2 && seen->runs[SHIP][1] == 0 && REPORTS(DEAD_LETTERED) == 0);

    idem_delivery *late = spy.unanswered;
    JOIN("shop", .dead_letter_topic = "dead");
    idem_delivery_report(late, IDEM_OK, NULL);
    POLL_UNTIL(consumer, spy.sends == 3);
    idem_delivery_report(spy.unanswered, IDEM_OK, NULL);
    POLL_UNTIL(consumer, spied_lag() == 0);
    CHECK(once_each(SHIP, 1, 2) && REPORTS(DEAD_LETTERED) == 1);
}

Test(faults, blocked_partition_stops_fetching_and_goes_on_in_order)
{
    static char value[16 << 10];
    memset(value, ' ', sizeof value - 1);
    for (int i = 0; i < 1000; i++) {
        value[0] = '0' + i / 100, value[1] = '0' + i / 10 % 10, value[2] = '0' + i % 10;
        SEND(idem_text(value), NULL);
    }
    start_spying();
    idem_testing_fail_store(bus, true);
    JOIN("audit");
    POLL_UNTIL(consumer, spy.pauses == 1);
    poll_for(consumer, 20);
    CHECK(spy.fetches < 300);

    idem_testing_fail_store(bus, false);
    POLL_UNTIL(consumer, spied_lag() == 0);
    CHECK(spy.resumes == spy.pauses && seen->total_effects == 1000);
    for (int i = 0; i < 1000; i++)
        CHECK(seen->log[i] == i);
}

static jmp_buf landing;

static idem_status jump_out_of_3(idem_call *call, actor who, uint64_t number)
{
    if (who == CHARGE && number == 3 && idem_attempt(call) == 1)
        longjmp(landing, 1);
    return IDEM_OK;
}

Test(faults, consumer_goes_on_after_a_handler_that_never_returned)
{
    script = jump_out_of_3;
    place_many(transport, 1, 10, "d");
    JOIN("shop");
    setjmp(landing);
    drain();
    CHECK(once_each(CHARGE, 1, 10) && once_each(SHIP, 1, 10) && seen->attempt[CHARGE][3] == 2);
}

static idem_status always_jump_out_of_3(idem_call *call, actor who, uint64_t number)
{
    (void)call, (void)who;
    if (number == 3)
        longjmp(landing, 1);
    return IDEM_OK;
}

Test(faults, handler_that_never_returns_uses_up_its_attempts)
{
    script = always_jump_out_of_3;
    place_many(transport, 1, 5, "d");
    JOIN("cache", .max_attempts = 2, .dead_letter_topic = "dead");
    setjmp(landing);
    drain();
    CHECK(seen->runs[WARM][3] == 3 && header_is(dead_letter(0), "event_id", "3"));
    CHECK(once_each(WARM, 4, 5) && !dead_letter(1));
}

Test(faults, crashes_add_up_even_if_each_restart_takes_longer_than_the_ttl)
{
    script = always_jump_out_of_3;
    place(transport, 3, "d");
    JOIN("cache", .ttl_s = 60, .max_attempts = 2, .dead_letter_topic = "dead");
    setjmp(landing);
    CHECK(seen->runs[WARM][3] <= 2);
    idem_testing_advance_clock(bus, 5 * 60 * 1000);
    drain();
    CHECK(header_is(dead_letter(0), "event_id", "3"));
}
