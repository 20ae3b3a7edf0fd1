/* Publishing, options, and what is stored. */
#include "fixture.h"

#include "events/body_hash.h"
#include "events/crash_count.h"
#include "events/parsed_message.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

EVENTS_SUITE(interface);

Test(interface, event_is_msgpack_with_a_uuid7_and_its_type)
{
    const idem_header trace = { "trace", idem_text("t-1") };
    const idem_publish_options options = { .key = idem_text("k"),
                                           .headers = &trace,
                                           .header_count = 1 };
    const long long before_s = time(NULL);
    CHECK(order_placed_publish(transport, "orders", &(order_placed){ 7, "hi" }, &options, NULL) ==
          IDEM_OK);
    CHECK(order_placed_publish(transport, "orders", &(order_placed){ 0 }, NULL, NULL) == IDEM_OK);

    const idem_message *message = idem_testing_message(transport, "orders", 0);
    CHECK(idem_bytes_equal(message->value, BYTES("\x82\xa4note\xa2hi\xa6number\x07")));
    CHECK(idem_bytes_equal(message->key, idem_text("k")) && header_is(message, "trace", "t-1"));
    CHECK(header_is(message, "event_type", "order.placed"));

    const char *id = (const char *)idem_message_header(message, "event_id").data;
    regex_t shape;
    CHECK(regcomp(&shape, "^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$",
                  REG_EXTENDED) == 0);
    CHECK(regexec(&shape, id, 0, NULL, 0) == 0);
    regfree(&shape);
    const long long id_s = (strtoll(id, NULL, 16) << 16 | strtoll(id + 9, NULL, 16)) / 1000;
    CHECK(id_s >= before_s && id_s <= time(NULL) + 1);
    CHECK(!header_is(idem_testing_message(transport, "orders", 1), "event_id", id));
}

Test(interface, nothing_is_published_if_any_of_it_is_unfit)
{
    char long_id[IDEM_KEY_MAX + 2] = "";
    memset(long_id, 'x', IDEM_KEY_MAX + 1);
    const idem_header own = { "Event_Id", idem_text("x") }, unnamed = { 0 };
    const struct {
        const char *topic;
        idem_publish_options options;
        idem_status status;
        const char *says;
    } cases[] = {
        { NULL, { 0 }, IDEM_ERR_ARGUMENT, "the topic is NULL" },
        { "two words", { 0 }, IDEM_ERR_ARGUMENT, "'two words' cannot be a topic" },
        { "orders", { .id = "" }, IDEM_ERR_KEY_MISSING, "id is empty" },
        { "orders", { .id = "  " }, IDEM_ERR_KEY_MISSING, "id is empty" },
        { "orders", { .id = long_id }, IDEM_ERR_KEY_INVALID, "4096" },
        { "orders", { .key.size = 1 }, IDEM_ERR_ARGUMENT, "no data" },
        { "orders", { .header_count = 1 }, IDEM_ERR_ARGUMENT, "set together" },
        { "orders", { .headers = &own, .header_count = 1 }, IDEM_ERR_ARGUMENT, "set twice" },
        { "orders", { .headers = &unnamed, .header_count = 1 }, IDEM_ERR_ARGUMENT, "header 1" },
    };
    const order_placed orders[2] = { { 1, NULL }, { 2, NULL } };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const idem_publish_options options[2] = { IDEM_PUBLISH_OPTIONS_INIT, cases[i].options };
        CHECK(order_placed_publish_many(transport, cases[i].topic, orders, 2, options, &error) ==
              cases[i].status);
        CONTAINS(error.message, cases[i].says);
    }
    CHECK(order_placed_publish(transport, "orders", NULL, NULL, NULL) == IDEM_ERR_ARGUMENT);
    CHECK(order_placed_publish(NULL, "orders", orders, NULL, NULL) == IDEM_ERR_ARGUMENT);
    CHECK(!idem_testing_message(transport, "orders", 0));
}

Test(interface, consumer_that_makes_no_sense_is_refused)
{
    const struct {
        const char *name, *topics;
        idem_consumer_options options;
        const char *says;
    } cases[] = {
        { "shpo", "orders", { 0 }, "no handler in the map has 'shpo' as its consumer" },
        { "books", "orders", { 0 }, "'books.post' is IDEM_TRANSACTIONAL" },
        { "shop", NULL, { 0 }, "needs a bus, a transport, a map, a name and topics" },
        { "shop", "", { 0 }, "'' cannot be a topic" },
        { "shop", "a,,b", { 0 }, "'' cannot be a topic" },
        { "shop", "^orders.*", { 0 }, "cannot be a topic" },
        { "shop", "a, b", { .dead_letter_topic = "b" }, "both consumed and the dead-letter" },
        { "shop", "a", { .dead_letter_topic = "b c" }, "cannot be a dead-letter topic" },
        { "shop", "a, b", { 0 }, "several topics must set id_scope: IDEM_IDS_SHARED if" },
        { "shop", "a, b", { 0 }, "or IDEM_IDS_PER_TOPIC if each topic has ids of its own" },
        { "shop", "a", { .id_scope = 3 }, "id_scope is 3" },
        { "shop", "a", { .group = "" }, "group is empty" },
        { "shop", "a", { .id_header = "" }, "id_header is empty" },
        { "shop", "a", { .max_batch = 4097 }, "max_batch is 4097" },
        { "shop", "a", { .backoff_ms = -1 }, "backoff_ms is -1" },
        { "shop", "a", { .size = 3 }, "idem_consumer_options.size" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK(idem_consumer_open(&consumer, bus, transport, &orders_events, cases[i].name,
                                 cases[i].topics, &cases[i].options, &error) == IDEM_ERR_ARGUMENT);
        CONTAINS(error.message, cases[i].says);
        CHECK(!consumer);
    }
    idem_transport *none;
    CHECK(idem_memory_transport_open(&none, 0, NULL) == IDEM_ERR_ARGUMENT && !none);
    CHECK(idem_consumer_poll(NULL, 0, NULL) == IDEM_ERR_ARGUMENT);
}

Test(interface, consumer_with_no_options_may_name_its_one_topic_twice)
{
    EXPECT_STATUS(IDEM_OK, idem_consumer_open(&consumer, bus, transport, &orders_events, "audit",
                                              "a,a", NULL, &error));
}

Test(interface, consumer_reads_each_topic_of_its_list)
{
    const idem_consumer_options options = { .id_scope = IDEM_IDS_SHARED };
    CHECK(idem_consumer_open(&consumer, bus, transport, &orders_events, "audit", " a,b , a\r\n",
                             &options, NULL) == IDEM_OK);
    CHECK(idem_publish_raw(transport, "a", idem_text("1"), NULL, NULL) == IDEM_OK);
    CHECK(idem_publish_raw(transport, "b", idem_text("2"), NULL, NULL) == IDEM_OK);
    CHECK(idem_consumer_poll(consumer, 0, NULL) == IDEM_OK && once_each(AUDIT, 1, 2));
    CHECK(idem_testing_lag(transport, "a", "audit") + idem_testing_lag(transport, "b", "audit") ==
          0);
}

static bool digest_is(idem_digest digest, const char *hex)
{
    char text[33];
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        snprintf(text + 2 * i, 3, "%02x", digest.bytes[i]);
    test_check(__FILE__, __LINE__, strcmp(text, hex) == 0, text);
    return true;
}

static idem_identity identity_of(size_t index)
{
    static idem_former formers[IDEM_EVENT_FORMERS_MAX];
    idem_arena memory = { 0 };
    idem_parsed_message parsed;
    idem_message message = *idem_testing_message(transport, "orders", index);
    message.partition = 3;
    message.timestamp_ms = 1234;
    CHECK(idem_message_parse(consumer, &message, &parsed, &memory, &error) == IDEM_OK);
    const idem_identity identity =
        idem_parsed_identity(&parsed, "eu", consumer->subscriptions[0].handler,
                             consumer->options.id_scope == IDEM_IDS_PER_TOPIC, formers);
    idem_arena_free(&memory);
    return identity;
}

/* Stored records are found by these. Each is the start of the sha256sum of the bytes above it. */
Test(interface, record_ids_and_fingerprints_never_change)
{
    SEND(idem_text("body"), "event_id", "e-1");
    SEND(idem_text(NULL), NULL);
    SEND(BYTES("\x82\xa4note\xa2hi\xa6number\x07"), "event_id", "e-1", "event_type",
         "order.placed");
    SEND(idem_text("body"), "event_id", "e-1", "event_type", "paid");
    JOIN("audit");
    /* \x03 \x02eu \x09audit.log \x00 \x01 \x03e-1 */
    CHECK(digest_is(identity_of(0).id, "f694bf3089833bbc065c05cfd446bf84"));
    /* \x12 \x03e-1 \x00 body */
    CHECK(digest_is(identity_of(0).fingerprint, "84fe55ba19c53a975fbd638ddf3178bb"));
    /* \x03 \x02eu \x09audit.log \x00 \x03 \x06orders \x013 \x011 */
    CHECK(digest_is(identity_of(1).formers->id, "bd8b58f0a1af5f3239ed9ce8fe29a770"));
    /* \x03 \x02eu \x09audit.log \x00 \x04 \x06orders \x013 \x011 \x041234 */
    CHECK(digest_is(identity_of(1).id, "ad8ef2912db6d472de59ddd7a91acbc9"));
    /* \x12 \x06orders \x01k \x01 */
    CHECK(digest_is(identity_of(1).fingerprint, "1fdbe1d4968250068e440d63ce0d86b6"));
    /* \x12 \x03e-1 \x04paid \x00 body */
    CHECK(digest_is(identity_of(3).fingerprint, "743a5069e777c569c12322353de41e60"));
    /* \x24 \x00, a record's id of 16 zeros, \x05audit \x06orders \x03 \x01 */
    idem_message second = *idem_testing_message(transport, "orders", 1);
    second.partition = 3;
    CHECK(digest_is(idem_crash_mark_of(consumer, IDEM_MARK_RUN, &second, &(idem_digest){ 0 }).id,
                    "a23d4aaf67c847ad8c6226f2c069a36e"));
    JOIN("audit", .id_scope = IDEM_IDS_PER_TOPIC);
    /* \x03 \x02eu \x09audit.log \x01 \x06orders \x01 \x03e-1 */
    CHECK(digest_is(identity_of(0).id, "3c137598f74a6e25849131a85379976f"));
    CHECK(digest_is(identity_of(0).formers->id, "f694bf3089833bbc065c05cfd446bf84"));
    JOIN("shop");
    /* \x03 \x02eu \x0bshop.charge \x00 \x01 \x03e-1 */
    CHECK(digest_is(identity_of(2).id, "fcb512840a0ca1ecd506b088bb5dd4e8"));
    /* \x12 \x03e-1, then the body hash as LEB128 */
    CHECK(digest_is(identity_of(2).fingerprint, "9d4fa354aed4812003c798d4b6237905"));
}

Test(interface, body_hash_tells_values_apart_but_not_their_encodings)
{
    const idem_bytes rows[][3] = {
        { BYTES("\x80"), BYTES("\x81\xa1x\xc0"), BYTES("\x82\xa1x\xa0\xa1y\x81\xa1z\xc2") },
        { BYTES("\x81\xa1x\x02"), BYTES("\x81\xa1x\xd1\0\x02"), BYTES("\x81\xa1x\xca\x40\0\0\0") },
        { BYTES("\x81\xa1y\x02") },
        { BYTES("\x81\xa1x\xfe"), BYTES("\x81\xa1x\xd0\xfe") },
        { BYTES("\x81\xa1x\xcf\xff\xff\xff\xff\xff\xff\xff\xfe") },
        { BYTES("\x81\xa1x\xca\x3f\0\0\0"), BYTES("\x81\xa1x\xcb\x3f\xe0\0\0\0\0\0\0") },
        { BYTES("\x82\xa1x\x01\xa1y\x02"), BYTES("\x82\xa1y\x02\xa1x\x01") },
        { BYTES("\x82\xa1x\x02\xa1y\x01") },
        { BYTES("\x81\xa1x\x92\x01\x02") },
        { BYTES("\x81\xa1x\x92\x02\x01") },
        { BYTES("\x81\xa1x\x93\x01\x02\0") },
        { BYTES("\x81\xa1x\xa9long-text"), BYTES("\x81\xa1x\xc4\x09long-text") },
        { BYTES("\x81\xa1x\xa9long-texT") },
        { BYTES("\x81\xa1x\xa9Long-text") },
        { BYTES("\x81\xa1x\xaalong-text\0") },
    };
    const size_t count = sizeof rows / sizeof *rows;
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 1; j < 3 && rows[i][j].data; j++)
            CHECK(idem_body_hash(rows[i][j]) == idem_body_hash(rows[i][0]));
        for (size_t j = 0; j < i; j++)
            CHECK(idem_body_hash(rows[j][0]) != idem_body_hash(rows[i][0]));
        all += idem_body_hash(rows[i][0]);
    }
    cr_assert(all == UINT64_C(0x1fd1e10964906827), "the stored format has changed: %#llx",
              (unsigned long long)all);
}
