#include "bus/reply.h"

#include "base/error.h"

#include <stdlib.h>

bool idem_reply_create_memory(idem_reply *reply)
{
    idem_reply_memory *const memory = malloc(sizeof *memory);
    if (!memory)
        return false;
    for (size_t i = 0; i < 2; i++)
        memory->arenas[i] = idem_arena_seeded(memory->seeds[i], sizeof memory->seeds[i]);
    memory->current = NULL;
    memory->in_use = false;
    reply->memory = memory;
    return true;
}

void idem_reply_free(idem_reply *reply)
{
    if (!reply || !reply->memory || reply->memory->in_use)
        return;
    idem_arena_free(&reply->memory->arenas[0]);
    idem_arena_free(&reply->memory->arenas[1]);
    free(reply->memory);
    reply->memory = NULL;
}

idem_status idem_reply_refuse(idem_reply *reply, idem_status status, const char *format, ...)
{
    if (!reply)
        return status;
    reply->status = status;
    reply->replayed = reply->recorded = false;
    reply->retry_after_ms = 0;
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(&reply->error, (int)status, format, arguments);
    va_end(arguments);
    return status;
}
