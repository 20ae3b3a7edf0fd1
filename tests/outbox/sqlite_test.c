/* What only SQLite's outbox has to mind. */
#include "fixture.h"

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
