/* What only SQLite's outbox has to mind. */
#include "fixture.h"

#include <idem/conformance.h>
#include <idem/sqlite.h>

TestSuite(sqlite, .init = set_up, .fini = tear_down, .timeout = 120);

idem_bus *open_way(const idem_bus_options *options)
{
    idem_bus *opened;
    if (idem_bus_open(&opened, url, options, &error) != IDEM_OK)
        test_die(__FILE__, __LINE__, error.message);
    return opened;
}

void close_way(void)
{
}

static idem_status insert_and_emit(idem_call *call)
{
    REQUIRE(database_run_in(call, "INSERT INTO effects (rowid, n) VALUES (77, 1)"));
    REQUIRE(emit_note(call, "a", 1) == IDEM_OK);
    return emit_note(call, "a", (int)sqlite3_last_insert_rowid(idem_sqlite(call)));
}

Test(sqlite, the_handlers_last_rowid_stays)
{
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", insert_and_emit, &reply));
    DRAINS("a1 a77");
}

static idem_status lose_the_transaction(idem_call *call)
{
    REQUIRE(!database_run_in(call, "INSERT OR ROLLBACK INTO effects VALUES (NULL)"));
    return IDEM_OK;
}

Test(sqlite, nothing_is_emitted_once_the_transaction_is_lost)
{
    const joined transaction = begin_joined(bus, "BEGIN", "a1");
    CHECK(run_on(transaction.handle, NULL, "then a2", lose_the_transaction, &reply) != IDEM_OK);
    end_joined(transaction, "COMMIT");
    CHECK(run_on(bus, NULL, "a3 then a4", lose_the_transaction, &reply) != IDEM_OK);
    DRAINS("");
}

Test(sqlite, a_corrupt_row_is_held_and_reported)
{
    EXPECT_STATUS(IDEM_OK, run("a1 a2 b1"));
    database_run("UPDATE idem_records_outbox SET message = substr(message, 1, 20) WHERE rowid = 1");
    relay = open_relay(bus, (idem_relay_options){ 0 });
    AWAIT(backlog_of(bus).held == 2);
    CONTAINS(heard(IDEM_NOTICE_UNPUBLISHED), "corrupt");
    EQUALS(spy_text(spy, NULL, true), "b1");
}

static idem_status emit_with_an_id(idem_call *call)
{
    const idem_publish_options options = { .size = sizeof options, .id = "e1", .key = BYTES("a") };
    return note_emit(call, TOPIC, &(note){ "a", 1 }, &options);
}

/* Rows outlast a deploy, and a key that changed its digest would lose its order across one. */
Test(sqlite, a_row_has_the_documented_bytes)
{
    EXPECT_STATUS(IDEM_OK, run_on(bus, NULL, "then", emit_with_an_id, &reply));
    CHECK(database_run("SELECT key FROM idem_records_outbox") == 3034109555967073287);
    CHECK(database_run("SELECT message = x'97c4056e6f746573c40161c40f82a36b6579a161a66e756d62657201"
                       "c4086576656e745f6964c4026531c40a6576656e745f74797065c4046e6f7465' FROM "
                       "idem_records_outbox"));
}

static const idem_store_methods *sound;
static int flaw;

static idem_status read_wrongly(idem_connection *connection, idem_outbox_page *page,
                                idem_error *cause)
{
    page->turn_ms = flaw == 0 ? 0 : page->turn_ms;
    const idem_status status = sound->read_outbox(connection, page, cause);
    for (size_t i = 0; i < page->count; i++)
        page->rows[i].blocked &= flaw != 1;
    page->more &= flaw != 2;
    return status;
}

Test(sqlite, the_conformance_suite_finds_a_flawed_outbox)
{
    const char *const cases[] = { "one_has_the_turn", "block_their_key", "follow_their_levels" };
    idem_store *store;
    EXPECT_STATUS(IDEM_OK, idem_sqlite_store_open(&store, url, &error));
    sound = store->methods;
    idem_store_methods flawed = *sound;
    flawed.read_outbox = read_wrongly;
    store->methods = &flawed;
    const idem_conformance_options options = { .size = sizeof options, .only = "outbox/" };
    for (flaw = 0; flaw < 3; flaw++) {
        EXPECT_STATUS(IDEM_ERR_STORE, idem_conformance_run(store, &options, &error));
        CONTAINS(error.message, cases[flaw]);
    }
    EXPECT_STATUS(IDEM_OK, idem_conformance_run(store, &options, &error));
    sound->close(store);
}

static atomic_int calls_left;
static bool takes_effect;

static idem_status fail_if_due(bool due, idem_status status, idem_error *cause)
{
    return due ? idem_error_set(cause, IDEM_ERR_STORE, "a fault") : status;
}

static idem_status read_or_fail(idem_connection *connection, idem_outbox_page *page,
                                idem_error *cause)
{
    const bool due = page->turn_ms > 0 && --calls_left == 0;
    return fail_if_due(due, due ? IDEM_OK : sound->read_outbox(connection, page, cause), cause);
}

static idem_status write_or_fail(idem_connection *connection, const idem_outbox_page *page,
                                 idem_error *cause)
{
    const bool due = --calls_left == 0;
    return fail_if_due(
        due, due && !takes_effect ? IDEM_OK : sound->write_outbox(connection, page, cause), cause);
}

Test(sqlite, no_failed_store_call_loses_or_repeats_an_event)
{
    idem_store *store;
    EXPECT_STATUS(IDEM_OK, idem_sqlite_store_open(&store, url, &error));
    sound = store->methods;
    static idem_store_methods faulty;
    faulty = *sound;
    faulty.read_outbox = read_or_fail;
    faulty.write_outbox = write_or_fail;
    store->methods = &faulty;
    idem_bus *relaying;
    EXPECT_STATUS(IDEM_OK, idem_bus_open_store(&relaying, store, NULL, &error));

    size_t count = 0;
    for (int step = 2; step < 24; step++, count += 3) {
        EXPECT_STATUS(IDEM_OK, run(text_of("a%zu a%zu a%zu", count + 1, count + 2, count + 3)));
        spy->refused = (int)count + 2;
        calls_left = step / 2;
        takes_effect = step % 2;
        relay = open_relay(relaying, (idem_relay_options){ .retry_ms = 1, .max_batch = 2 });
        AWAIT(backlog_of(bus).held == 2);
        spy->refused = 0;
        AWAIT(backlog_of(bus).events == 0 && calls_left <= 0);
        idem_relay_close(relay);
        relay = NULL;
    }
    idem_bus_close(relaying);
    CHECK(spy_check_order(spy) == count);
    CHECK(spy->count == count);
}
