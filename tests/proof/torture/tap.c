#include "tap.h"

#include "../client.h"
#include "bus/bus.h"

static idem_store_methods real;
static history *witnessed;

static void witness(idem_op *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->kind != IDEM_OP_CLAIM || ops[i]->verdict != IDEM_VERDICT_GRANTED)
            continue;
        const uint32_t call = trail_of(ops[i])->call;
        history_add(witnessed, (event){ .kind = EVENT_CLAIM,
                                        .call = call,
                                        .claim = { call, witnessed->events[call].time_ms } });
    }
}

static void execute(idem_connection *connection, idem_op *const *ops, size_t count,
                    uint64_t timeout_ms)
{
    real.execute(connection, ops, count, timeout_ms);
    witness(ops, count);
}

static void pose_as_owner(idem_connection *connection, idem_op *op, uint64_t timeout_ms)
{
    idem_op impostor = *op;
    idem_op *const sent = &impostor;
    impostor.kind = IDEM_OP_PEEK;
    real.execute(connection, &sent, 1, timeout_ms);
    if (impostor.verdict == IDEM_VERDICT_PENDING || impostor.verdict == IDEM_VERDICT_DONE)
        impostor.owner = impostor.record.owner;
    impostor.kind = op->kind;
    real.execute(connection, &sent, 1, timeout_ms);
    op->verdict = impostor.verdict;
}

/* A batch of claims is left as it is, so that the faults still find many in flight. */
static void execute_without_tokens(idem_connection *connection, idem_op *const *ops, size_t count,
                                   uint64_t timeout_ms)
{
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->kind == IDEM_OP_CLAIM) {
            execute(connection, ops, count, timeout_ms);
            return;
        }
    }
    for (size_t i = 0; i < count; i++)
        pose_as_owner(connection, ops[i], timeout_ms);
}

static size_t collect(idem_connection *connection, idem_op **answered, size_t capacity)
{
    const size_t count = real.collect(connection, answered, capacity);
    witness(answered, count);
    return count;
}

static void begin(idem_connection *connection, idem_op *claim, uint64_t timeout_ms)
{
    real.begin(connection, claim, timeout_ms);
    witness(&claim, 1);
}

void tap_bus(idem_bus *bus, history *log, bool ignores_tokens)
{
    real = bus->methods;
    witnessed = log;
    bus->methods.execute = ignores_tokens ? execute_without_tokens : execute;
    bus->methods.collect = real.collect ? collect : NULL;
    bus->methods.begin = real.begin ? begin : NULL;
}
