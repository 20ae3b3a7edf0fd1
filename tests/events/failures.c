/* Retries, dead letters and stuck partitions, on any store. */
#include "fixture.h"

#include <idem/records.h>

#include <inttypes.h>
#include <stdio.h>

EVENTS_SUITE(failures);

static idem_status fail_shipment_of_2(idem_call *call, actor who, uint64_t number)
{
    return who == SHIP && number == 2 ? idem_fail(call, 7, "no van") : IDEM_OK;
}

Test(failures, dead_letter_has_the_original_and_the_cause)
{
    script = fail_shipment_of_2;
    place_many(transport, 1, 3, "d");
    JOIN("shop", .max_attempts = 3, .dead_letter_topic = "dead");
    drain();
    CHECK(seen->runs[SHIP][2] == 3 && once_each(CHARGE, 1, 3) && once_each(SHIP, 3, 3));
    CHECK(REPORTS(RETRYING) == 2 && REPORTS(DEAD_LETTERED) == 1 && !dead_letter(1));

    const idem_message *original = idem_testing_message(transport, "orders", 1);
    const idem_message *copy = dead_letter(0);
    CHECK(copy->value.size == original->value.size && copy->key.size == 1);
    CHECK(memcmp(copy->value.data, original->value.data, copy->value.size) == 0);
    char timestamp[24];
    snprintf(timestamp, sizeof timestamp, "%" PRId64, original->timestamp_ms);
    const char *const headers[][2] = {
        { "event_id", "2" },
        { "event_type", "order.placed" },
        { "idem_topic", "orders" },
        { "idem_partition", "1" },
        { "idem_offset", "1" },
        { "idem_timestamp", timestamp },
        { "idem_consumer", "shop" },
        { "idem_handler", "shop.ship" },
        { "idem_status", "IDEM_ERR_FAILED" },
        { "idem_code", "7" },
        { "idem_cause", "no van" },
        { "idem_attempts", "3" },
    };
    CHECK(copy->header_count == sizeof headers / sizeof *headers);
    for (size_t i = 0; i < copy->header_count; i++)
        CHECK(header_is(copy, headers[i][0], headers[i][1]));

    redrive(copy);
    drain();
    CHECK(seen->runs[SHIP][2] == 6 && dead_letter(1)->header_count == copy->header_count);
    script = NULL;
    redrive(dead_letter(1));
    drain();
    CHECK(once_each(CHARGE, 1, 3) && once_each(SHIP, 1, 3));
}

static idem_status fail_typed(idem_call *call, actor who, uint64_t number)
{
    (void)number;
    return who == TALLY ? idem_fail(call, 1, "no") : IDEM_OK;
}

Test(failures, dead_letter_without_an_id_keeps_its_identity_when_published_again)
{
    script = fail_typed;
    SEND(BYTES("\x81\xa6number\x01"), "event_type", "order.placed");
    JOIN("mixed", .max_attempts = 1, .dead_letter_topic = "dead");
    drain();
    script = NULL;
    test_sleep_ms(2); /* the copy has a timestamp of its own */
    redrive(dead_letter(0));
    drain();
    CHECK(seen->runs[SNIFF][0] == 1 && once_each(TALLY, 1, 1));
}

Test(failures, blocked_partition_keeps_its_order_gives_back_its_claims_and_holds_up_no_other)
{
    script = fail_shipment_of_2;
    place_many(transport, 1, 10, "d");
    place_many(transport, 11, 20, "c");
    JOIN("shop", .backoff_ms = 600000);
    POLL_UNTIL(consumer, lag() == 9);
    CHECK(once_each(SHIP, 11, 20) && seen->runs[SHIP][2] == 1 && seen->runs[CHARGE][3] == 0);
    CHECK(NOTICES(STARTED) == NOTICES(RECORDED) + NOTICES(RELEASED));

    place_many(transport, 3, 10, "f");
    POLL_UNTIL(consumer, lag() == 9);
    CHECK(once_each(CHARGE, 1, 20) && REPORTS(WAITING) == 0 && seen->attempt[CHARGE][10] == 1);
}

static int64_t run_at_ms[8];

static idem_status note_time_and_fail(idem_call *call, actor who, uint64_t number)
{
    run_at_ms[seen->runs[who][number]] = test_now_ms();
    return idem_fail(call, 1, "no");
}

Test(failures, pauses_double_up_to_their_limit)
{
    script = note_time_and_fail;
    SEND(idem_text("1"), NULL);
    JOIN("audit", .max_attempts = 5, .backoff_ms = 20, .max_backoff_ms = 80);
    CHECK(poll_until_trouble() == IDEM_ERR_FAILED && seen->runs[AUDIT][1] == 5);
    const int64_t pauses_ms[] = { 20, 40, 80, 80 };
    for (size_t i = 0; i < 4; i++)
        CHECK(run_at_ms[i + 2] - run_at_ms[i + 1] >= pauses_ms[i]);
}

Test(failures, without_a_dead_letter_topic_the_partition_stops_until_it_is_resumed)
{
    script = fail_shipment_of_2;
    place_many(transport, 1, 3, "d");
    JOIN("shop", .max_attempts = 2);
    CHECK(poll_until_trouble() == IDEM_ERR_FAILED && error.code == 7);
    CONTAINS(error.message, "orders[1] offset 1 has stopped its partition: shop.ship: no van");

    place(transport, 4, "c");
    POLL_UNTIL(consumer, once_each(SHIP, 4, 4));
    poll_for(consumer, 30);
    CHECK(lag() == 2 && seen->runs[SHIP][2] == 2 && REPORTS(STUCK) == 1);

    script = NULL;
    idem_consumer_resume(consumer);
    drain();
    CHECK(once_each(CHARGE, 1, 4) && once_each(SHIP, 1, 4));
}

static idem_status fail_all(idem_call *call, actor who, uint64_t number)
{
    (void)number;
    return idem_fail(call, 1, "handler %d", (int)who);
}

Test(failures, one_dead_letter_names_every_handler_that_failed)
{
    script = fail_all;
    place(transport, 1, NULL);
    JOIN("shop", .max_attempts = 1, .dead_letter_topic = "dead");
    drain();
    const idem_message *copy = dead_letter(0);
    CHECK(!dead_letter(1) && copy->header_count == 17 && REPORTS(DEAD_LETTERED) == 2);
    CHECK(strcmp((const char *)copy->headers[7].value.data, "shop.charge") == 0);
    CHECK(strcmp((const char *)copy->headers[12].value.data, "shop.ship") == 0);
}

static idem_status reject_1(idem_call *call, actor who, uint64_t number)
{
    (void)who;
    return number == 1 ? idem_reject(call, 402, "declined") : IDEM_OK;
}

Test(failures, rejection_is_final_and_is_dead_lettered_or_reported)
{
    script = reject_1;
    SEND(idem_text("1"), NULL);
    SEND(idem_text("2"), NULL);
    JOIN("audit");
    CHECK(poll_until_trouble() == IDEM_ERR_REJECTED && error.code == 402);
    CONTAINS(error.message, "was rejected: audit.log: declined");
    drain();

    JOIN("audit", .group = "other", .dead_letter_topic = "dead");
    drain();
    CHECK(seen->runs[AUDIT][1] == 1 && once_each(AUDIT, 2, 2) && REPORTS(REJECTED) == 1);
    CHECK(header_is(dead_letter(0), "idem_cause", "declined"));
}

static idem_status abandon_first_run(idem_call *call, actor who, uint64_t number)
{
    return seen->runs[who][number] == 1 ? idem_abandon(call, 1, "timed out") : IDEM_OK;
}

Test(failures, unknown_outcome_runs_again_as_the_next_attempt)
{
    script = abandon_first_run;
    SEND(idem_text("1"), NULL);
    JOIN("audit");
    drain();
    CHECK(once_each(AUDIT, 1, 1) && seen->attempt[AUDIT][1] == 2);
}

Test(failures, unknown_outcome_of_an_at_most_once_handler_never_runs_again)
{
    script = abandon_first_run;
    place(transport, 1, NULL);
    place(transport, 1, NULL);
    JOIN("mail", .dead_letter_topic = "dead");
    drain();
    CHECK(seen->runs[MAIL][1] == 1 && header_is(dead_letter(0), "idem_cause", "timed out"));
    CHECK(header_is(dead_letter(1), "idem_status", "IDEM_ERR_ABANDONED"));
}

static bool resolve_as_handled(void *context, const idem_unfinished *record)
{
    (void)context;
    return idem_record_resolve_event(bus, &record->id, record->name, &error) == IDEM_OK;
}

Test(failures, stuck_event_shows_in_the_metrics_and_passes_once_it_is_resolved)
{
    script = abandon_first_run;
    place(transport, 1, NULL);
    JOIN("mail");
    CHECK(poll_until_trouble() == IDEM_ERR_ABANDONED);
    static char metrics[1 << 16];
    idem_bus_metrics(bus, metrics, sizeof metrics);
    CONTAINS(metrics, "idem_consumer_reports_total{name=\"mail.send\",kind=\"stuck\"} 1\n");

    const idem_list_options mail = { sizeof mail, IDEM_UNSETTLED, .name = "mail.send" };
    EXPECT_STATUS(IDEM_OK, idem_records_list(bus, &mail, resolve_as_handled, NULL, &error));
    idem_consumer_resume(consumer);
    drain();
    CHECK(seen->runs[MAIL][1] == 1 && REPORTS(STUCK) == 1);
}

Test(failures, at_most_once_handler_that_did_nothing_runs_again)
{
    script = fail_all;
    place(transport, 1, NULL);
    JOIN("mail", .backoff_ms = 20);
    POLL_UNTIL(consumer, REPORTS(RETRYING) == 1);
    script = NULL;
    drain();
    CHECK(seen->runs[MAIL][1] == 2 && once_each(MAIL, 1, 1));
}

Test(failures, undecodable_message_is_dead_lettered_or_stops_its_partition)
{
    SEND(BYTES("\x81\xa6number\xa1x"), "event_type", "order.placed");
    SEND(BYTES("{\"number\": 1}"), "event_type", "order.placed");
    SEND(BYTES(""), "event_type", "order.placed");
    SEND(idem_text(NULL), "event_type", "order.placed");
    SEND(BYTES("\x81\xa6number\x01"), NULL);
    SEND(BYTES("\x81\xa6number\x01"), "event_type", "other", "event_type", "order.placed");
    place(transport, 2, "k");
    JOIN("shop");
    CHECK(poll_until_trouble() == IDEM_ERR_ARGUMENT && lag() == 7);
    CONTAINS(error.message, "'order.placed' cannot be decoded: field 'number' of the body");

    JOIN("shop", .dead_letter_topic = "dead");
    drain();
    CHECK(seen->total_effects == 2 && once_each(SHIP, 2, 2) && dead_letter(5) && !dead_letter(6));
    CHECK(dead_letter(2)->value.data && !dead_letter(3)->value.data);
    CHECK(header_is(dead_letter(4), "idem_cause", "the message has no 'event_type' header"));
}

Test(failures, raw_handler_gets_what_a_typed_one_cannot_decode)
{
    SEND(idem_text("1"), "event_type", "order.placed");
    SEND(idem_text("2"), NULL);
    SEND(idem_text(NULL), NULL);
    JOIN("mixed", .dead_letter_topic = "dead");
    drain();
    CHECK(once_each(SNIFF, 0, 2) && seen->total_effects == 3 && dead_letter(0) && !dead_letter(1));
}

Test(failures, declared_types_of_other_consumers_and_tombstones_are_passed_over_and_reported)
{
    SEND(BYTES("junk"), "event_type", "order_archived");
    SEND(idem_text(NULL), NULL);
    CHECK(order_cancelled_publish(transport, "orders", &(order_cancelled){ 5 }, NULL, NULL) == 0);
    JOIN("shop");
    drain();
    CHECK(REPORTS(IGNORED) == 2 && seen->total_effects == 1 && once_each(REFUND, 5, 5));
    JOIN("mail");
    drain();
    CHECK(REPORTS(IGNORED) == 5);
}

Test(failures, type_that_the_map_lacks_is_held_or_dead_lettered_unless_it_is_to_be_ignored)
{
    SEND(BYTES("\x80"), "event_type", "order.returned");
    place(transport, 1, "k");
    JOIN("shop");
    CHECK(poll_until_trouble() == IDEM_ERR_ARGUMENT && lag() == 2);
    CONTAINS(error.message,
             "has stopped its partition: this build knows no event 'order.returned'");

    JOIN("shop", .dead_letter_topic = "dead");
    drain();
    CHECK(header_is(dead_letter(0), "event_type", "order.returned") && once_each(SHIP, 1, 1));
    CHECK(REPORTS(IGNORED) == 0);

    JOIN("shop", .group = "other", .dead_letter_topic = "dead", .ignore_unknown_types = 1);
    drain();
    CHECK(REPORTS(IGNORED) == 1 && !dead_letter(1));
}

Test(failures, raw_handler_gets_an_unknown_type_which_only_typed_handlers_can_miss)
{
    SEND(idem_text("1"), "event_type", "order.returned");
    JOIN("audit", .dead_letter_topic = "dead");
    drain();
    CHECK(once_each(AUDIT, 1, 1) && !dead_letter(0));
    JOIN("mixed", .dead_letter_topic = "dead");
    drain();
    CHECK(once_each(SNIFF, 1, 1) && header_is(dead_letter(0), "idem_handler", ""));
}

Test(failures, deeply_nested_unknown_field_is_dead_lettered)
{
    static unsigned char body[1 << 20] = "\x82\xa6number\x01\xa1z";
    const size_t start = strlen((const char *)body);
    memset(body + start, 0x91, sizeof body - start - 1);
    SEND(((idem_bytes){ body, sizeof body }), "event_type", "order.placed");
    JOIN("shop", .dead_letter_topic = "dead");
    drain();
    CHECK(dead_letter(0) && seen->total_effects == 0);
}
