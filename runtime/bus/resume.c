#include "bus/resume.h"

#include "base/common.h"
#include "base/error.h"
#include "bus/dispatch.h"
#include "bus/named.h"
#include "bus/round_trip.h"
#include "codec/codec.h"
#include "codec/details.h"
#include "store/details.h"

#include <string.h>

static bool is_recoverable(const idem_command *command)
{
    return command && (command->durable || command->recovery);
}

idem_status idem_resumption_check(const idem_bus *bus, const idem_map *map, idem_error *error)
{
    if (!bus || !map)
        return idem_error_set(error, IDEM_ERR_ARGUMENT, "the bus or the map is NULL");
    if (!bus->engine->methods.list_recoverable)
        return idem_error_set(error, IDEM_ERR_ARGUMENT,
                              "this store cannot find the commands to recover, since it has no "
                              "`list_recoverable` method");
    for (size_t i = 0; i < map->command_count; i++)
        if (is_recoverable(map->commands[i]))
            return IDEM_OK;
    return idem_error_set(error, IDEM_ERR_ARGUMENT,
                          "no command of the map has an IDEM_RECOVERY function or an IDEM_DURABLE "
                          "handler");
}

/* Finding */

typedef struct search {
    const idem_engine *engine;
    const idem_map *map;
    idem_buffer *found;
} search;

static bool keep_if_ours(void *context, const idem_digest *id, const idem_record *record,
                         int64_t now_ms)
{
    const search *const self = context;
    const idem_details_head head = idem_details_head_of(record);
    const idem_command *const command = idem_map_find_ever_named(self->map, record->name);
    if (!is_recoverable(command) || head.name_space != self->engine->name_space_digest ||
        !idem_record_is_abandoned(record, now_ms) || idem_record_is_parked(record, now_ms))
        return true;
    const bool crashed = record->state == IDEM_RECORD_PENDING;
    const idem_resumable resumable = {
        .id = *id,
        .command = command,
        .attempt = record->attempt,
        .unknown_outcomes = record->attempt - head.crashes - crashed,
        .has_crashed_again = head.crashes + crashed > 2,
        .idle_ms = crashed ? -1 : idem_max(0, now_ms - record->lease_until_ms),
    };
    idem_buffer_append(self->found, &resumable, sizeof resumable);
    return !self->found->failed;
}

idem_status idem_recoverables_visit(idem_pool *pool, idem_record_visitor *visit, void *context,
                                    idem_error *error)
{
    idem_pooled *const pooled = idem_pool_borrow(pool, IDEM_BORROW_OR_WAIT, error);
    if (!pooled)
        return IDEM_ERR_MEMORY;
    const idem_status status =
        pool->settings.methods->list_recoverable(pooled->connection, visit, context, error);
    idem_pool_give_back(pool, pooled, false);
    return status;
}

idem_status idem_resumables_find(const idem_engine *engine, const idem_map *map, idem_pool *pool,
                                 idem_buffer *found, idem_error *error)
{
    const idem_status status =
        idem_recoverables_visit(pool, keep_if_ours, &(search){ engine, map, found }, error);
    return status == IDEM_OK && found->failed ? idem_error_no_memory(error) : status;
}

/* Going on */

static bool is_same_dispatch(const idem_identity *identity, const idem_op *peek)
{
    return (idem_digest_equal(&identity->id, &peek->id) &&
            idem_digest_equal(&identity->fingerprint, &peek->record.fingerprint)) ||
           (identity->has_former && idem_digest_equal(&identity->former_id, &peek->id) &&
            idem_digest_equal(&identity->former_fingerprint, &peek->record.fingerprint));
}

/* A record that lacks a field of the present key cannot be run with that field zero. */
static bool is_former_dispatch(const idem_engine *engine, const idem_command *command,
                               const idem_op *peek, const void *payload, const char *key)
{
    idem_identity identity = { 0 };
    for (size_t i = 0; i < command->former_key_count; i++) {
        const idem_former_key *const former = &command->former_keys[i];
        if (former->without_count == 0)
            idem_identify_former(command, former, payload, engine->options.name_space,
                                 former->key_function ? key : NULL, peek->memory, &identity,
                                 peek->error);
    }
    for (const idem_former *each = identity.formers; each; each = each->next)
        if (idem_digest_equal(&each->id, &peek->id) &&
            idem_digest_equal(&each->fingerprint, &peek->record.fingerprint))
            return true;
    return false;
}

/* The command that was first dispatched. A build that would change it must leave it to another. */
static idem_status restore(const idem_engine *engine, const idem_command *command,
                           const idem_op *peek, void *payload)
{
    idem_error *const error = peek->error;
    idem_details details;
    idem_status status = idem_details_read(&details, &engine->keyring, &peek->id, &peek->record,
                                           peek->memory, error);
    if (status == IDEM_OK)
        status = idem_decode(command->type, details.payload, IDEM_UNKNOWN_SKIPPED, payload,
                             peek->memory, error);
    if (status != IDEM_OK)
        return status;

    const idem_bytes key = details.function_key;
    const char *const key_text =
        key.data ? idem_arena_copy(peek->memory, key.data, key.size) : NULL;
    if (key.data && !key_text)
        return idem_error_no_memory(error);
    if (is_former_dispatch(engine, command, peek, payload, key_text))
        return IDEM_OK;
    idem_identity identity;
    status = idem_identify(command, payload, engine->options.name_space, key_text, NULL,
                           peek->memory, &identity, error);
    if (status == IDEM_OK && !is_same_dispatch(&identity, peek))
        return idem_error_set(error, IDEM_ERR_KEY_REUSED,
                              "this build would not run the command that was first dispatched; a "
                              "field or its key has changed");
    return status;
}

/* Anything but IDEM_OK says why it was left. */
static idem_status run(idem_engine *engine, const idem_command *command, const idem_op *peek)
{
    void *const payload = idem_arena_struct(peek->memory, command->size);
    void *const result = idem_arena_struct(peek->memory, command->result_size);
    if (!payload || !result)
        return idem_error_no_memory(peek->error);
    const idem_status status = restore(engine, command, peek, payload);
    if (status != IDEM_OK)
        return status;

    const idem_resumption resumption = {
        .identity = { .id = peek->id, .fingerprint = peek->record.fingerprint },
        .attempt = peek->record.attempt,
    };
    idem_reply reply = { .memory =
                             &(idem_reply_memory){ .current = peek->memory, .in_use = true } };
    /* Only middleware can tell the caller of a later attempt that nothing happened. */
    if (idem_dispatch_resumed(&engine->root, command, payload, result, &reply, &resumption) !=
        IDEM_ERR_FAILED)
        return IDEM_OK;
    return idem_error_set(peek->error, IDEM_ERR_FAILED, "middleware refused it: %s",
                          reply.error.message);
}

bool idem_resume(idem_engine *engine, const idem_resumable *resumable)
{
    idem_arena memory = { 0 };
    idem_error error;
    idem_op peek = {
        .kind = IDEM_OP_PEEK,
        .id = resumable->id,
        .name = resumable->command->name,
        .memory = &memory,
        .error = &error,
    };
    idem_pool_execute(&engine->pool, (idem_op *const[]){ &peek }, 1);
    bool left = false;
    if (peek.verdict == IDEM_VERDICT_UNKNOWN || peek.verdict == IDEM_VERDICT_NOT_APPLIED)
        idem_notify(&engine->notices, IDEM_NOTICE_STORE_ERROR, &peek);
    else if (peek.verdict == IDEM_VERDICT_PENDING && peek.record.attempt == resumable->attempt)
        left = run(engine, resumable->command, &peek) != IDEM_OK;
    if (left)
        idem_notify(&engine->notices, IDEM_NOTICE_UNRECOVERED, &peek);
    idem_arena_free(&memory);
    return !left;
}

idem_status idem_resume_all(idem_bus *bus, const idem_map *map, size_t *count, idem_error *error)
{
    *count = 0;
    idem_status status = idem_resumption_check(bus, map, error);
    if (status != IDEM_OK)
        return status;
    idem_pool own;
    idem_buffer found = { 0 };
    idem_pool_init(&own, &bus->engine->keeper.upkeep.settings);
    status = idem_resumables_find(bus->engine, map, &own, &found, error);
    idem_pool_destroy(&own);
    const idem_resumable *const resumables = (const idem_resumable *)(void *)found.data;
    for (size_t i = 0; status == IDEM_OK && i < found.size / sizeof *resumables; i++)
        *count += idem_resume(bus->engine, &resumables[i]);
    idem_buffer_free(&found);
    return status;
}
