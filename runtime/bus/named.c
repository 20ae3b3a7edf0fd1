/* Finding a command by its stored name, and dispatching it from msgpack. */
#include "bus/named.h"

#include "bus/reply.h"
#include "codec/codec.h"
#include "codec/outcome.h"

#include <stdlib.h>

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, (*(const idem_command *const *)entry)->name);
}

const idem_command *idem_map_find(const idem_map *map, const char *name)
{
    if (!map || !name || map->command_count == 0)
        return NULL;
    const idem_command *const *const entry =
        bsearch(name, map->commands, map->command_count, sizeof *map->commands, compare_name);
    return entry ? *entry : NULL;
}

bool idem_command_was_named(const idem_command *command, const char *name)
{
    for (size_t i = 0; i < command->former_key_count; i++)
        if (strcmp(command->former_keys[i].name, name) == 0)
            return true;
    return strcmp(command->name, name) == 0;
}

const idem_command *idem_map_find_ever_named(const idem_map *map, const char *name)
{
    const idem_command *found = idem_map_find(map, name);
    for (size_t i = 0; !found && i < map->command_count; i++)
        if (idem_command_was_named(map->commands[i], name))
            found = map->commands[i];
    return found;
}

static idem_status encode_result(const idem_command *command, const void *value, idem_bytes *result,
                                 idem_reply *reply)
{
    if (!command->result_type) {
        *result = idem_outcome_empty();
        return IDEM_OK;
    }
    idem_buffer buffer = { .arena = reply->memory->current };
    if (idem_encode(command->result_type, value, &buffer, &reply->error) == IDEM_OK)
        *result = idem_buffer_bytes(&buffer);
    else
        reply->status = idem_error_set(&reply->error, IDEM_ERR_UNREPLAYABLE,
                                       "'%s' ran, but its result cannot be encoded: %s",
                                       command->name, reply->error.message);
    return reply->status;
}

static idem_status decode_and_dispatch(idem_bus *bus, const idem_command *command, idem_bytes bytes,
                                       idem_bytes *result, idem_reply *reply, idem_arena *scratch)
{
    void *const payload = idem_arena_struct(scratch, command->size);
    void *const value = idem_arena_struct(scratch, command->result_size);
    if (!payload || !value)
        return idem_reply_refuse(reply, IDEM_ERR_MEMORY, "out of memory");

    idem_error error;
    idem_status status =
        idem_decode(command->type, bytes, IDEM_UNKNOWN_REFUSED, payload, scratch, &error);
    if (status != IDEM_OK)
        return idem_reply_refuse(reply, status == IDEM_ERR_MEMORY ? status : IDEM_ERR_ARGUMENT,
                                 "the payload is not a '%s': %s", command->name, error.message);
    status = idem_dispatch(bus, command, payload, value, reply);
    return status == IDEM_OK && result ? encode_result(command, value, result, reply) : status;
}

idem_status idem_dispatch_named(idem_bus *bus, const idem_map *map, const char *name,
                                idem_bytes payload, idem_bytes *result, idem_reply *reply)
{
    if (result)
        *result = (idem_bytes){ 0 };
    const idem_command *const command = idem_map_find(map, name);
    if (!reply || !command)
        return idem_reply_refuse(reply, IDEM_ERR_ARGUMENT, "the map has no command named '%s'",
                                 name ? name : "");
    if (!command->type)
        return idem_reply_refuse(reply, IDEM_ERR_ARGUMENT,
                                 "'%s' has no key, so it has no msgpack form", name);
    idem_arena scratch = { 0 };
    const idem_status status = decode_and_dispatch(bus, command, payload, result, reply, &scratch);
    idem_arena_free(&scratch);
    return status;
}
