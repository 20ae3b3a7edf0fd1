/* A memory store at its capacity. */
#include "base/arena.h"
#include "store/memory/memory.h"
#include "support/allocations.h"
#include "support/check.h"

enum { CAPACITY_BYTES = 16 << 20, HOUR_MS = 3600000 };

static idem_connection connection;
static long empty_bytes;

static void open_store(void)
{
    REQUIRE(idem_store_open(&connection.store, "memory:?capacity_mib=16", NULL, NULL) == IDEM_OK);
    empty_bytes = allocations.live_bytes;
}

static void close_store(void)
{
    connection.store->methods->close(connection.store);
}

TestSuite(capacity, .init = open_store, .fini = close_store);

static idem_verdict send(idem_op_kind kind, uint64_t key, uint64_t ttl_ms)
{
    idem_arena memory = { 0 };
    idem_op op = {
        .kind = kind, .owner = 1, .attempt = 1, .ttl_ms = ttl_ms, .name = "", .memory = &memory
    };
    memcpy(op.id.bytes, &key, sizeof key);
    const idem_verdict verdict = test_execute(&connection, &op, 0);
    idem_arena_free(&memory);
    return verdict;
}

static uint64_t fill(uint64_t first)
{
    uint64_t key = first;
    while (send(IDEM_OP_CLAIM, key, HOUR_MS) == IDEM_VERDICT_GRANTED)
        REQUIRE(send(IDEM_OP_COMPLETE, key++, HOUR_MS) == IDEM_VERDICT_GRANTED);
    return key - first;
}

static void advance(int64_t ms)
{
    idem_memory_controls_of(connection.store)->clock_offset_ms += ms;
}

Test(capacity, counts_the_index_and_the_allocators_share)
{
    const long count = (long)fill(0);
    const long used = allocations.live_bytes - empty_bytes + count * (long)sizeof(size_t);
    cr_expect_leq(used, CAPACITY_BYTES * 1.02);
    cr_expect_geq(used, CAPACITY_BYTES * 0.9);
}

Test(capacity, a_new_key_removes_only_a_few_of_many_expired_records)
{
    const uint64_t count = fill(0);
    const long full_bytes = allocations.live_bytes;
    advance(HOUR_MS);
    cr_expect_eq(send(IDEM_OP_CLAIM, count, HOUR_MS), IDEM_VERDICT_GRANTED);
    cr_expect_lt(full_bytes - allocations.live_bytes, CAPACITY_BYTES / 20);
    cr_expect_gt(fill(count + 1), count * 9 / 10, "the rest make room as it is needed");
}

Test(capacity, the_room_of_a_few_expired_records_serves_as_many_new_keys)
{
    for (uint64_t key = 0; key < 100; key++)
        REQUIRE(send(IDEM_OP_COMPLETE, key, HOUR_MS / 4) == IDEM_VERDICT_GRANTED);
    const uint64_t count = fill(100);
    advance(HOUR_MS / 4);
    cr_expect_geq(fill(100 + count), 95);
}

Test(capacity, records_with_many_ttls_are_removed_as_each_expires)
{
    for (uint64_t key = 0; key < 5000; key++)
        REQUIRE(send(IDEM_OP_COMPLETE, key, (5 - key % 5) * HOUR_MS) == IDEM_VERDICT_GRANTED);
    for (int hours = 1; hours <= 5; hours++) {
        advance(HOUR_MS);
        size_t removed;
        connection.store->methods->purge(&connection, 1, &removed, NULL);
        cr_expect_eq(removed, 1000);
        cr_expect_eq(send(IDEM_OP_PEEK, 0, 0),
                     hours < 5 ? IDEM_VERDICT_DONE : IDEM_VERDICT_NO_RECORD);
    }
    cr_expect_eq(allocations.live_bytes, empty_bytes);
}
