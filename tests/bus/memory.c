/* The memory store's capacity and expiry, and <idem/testing.h>. */
#include "fixture.h"
#include "support/allocations.h"

#include <idem/testing.h>

#include <stdio.h>

BUS_SUITE(memory);

static idem_status charge_number(int number)
{
    char key[12];
    snprintf(key, sizeof key, "%d", number);
    return CHARGE(key, number);
}

Test(memory, crashed_attempt_is_in_progress_and_then_abandoned_or_rerun)
{
    reopen_bus(NULL, (idem_bus_options){ .lease_ms = 200000 });
    idem_testing_crash_next(bus);
    CHECK(CHARGE("k") == IDEM_OK && !reply.recorded);
    idem_testing_crash_next(bus);
    REFUND("k");

    idem_testing_advance_clock(bus, 50000);
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, CHARGE("k"));
    EXPECT_STATUS(IDEM_ERR_IN_PROGRESS, REFUND("k"));
    idem_testing_advance_clock(bus, 150000);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
    CHECK(REFUND("k") == IDEM_OK && result.attempt == 2);

    idem_testing_advance_clock(bus, 86300000);
    EXPECT_STATUS(IDEM_ERR_ABANDONED, CHARGE("k"));
    idem_testing_advance_clock(bus, UINT64_C(30) * 86400000);
    CHECK(CHARGE("k") == IDEM_OK && result.attempt == 1);
}

Test(memory, failing_store_runs_nothing)
{
    idem_testing_fail_store(bus, true);
    EXPECT_STATUS(IDEM_ERR_STORE, CHARGE("k"));
    EXPECT_STATUS(IDEM_ERR_STORE, charge_forget(bus, &(charge){ "k" }, &reply));
    idem_testing_fail_store(bus, false);
    CHECK(CHARGE("k") == IDEM_OK && result.run == 1);
    EXPECT_STATUS(IDEM_ERR_ARGUMENT, idem_testing_fail_store(NULL, true));
}

Test(memory, expired_records_give_their_memory_back)
{
    charge_number(-1);
    long before = allocations.live_bytes;
    for (int i = 0; i < 100000; i++)
        REQUIRE(charge_number(i) == IDEM_OK);
    CHECK(allocations.live_bytes > before + 10000000);
    idem_testing_advance_clock(bus, 86400000);
    CHECK(allocations.live_bytes <= before + 4096);
}

Test(memory, keeper_frees_expired_records_unasked)
{
    reopen_bus(NULL, (idem_bus_options){ .ttl_s = 1 });
    charge_number(-1);
    long before = allocations.live_bytes;
    for (int i = 0; i < 1000; i++)
        charge_number(i);
    CHECK(allocations.live_bytes > before + 100000);
    AWAIT(allocations.live_bytes <= before + 4096);
}

Test(memory, live_records_survive_the_expiry_of_their_neighbours)
{
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 5000; i++) {
            char key[12];
            snprintf(key, sizeof key, "%d", i);
            REQUIRE(i % 10 == 0 ? CHARGE(key) == IDEM_OK : round == 1 || REFUND(key) == IDEM_OK);
        }
        idem_testing_advance_clock(bus, 61000);
    }
    CHECK(shared->runs == 5000);
}

Test(memory, full_store_refuses_new_keys_and_evicts_none)
{
    tear_down();
    EXPECT_STATUS(IDEM_OK, idem_bus_open(&bus, "memory:?capacity_mib=1", NULL, NULL));
    int stored = 0;
    while (stored < 100000 && charge_number(stored) == IDEM_OK)
        stored++;
    EXPECT_STATUS(IDEM_ERR_STORE, reply.status);
    SAYS("full");
    CHECK(stored > 5000 && stored < 10000 && shared->runs == stored);
    for (int i = 0; i < stored; i++)
        REQUIRE(charge_number(i) == IDEM_OK && reply.replayed && result.amount == i);
    idem_testing_advance_clock(bus, 86400000);
    EXPECT_STATUS(IDEM_OK, charge_number(stored));
}
