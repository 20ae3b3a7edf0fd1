#include "tap.h"

#include "../witness.h"
#include "support/process.h"

static const idem_store_methods *real;

static void witness_requests(idem_op *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        witness_send(ops[i]);
}

static void witness_answers(idem_op *const *ops, size_t count, const void *via)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i]->kind == IDEM_OP_CLAIM && ops[i]->verdict == IDEM_VERDICT_GRANTED)
            witness_grant(ops[i], via, 0);
}

static void execute(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms)
{
    witness_requests(ops, count);
    real->execute(connection, ops, count, timeout_ms);
    witness_answers(ops, count, connection->store);
}

static void pose_as_owner(idem_connection *connection, idem_op *op, uint64_t timeout_ms)
{
    idem_op impostor = *op;
    idem_op *const sent = &impostor;
    impostor.kind = IDEM_OP_PEEK;
    real->execute(connection, &sent, 1, timeout_ms);
    if (impostor.verdict == IDEM_VERDICT_PENDING || impostor.verdict == IDEM_VERDICT_DONE)
        impostor.owner = impostor.record.owner;
    impostor.kind = op->kind;
    real->execute(connection, &sent, 1, timeout_ms);
    op->verdict = impostor.verdict;
}

/* A batch with claims is left as it is, so that the faults still find many in flight. */
static void execute_without_tokens(idem_connection *connection, idem_op *const *ops, size_t count,
                                   uint64_t timeout_ms)
{
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->kind == IDEM_OP_CLAIM || ops[i]->kind == IDEM_OP_PEEK) {
            execute(connection, ops, count, timeout_ms);
            return;
        }
    }
    witness_requests(ops, count);
    for (size_t i = 0; i < count; i++)
        pose_as_owner(connection, ops[i], timeout_ms);
}

static void submit(idem_connection *connection, idem_op *const *ops, size_t count,
                   uint64_t timeout_ms)
{
    witness_requests(ops, count);
    real->submit(connection, ops, count, timeout_ms);
}

static size_t collect(idem_connection *connection, idem_op **answered, size_t capacity)
{
    const size_t count = real->collect(connection, answered, capacity);
    witness_answers(answered, count, connection->store);
    return count;
}

static void begin(idem_connection *connection, idem_op *claim, uint64_t timeout_ms)
{
    real->begin(connection, claim, timeout_ms);
    witness_answers(&claim, 1, connection);
}

static void end(idem_connection *connection, idem_op *op, bool keep_writes, uint64_t timeout_ms)
{
    const uint32_t claim = witness_send(op);
    real->end(connection, op, keep_writes, timeout_ms);
    witness_end(op, claim);
}

idem_bus *tap_open_bus(idem_store *store, const idem_bus_options *options, bool ignores_tokens)
{
    static idem_store_methods tapped;
    real = store->methods;
    tapped = *real;
    tapped.execute = ignores_tokens ? execute_without_tokens : execute;
    if (real->submit) {
        tapped.submit = submit;
        tapped.collect = collect;
    }
    if (real->begin) {
        tapped.begin = begin;
        tapped.end = end;
    }

    /* The bus copies the table, and idem_postgresql() knows a store by its own. */
    idem_bus *bus;
    store->methods = &tapped;
    REQUIRE(idem_bus_open_store(&bus, store, options, NULL) == IDEM_OK);
    store->methods = real;
    return bus;
}
