#include "fixture.h"

#include <poll.h>

idem_store *store;
idem_connection *connection;
static idem_arena memory;

idem_status try_open(const char *url, idem_store_settings settings)
{
    test_store_close(connection);
    const idem_status status = test_store_open(&connection, url, settings, &error);
    store = connection ? connection->store : NULL;
    return status;
}

void open_store(const char *url)
{
    EXPECT_STATUS(IDEM_OK, try_open(url, (idem_store_settings){ .timeout_ms = PATIENT_MS }));
}

void close_store(void)
{
    test_store_close(connection);
    connection = NULL;
    store = NULL;
    idem_arena_free(&memory);
}

void expect_refusal(const char *url, idem_status status, const char *cause)
{
    cr_assert_eq(try_open(url, (idem_store_settings){ .timeout_ms = PATIENT_MS }), status, "%s: %s",
                 url, error.message);
    CONTAINS(error.message, cause);
    LACKS(error.message, "ecret");
}

idem_digest id_of(unsigned number)
{
    idem_digest id = { { 0x1d } };
    memcpy(id.bytes + 4, &number, sizeof number);
    return id;
}

static redis_key key_for(unsigned number)
{
    redis_key key;
    const idem_digest id = id_of(number);
    idem_redis_key_write(&key, "idem:", &id);
    return key;
}

char *key_of(unsigned number)
{
    const redis_key key = key_for(number);
    return idem_arena_copy(&memory, key.text, key.size);
}

int slot_of(unsigned number)
{
    const redis_key key = key_for(number);
    return (int)idem_redis_key_slot(&key);
}

idem_op *op_on(idem_op_kind kind, unsigned number, uint64_t owner)
{
    idem_op *const op = idem_arena_alloc(&memory, sizeof *op);
    *op = (idem_op){ .kind = kind,
                     .attempt = 1,
                     .owner = owner,
                     .id = id_of(number),
                     .fingerprint = { { 0xf1 } },
                     .lease_ms = 300000,
                     .ttl_ms = 86400000,
                     .name = "payments.charge",
                     .outcome = { (const unsigned char *)"paid", kind == IDEM_OP_COMPLETE ? 4 : 0 },
                     .memory = &memory,
                     .error = &error };
    return op;
}

idem_op *sized_completion(unsigned number, uint64_t owner, size_t size)
{
    unsigned char *const outcome = idem_arena_take(&memory, size);
    for (size_t i = 0; i < size; i++)
        outcome[i] = (unsigned char)(i % 251 + number);
    idem_op *const op = op_on(IDEM_OP_COMPLETE, number, owner);
    op->outcome = (idem_bytes){ outcome, size };
    return op;
}

idem_verdict run_within(idem_op *op, uint64_t timeout_ms)
{
    return test_execute(connection, op, timeout_ms);
}

static idem_op **run_batch(idem_op_kind kind, unsigned first, unsigned count, size_t outcome_size,
                           idem_verdict expected)
{
    const uint64_t owner = expected == IDEM_VERDICT_DONE ? 2 : 1;
    idem_op **const ops = idem_arena_alloc(&memory, count * sizeof *ops);
    for (unsigned i = 0; i < count; i++)
        ops[i] = kind == IDEM_OP_COMPLETE ? sized_completion(first + i, owner, outcome_size)
                                          : op_on(kind, first + i, owner);
    store->methods->execute(connection, ops, count, PATIENT_MS);
    for (unsigned i = 0; i < count; i++)
        if (ops[i]->verdict != expected)
            cr_assert_fail("record %u: verdict %d: %s", first + i, ops[i]->verdict, error.message);
    return ops;
}

void replay_batch(unsigned first, unsigned count, size_t outcome_size)
{
    idem_op **const ops = run_batch(IDEM_OP_CLAIM, first, count, 0, IDEM_VERDICT_DONE);
    for (unsigned i = 0; i < count; i++) {
        const idem_bytes outcome = ops[i]->record.outcome;
        const idem_bytes expected = sized_completion(first + i, 1, outcome_size)->outcome;
        if (outcome.size != expected.size || memcmp(outcome.data, expected.data, outcome.size) != 0)
            cr_assert_fail("record %u replays another outcome", first + i);
    }
}

void dispatch_batch(unsigned first, unsigned count, size_t outcome_size)
{
    run_batch(IDEM_OP_CLAIM, first, count, 0, IDEM_VERDICT_GRANTED);
    run_batch(IDEM_OP_COMPLETE, first, count, outcome_size, IDEM_VERDICT_GRANTED);
    replay_batch(first, count, outcome_size);
}

void submit(idem_op *op, uint64_t timeout_ms)
{
    store->methods->submit(connection, &op, 1, timeout_ms);
}

size_t turn_loop(int limit_ms)
{
    const int patience_ms = store->methods->patience_ms(connection);
    struct pollfd watched = { store->methods->descriptor(connection), POLLIN, 0 };
    const bool is_due = patience_ms >= 0 && patience_ms <= limit_ms;
    if (poll(&watched, 1, is_due ? patience_ms : limit_ms) == 0 && !is_due)
        return 0;
    idem_op *answered[64];
    return store->methods->collect(connection, answered, 64);
}

void await_answers(size_t count)
{
    AWAIT_FOR(2 * PATIENT_MS, count == 0, count -= turn_loop(2 * PATIENT_MS));
}

long long calls(const test_redis *server, const char *command)
{
    return test_redis_info(server, text_of("cmdstat_%s:calls=", command));
}
