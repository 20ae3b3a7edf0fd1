/* Listing records, settling them by id, and counting the unsettled, on commands with details. */
#include "bank.h"
#include "bus/engine.h"
#include "bus/round_trip.h"

#define KEY "8c1f3a5be2d7409c6a1e0f4b7d92c35e8a6b1d0f3c5e7a9b2d4f6081a3c5e7f9"

enum { HOUR_MS = 3600000, ROWS_MAX = 8 };

BUS_SUITE(operating);

static struct {
    size_t count;
    idem_unfinished rows[ROWS_MAX];
    const char *labels[ROWS_MAX];
} listed;

static bool note_row(void *context, const idem_unfinished *record)
{
    REQUIRE(listed.count < ROWS_MAX);
    const char *labels = record->unreadable ? text_of("%s", record->unreadable) : "";
    for (size_t i = 0; i < record->label_count; i++)
        labels = text_of("%s%s=%s ", labels, record->labels[i].name, record->labels[i].value);
    listed.labels[listed.count] = labels;
    listed.rows[listed.count++] = *record;
    return context == NULL;
}

static idem_status list(idem_list_options options)
{
    listed.count = 0;
    options.size = sizeof options;
    options.name = "payout"; /* other tests share the store */
    return idem_records_list(bus, &options, note_row, NULL, &error);
}

#define LIST(...) list((idem_list_options){ __VA_ARGS__ })
#define LABEL(name, value) .labels = &(idem_label){ name, value }, .label_count = 1

static idem_digest leave(uint64_t account, const char *key)
{
    bank.on_pay = time_out;
    EXPECT_STATUS(IDEM_ERR_ABANDONED,
                  payout_dispatch(bus, &(payout){ account, key, -15, "DE02" }, &got, &reply));
    return reply.id;
}

static idem_op operate(idem_op op)
{
    static idem_arena memory;
    op.memory = &memory, op.error = &error, op.name = op.name ? op.name : "payout";
    idem_pool_execute(&bus->engine->pool, (idem_op *[]){ &op }, 1);
    return op;
}

static idem_op peek(idem_digest id)
{
    return operate((idem_op){ .kind = IDEM_OP_PEEK, .id = id });
}

/* One crash is enough on a bus with a `max_crashes` of 1. */
static void crash(idem_digest id)
{
    operate((idem_op){ .kind = IDEM_OP_CLAIM,
                       .take_over = true,
                       .owner = 99,
                       .id = id,
                       .fingerprint = peek(id).record.fingerprint,
                       .lease_ms = 1,
                       .ttl_ms = 100 * HOUR_MS });
    AWAIT(peek(id).record.lease_until_ms < peek(id).now_ms);
}

Test(operating, list_gives_states_and_labels_and_filters_by_them)
{
    reopen_bus(NULL, (idem_bus_options){ .max_crashes = 1 });
    const idem_digest parked = leave(7, "a");
    crash(parked);
    leave(8, "b");
    bank.on_pay = NULL;
    EXPECT_STATUS(IDEM_OK, PAYOUT("done"));

    CHECK(LIST(0) == IDEM_OK && listed.count == 2);
    CHECK(listed.rows[0].age_ms >= listed.rows[1].age_ms);
    CHECK(LIST(LABEL("account", "8")) == IDEM_OK && listed.count == 1);
    CHECK(listed.rows[0].state == IDEM_UNFINISHED_RECOVERABLE && listed.rows[0].crashes == 0);
    cr_assert_str_eq(listed.labels[0], "account=8 cents=-15 ");
    CHECK(LIST(LABEL("cents", "-15")) == IDEM_OK && listed.count == 2);
    CHECK(LIST(LABEL("iban", "DE02")) == IDEM_OK && listed.count == 0);
    CHECK(LIST(.states = IDEM_UNFINISHED_PARKED) == IDEM_OK && listed.count == 1);
    CHECK(!memcmp(&listed.rows[0].id, &parked, sizeof parked) && listed.rows[0].crashes == 1);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, LIST(.states = 16));
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, LIST(LABEL("account", NULL)));

    listed.count = 0;
    EXPECT_STATUS(IDEM_OK, idem_records_list(bus, NULL, note_row, "stop", NULL));
    CHECK(listed.count == 1);
}

Test(operating, fence_is_no_record)
{
    idem_digest id;
    CHECK(idem_id_read(&id, "00112233445566778899AABBccddeeff") && id.bytes[15] == 0xff);
    CHECK(!idem_id_read(&(idem_digest){ 0 }, "0011") && !idem_id_read(&id, NULL));
    operate((idem_op){ .kind = IDEM_OP_CLAIM,
                       .owner = IDEM_FENCE_OWNER,
                       .id = id,
                       .lease_ms = HOUR_MS,
                       .ttl_ms = 1 });
    CHECK(LIST(0) == IDEM_OK && listed.count == 0);
    EXPECT_STATUS(IDEM_ERR_NOT_ABANDONED, idem_record_reject(bus, &id, 1, "no", NULL));
    EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &id, true, NULL));
    CHECK(peek(id).verdict == IDEM_VERDICT_PENDING);
}

Test(operating, parked_record_is_resolved_for_its_commands_ttl)
{
    reopen_bus(NULL, (idem_bus_options){ .max_crashes = 1 });
    const idem_digest id = leave(7, "a");
    crash(id);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_record_resolve_event(bus, &id, "payout", &error));
    EXPECT_STATUS(IDEM_OK, idem_record_reject(bus, &id, 402, "no funds", &error));
    const idem_op done = peek(id);
    const int64_t left_ms = done.record.expires_at_ms - done.now_ms;
    CHECK(left_ms > HOUR_MS / 2 && left_ms <= HOUR_MS);
    EXPECT_STATUS(IDEM_ERR_REJECTED,
                  payout_dispatch(bus, &(payout){ 7, "a", -15, "DE02" }, &got, &reply));
    CHECK(reply.replayed && reply.error.code == 402 && bank.payments == 1);
}

static void switch_keys(const char *keys)
{
    EXPECT_STATUS(IDEM_OK, idem_keyring_read(&bus->engine->keyring, keys, &error));
}

Test(operating, sealed_record_needs_its_key)
{
    switch_keys(KEY);
    const idem_digest id = leave(7, "a");
    switch_keys(NULL);
    CHECK(LIST(0) == IDEM_OK && listed.count == 1);
    CONTAINS(listed.labels[0], "not among the seal keys");
    CHECK(LIST(LABEL("account", "7")) == IDEM_ERR_STORE && listed.count == 0);
    EXPECT_STATUS(IDEM_ERR_STORE, idem_record_reject(bus, &id, 1, "no", &error));

    switch_keys(KEY);
    CHECK(LIST(LABEL("account", "7")) == IDEM_OK && listed.count == 1);
    EXPECT_STATUS(IDEM_OK, idem_record_reject(bus, &id, 1, "no", &error));
    CHECK(idem_is_sealed(peek(id).record.outcome));
}

static const char *metrics(void)
{
    static char text[1 << 16];
    REQUIRE(idem_bus_metrics(bus, text, sizeof text) < sizeof text);
    return text;
}

Test(operating, reading_the_metrics_starts_a_census_of_the_store)
{
    reopen_bus(NULL, (idem_bus_options){ .max_crashes = 1 });
    crash(leave(7, "a"));
    leave(7, "b"), leave(7, "c");
    operate((idem_op){ .kind = IDEM_OP_ABANDON,
                       .attempt = 1,
                       .owner = 5,
                       .id = { { 14 } },
                       .ttl_ms = HOUR_MS,
                       .name = "left by another process" });
    AWAIT(strstr(metrics(), "idem_unsettled_records{name=\"payout\",state=\"parked\"} 1\n"));
    CONTAINS(metrics(), "idem_unsettled_records{name=\"payout\",state=\"recoverable\"} 2\n");
    CONTAINS(metrics(), "_records{name=\"left by another process\",state=\"abandoned\"} 1\n");

    EXPECT_STATUS(IDEM_OK, idem_record_forget(bus, &reply.id, false, &error));
    EXPECT_STATUS(IDEM_OK, idem_records_count(bus, &error));
    CONTAINS(metrics(), "idem_unsettled_records{name=\"payout\",state=\"recoverable\"} 1\n");
}
