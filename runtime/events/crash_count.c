#include "events/crash_count.h"

#include "base/common.h"
#include "bus/engine.h"
#include "bus/round_trip.h"
#include "codec/hasher.h"
#include "codec/outcome.h"

/* A mark's owner is the token of the consumer that runs the handler, or else this. */
#define NOT_RUNNING UINT64_C(2)

/* A mark must outlast the wait for a restart, however soon the consumer's records expire. */
enum { MARK_TTL_S_MIN = 24 * 60 * 60 };

/* With its place in the id, a dead letter that is published again gets attempts of its own. */
idem_crash_mark idem_crash_mark_of(const idem_consumer *consumer, idem_crash_mark_kind kind,
                                   const idem_message *message, const idem_digest *record)
{
    idem_hasher hasher;
    idem_hasher_start(&hasher, IDEM_HASH_CRASH_MARK);
    idem_hash_number(&hasher, kind);
    idem_hash_raw(&hasher, record->bytes, sizeof record->bytes);
    idem_hash_text(&hasher, consumer->options.group);
    idem_hash_text(&hasher, message->topic);
    idem_hash_number(&hasher, (uint64_t)message->partition);
    idem_hash_number(&hasher, (uint64_t)message->offset);
    return (idem_crash_mark){ .consumer = consumer, .id = idem_hasher_finish(&hasher) };
}

/* The answers keep nothing that they point to. */
static idem_status execute(const idem_consumer *consumer, idem_op ops[2], size_t count,
                           idem_error *error)
{
    idem_arena memory = { 0 };
    for (size_t i = 0; i < count; i++) {
        ops[i].name = "";
        ops[i].memory = &memory;
        ops[i].error = error;
    }
    idem_pool_execute(&consumer->bus->engine->pool, (idem_op *const[]){ ops, ops + 1 }, count);
    idem_arena_free(&memory);
    for (size_t i = 0; i < count; i++)
        if (ops[i].verdict == IDEM_VERDICT_UNKNOWN || ops[i].verdict == IDEM_VERDICT_NOT_APPLIED)
            return error->code == IDEM_ERR_MEMORY ? IDEM_ERR_MEMORY : IDEM_ERR_STORE;
    return IDEM_OK;
}

idem_status idem_crash_mark_read(idem_crash_mark *mark, const idem_digest *record, bool *done,
                                 idem_error *error)
{
    idem_op ops[] = {
        { .kind = IDEM_OP_PEEK, .done_only = true, .id = mark->id },
        { .kind = IDEM_OP_PEEK, .done_only = true, .id = record ? *record : mark->id },
    };
    const idem_status status = execute(mark->consumer, ops, record ? 2 : 1, error);
    const idem_record *const found = &ops[0].record;
    const bool died = found->owner != NOT_RUNNING && found->owner != mark->consumer->token;
    mark->crashes = ops[0].verdict == IDEM_VERDICT_DONE ? found->attempt - 1 + died : 0;
    if (record)
        *done = ops[1].verdict == IDEM_VERDICT_DONE;
    return status;
}

idem_status idem_crash_mark_write(const idem_crash_mark *mark, bool running, idem_error *error)
{
    const idem_consumer *const consumer = mark->consumer;
    idem_engine *const engine = consumer->bus->engine;
    const uint64_t ttl_s =
        consumer->options.ttl_s ? consumer->options.ttl_s : engine->options.ttl_s;
    idem_op ops[] = {
        { .kind = IDEM_OP_FORGET, .force = true, .id = mark->id },
        {
            .kind = IDEM_OP_COMPLETE,
            .attempt = mark->crashes + 1,
            .owner = running ? consumer->token : NOT_RUNNING,
            .id = mark->id,
            .ttl_ms = 1000 * (uint64_t)idem_max((int64_t)ttl_s, MARK_TTL_S_MIN),
            .outcome = idem_outcome_empty(),
        },
    };
    const idem_status status = execute(consumer, ops, running || mark->crashes > 0 ? 2 : 1, error);
    if (status == IDEM_OK)
        idem_keeper_start(&engine->keeper); /* it purges expired marks too */
    return status;
}
