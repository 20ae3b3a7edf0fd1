/* One run for each handler and id, on any store. */
#include "fixture.h"

EVENTS_SUITE(duplicates);

#define PLACED "event_type", "order.placed"

Test(duplicates, redelivery_runs_no_handler_again_and_tells_the_observer)
{
    place_many(transport, 1, 20, NULL);
    JOIN("shop");
    drain();
    CHECK(NOTICES(RECORDED) == 40 && NOTICES(REPLAYED) == 0);
    CHECK(idem_testing_redeliver(transport) == IDEM_OK && lag() == 20);
    drain();
    CHECK(once_each(CHARGE, 1, 20) && once_each(SHIP, 1, 20) && seen->total_effects == 40);
    CHECK(NOTICES(REPLAYED) == 40);
}

Test(duplicates, one_id_several_times_in_a_poll_runs_once_without_waiting)
{
    const char *const keys[] = { "d", "d", "c", "f" };
    for (size_t i = 0; i < 4; i++)
        place(transport, 1, keys[i]);
    JOIN("shop");
    drain();
    CHECK(seen->runs[CHARGE][1] == 1 && seen->runs[SHIP][1] == 1);
    CHECK(NOTICES(REPLAYED) == 6 && REPORTS(WAITING) == 0);
}

static idem_status fail_first_shipment(idem_call *call, actor who, uint64_t number)
{
    return who == SHIP && seen->runs[SHIP][number] == 1 ? idem_fail(call, 7, "no van") : IDEM_OK;
}

Test(duplicates, duplicate_in_a_poll_is_not_finished_by_an_original_that_failed)
{
    script = fail_first_shipment;
    place(transport, 1, "d");
    place(transport, 1, "c");
    JOIN("shop", .backoff_ms = 600000);
    POLL_UNTIL(consumer, lag() == 1);
    CHECK(seen->runs[CHARGE][1] == 1 && seen->runs[SHIP][1] == 2 && once_each(SHIP, 1, 1));
}

Test(duplicates, only_the_handler_that_failed_runs_again_after_a_redelivery)
{
    script = fail_first_shipment;
    place(transport, 1, NULL);
    JOIN("shop", .backoff_ms = 600000);
    POLL_UNTIL(consumer, REPORTS(RETRYING) == 1);
    CHECK(lag() == 1);
    JOIN("shop");
    drain();
    CHECK(seen->runs[CHARGE][1] == 1 && seen->runs[SHIP][1] == 2 && seen->attempt[SHIP][1] == 1);
}

Test(duplicates, message_without_an_id_is_known_by_its_place)
{
    SEND(idem_text("1"), NULL);
    SEND(idem_text("1"), NULL);
    SEND(idem_text("2"), "event_id", "");
    SEND(idem_text("3"), "event_id", "");
    SEND(idem_text("4"), "event_id", " ");
    SEND(idem_text("5"), "event_id", " ");
    JOIN("audit");
    drain();
    idem_testing_redeliver(transport);
    drain();
    CHECK(seen->runs[AUDIT][1] == 2 && once_each(AUDIT, 2, 5));
}

Test(duplicates, id_header_can_be_named_and_has_any_letter_case)
{
    SEND(idem_text("1"), "ce_id", "x", "event_id", "p");
    SEND(idem_text("1"), "CE_ID", "x", "event_id", "q");
    SEND(idem_text("1"), "ce_id", "x", "ce_id", "x");
    SEND(idem_text("2"), "ce_id", "X", "event_id", "p");
    JOIN("audit", .id_header = "ce_id");
    drain();
    CHECK(once_each(AUDIT, 1, 2));
}

Test(duplicates, own_events_keep_their_id_under_another_id_header)
{
    place(transport, 1, NULL);
    place(transport, 1, NULL);
    JOIN("shop", .id_header = "ce_id");
    drain();
    CHECK(once_each(CHARGE, 1, 1));
}

Test(duplicates, ambiguous_or_oversized_id_is_dead_lettered)
{
    char id[IDEM_KEY_MAX + 2] = "";
    memset(id, 'x', IDEM_KEY_MAX + 1);
    SEND(idem_text("1"), "event_id", "a", "event_id", "b");
    SEND(idem_text("2"), "event_id", id);
    SEND(idem_text("3"), "event_id", id + 1);
    JOIN("audit", .dead_letter_topic = "dead");
    drain();
    CHECK(seen->total_effects == 1 && once_each(AUDIT, 3, 3) && !dead_letter(2));
    CHECK(header_is(dead_letter(0), "idem_status", "IDEM_ERR_KEY_INVALID"));
    CHECK(header_is(dead_letter(1), "idem_cause",
                    "the event's id is longer than the limit of 4096 bytes"));
}

Test(duplicates, body_written_another_way_is_still_a_duplicate)
{
    SEND(BYTES("\x82\xa4note\xa2hi\xa6number\x01"), PLACED, "event_id", "x");
    SEND(BYTES("\x82\xa6number\xcd\x00\x01\xa4note\xd9\x02hi"), PLACED, "event_id", "x");
    SEND(BYTES("\x84\xa3new\x00\xa4note\xa2hi\xa6number\x01\xa1z\xc0"), PLACED, "event_id", "x");
    JOIN("shop", .dead_letter_topic = "dead", .max_batch = 1);
    drain();
    CHECK(seen->total_effects == 2 && !dead_letter(0));
}

static void send_one_id_with_two_bodies(void)
{
    SEND(idem_text("1"), "event_id", "x");
    SEND(idem_text("2"), "event_id", "x");
    SEND(idem_text("3"), "event_id", "y");
}

Test(duplicates, known_id_with_another_body_is_neither_run_nor_dropped)
{
    send_one_id_with_two_bodies();
    JOIN("audit");
    CHECK(poll_until_trouble() == IDEM_ERR_KEY_REUSED);
    CONTAINS(
        error.message,
        "offset 1 has stopped its partition: audit.log: an event with this id and a different");
    CHECK(lag() == 2);

    JOIN("audit", .dead_letter_topic = "dead");
    drain();
    CHECK(seen->runs[AUDIT][2] == 0 && seen->total_effects == 2);
    CHECK(header_is(dead_letter(0), "idem_status", "IDEM_ERR_KEY_REUSED"));
}

Test(duplicates, trusted_id_with_another_body_is_a_duplicate)
{
    send_one_id_with_two_bodies();
    JOIN("audit", .trust_ids = 1);
    drain();
    CHECK(seen->runs[AUDIT][2] == 0 && seen->total_effects == 2 && NOTICES(KEY_REUSED) == 1);
}

Test(duplicates, offset_waits_for_a_claim_that_another_consumer_holds)
{
    script = hold_first_charge;
    place(transport, 1, "d");
    rival other;
    rival_start(&other, open_consumer("shop", (idem_consumer_options){ .group = "other" }));
    await_flag(1);

    place(transport, 2, "d");
    place(transport, 3, "c");
    JOIN("shop");
    POLL_UNTIL(consumer, REPORTS(WAITING) >= 6 && once_each(SHIP, 3, 3));
    CHECK(lag() == 2 && seen->runs[CHARGE][2] == 0);

    seen->flag = 2;
    drain();
    rival_stop(&other);
    CHECK(once_each(CHARGE, 1, 3) && once_each(SHIP, 1, 3));
}

Test(duplicates, consumers_that_meet_the_same_ids_in_opposite_order_both_finish)
{
    place_many(transport, 1, 100, "d");
    place_many(transport, 100, 1, "c");
    JOIN("shop");
    rival other;
    rival_start(&other, open_consumer("shop", (idem_consumer_options){ 0 }));
    drain();
    rival_stop(&other);
    CHECK(once_each(CHARGE, 1, 100) && once_each(SHIP, 1, 100));
}

static idem_status reserve_inside(idem_call *call, actor who, uint64_t number)
{
    (void)who, (void)number;
    const idem_message *message = idem_call_message(call);
    REQUIRE(header_is(message, "event_id", "1") && strcmp(message->topic, "orders") == 0);
    REQUIRE(idem_context(call) == &seen);
    REQUIRE(idem_consumer_poll(consumer, 0, NULL) == IDEM_ERR_ARGUMENT);
    const reserve_stock cmd = { idem_derive_key(call, "stock") };
    return reserve_stock_dispatch(idem_call_bus(call), &cmd, idem_call_reply(call));
}

Test(duplicates, derived_key_is_stable_for_a_handler_and_event_even_without_a_record)
{
    reopen_bus(NULL, (idem_bus_options){ .context = &seen });
    script = reserve_inside;
    place(transport, 1, NULL);
    place(transport, 1, NULL);
    JOIN("cache");
    drain();
    CHECK(seen->effects[WARM][1] == 2 && seen->reservations == 1);
    JOIN("shop");
    drain();
    CHECK(seen->reservations == 3);
}

Test(duplicates, known_id_with_another_type_is_not_dropped_for_a_raw_handler)
{
    SEND(idem_text("1"), "event_id", "x", "event_type", "order.paid");
    SEND(idem_text("1"), "event_id", "x", "EVENT_TYPE", "order.paid");
    SEND(idem_text("1"), "event_id", "x", "event_type", "order.refunded");
    JOIN("audit", .dead_letter_topic = "dead");
    drain();
    CHECK(once_each(AUDIT, 1, 1) && dead_letter(0) && !dead_letter(1));
    CHECK(header_is(dead_letter(0), "event_type", "order.refunded"));
}

/* Offsets start again, as in a topic that was deleted and made anew. */
static void start_topic_anew(void)
{
    idem_consumer_close(consumer);
    consumer = NULL;
    idem_transport_close(transport);
    CHECK(idem_memory_transport_open(&transport, 1, &error) == IDEM_OK);
}

static void consume_anew(const char *value)
{
    start_topic_anew();
    test_sleep_ms(2); /* for another timestamp */
    SEND(idem_text(value), NULL);
    JOIN("audit", .dead_letter_topic = "dead");
    drain();
}

Test(duplicates, message_without_an_id_is_new_in_a_topic_that_was_made_anew_even_if_it_is_alike)
{
    consume_anew("1");
    consume_anew("1");
    consume_anew("2");
    idem_testing_redeliver(transport);
    drain();
    CHECK(seen->effects[AUDIT][1] == 2 && once_each(AUDIT, 2, 2) && !dead_letter(0));
}

Test(duplicates, another_message_with_a_known_origin_is_not_dropped_even_if_ids_are_trusted)
{
    SEND(idem_text("1"), "idem_topic", "t", "idem_partition", "0", "idem_offset", "0");
    SEND(idem_text("1"), "idem_topic", "t", "idem_partition", "0", "idem_offset", "0");
    SEND(idem_text("2"), "idem_topic", "t", "idem_partition", "0", "idem_offset", "0");
    JOIN("audit", .trust_ids = 1, .dead_letter_topic = "dead");
    drain();
    CHECK(seen->total_effects == 1 && !dead_letter(1));
    CHECK(header_is(dead_letter(0), "idem_status", "IDEM_ERR_KEY_REUSED"));
}

static void send_to(const char *topic, const char *id, const char *value)
{
    const idem_publish_options options = { .id = id, .key = idem_text("k") };
    EXPECT_STATUS(IDEM_OK, idem_publish_raw(transport, topic, idem_text(value), &options, &error));
}

static void consume_both_topics(idem_consumer_options options)
{
    idem_consumer_close(consumer);
    options.dead_letter_topic = "dead";
    EXPECT_STATUS(IDEM_OK, idem_consumer_open(&consumer, bus, transport, &orders_events, "audit",
                                              "orders,returns", &options, &error));
    POLL_UNTIL(consumer, idem_testing_lag(transport, "orders", "audit") == 0 &&
                             idem_testing_lag(transport, "returns", "audit") == 0);
}

Test(duplicates, shared_id_on_two_topics_is_one_event)
{
    send_to("orders", "x", "1");
    send_to("returns", "x", "1");
    consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_SHARED });
    CHECK(once_each(AUDIT, 1, 1) && !dead_letter(0));
}

Test(duplicates, id_of_each_topic_is_an_event_of_its_own)
{
    for (int copy = 0; copy < 2; copy++) {
        send_to("orders", "x", "1");
        send_to("returns", "x", "1");
        send_to("orders", "y", "2");
        send_to("returns", "y", "3");
        consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_PER_TOPIC });
    }
    CHECK(seen->effects[AUDIT][1] == 2 && once_each(AUDIT, 2, 3) && !dead_letter(0));
}

Test(duplicates, dead_letter_keeps_the_ids_of_its_first_topic)
{
    send_to("returns", "x", "1");
    send_to("returns", "x", "2");
    consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_PER_TOPIC });
    redrive(dead_letter(0));
    consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_PER_TOPIC });
    CHECK(seen->total_effects == 1 && header_is(dead_letter(1), "idem_topic", "returns"));
}

Test(duplicates, records_from_before_ids_were_per_topic_count_for_the_same_body)
{
    const char *const ids[] = { "x", "F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6" };
    for (size_t i = 0; i < 2; i++)
        send_to("orders", ids[i], "1");
    JOIN("audit");
    drain();
    idem_testing_redeliver(transport);
    for (size_t i = 0; i < 2; i++)
        send_to("returns", ids[i], "2");
    consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_PER_TOPIC });
    CHECK(seen->effects[AUDIT][1] == 2 && seen->effects[AUDIT][2] == 2 && !dead_letter(0));
}

Test(duplicates, records_from_while_ids_were_per_topic_count_once_a_topic_is_read_alone)
{
    send_to("returns", "x", "1");
    consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_PER_TOPIC });
    send_to("orders", "x", "2");
    send_to("orders", "F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6", "3");
    consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_PER_TOPIC });
    for (uint64_t trust_ids = 0; trust_ids < 2; trust_ids++) {
        idem_testing_redeliver(transport);
        JOIN("audit", .dead_letter_topic = "dead", .trust_ids = trust_ids);
        POLL_UNTIL(consumer, lag() == 0 || REPORTS(WAITING) > 0);
        CHECK(lag() == 0 && once_each(AUDIT, 1, 3) && !dead_letter(0));
    }
}

Test(duplicates, trusted_id_that_may_be_of_another_topic_is_neither_run_nor_dropped)
{
    send_to("orders", "x", "1");
    JOIN("audit");
    drain();
    send_to("returns", "x", "2");
    consume_both_topics((idem_consumer_options){ .id_scope = IDEM_IDS_PER_TOPIC, .trust_ids = 1 });
    CHECK(seen->total_effects == 1 && header_is(dead_letter(0), "idem_topic", "returns"));
}

static idem_status expect_few_in_doubt(idem_call *call, actor who, uint64_t number)
{
    (void)call, (void)who, (void)number;
    test_sleep_ms(1);
    CHECK(NOTICES(STARTED) - NOTICES(RECORDED) - NOTICES(RELEASED) <= 1 + 3);
    return IDEM_OK;
}

Test(duplicates, slow_handlers_are_not_claimed_for_far_ahead)
{
    script = expect_few_in_doubt;
    place_many(transport, 1, 30, NULL);
    JOIN("shop");
    drain();
    CHECK(once_each(CHARGE, 1, 30) && once_each(SHIP, 1, 30));
}

Test(duplicates, uuid_is_one_id_in_either_letter_case)
{
    const char *const ids[] = { "F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6",
                                "f81d4fae-7dec-11d0-a765-00a0c91e6bf6",
                                "F81d4fae-7dec-11d0-a765-00a0c91e6bf6" };
    JOIN("audit", .dead_letter_topic = "dead");
    for (int i = 0; i < 6; i++) {
        SEND(idem_text("1"), "event_id", ids[i % 3]);
        if (i != 0)
            drain();
    }
    CHECK(seen->runs[AUDIT][1] == 1 && NOTICES(REPLAYED) == 5 && !dead_letter(0));
}
