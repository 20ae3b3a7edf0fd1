#include "bus/reply.h"

#include "base/error.h"

#include <stdlib.h>

/* Dispatches take the two arenas in turn, so that one's result can feed the next command. */
typedef struct own_memory {
    idem_reply_memory base;
    idem_arena arenas[2];
    alignas(max_align_t) unsigned char seeds[2][448];
} own_memory;

static own_memory *create_memory(void)
{
    own_memory *const memory = malloc(sizeof *memory);
    if (!memory)
        return NULL;
    memory->base = (idem_reply_memory){ 0 };
    for (size_t i = 0; i < 2; i++)
        memory->arenas[i] = idem_arena_seeded(memory->seeds[i], sizeof memory->seeds[i]);
    return memory;
}

bool idem_reply_take(idem_reply *reply)
{
    own_memory *const memory = reply->memory ? (own_memory *)reply->memory : create_memory();
    if (!memory)
        return false;
    idem_arena *const arena = &memory->arenas[memory->base.current == &memory->arenas[0]];
    idem_arena_reset(arena);
    memory->base.current = arena;
    memory->base.in_use = true;
    reply->memory = &memory->base;
    return true;
}

void idem_reply_free(idem_reply *reply)
{
    if (!reply || !reply->memory || reply->memory->in_use)
        return;
    own_memory *const memory = (own_memory *)reply->memory;
    idem_arena_free(&memory->arenas[0]);
    idem_arena_free(&memory->arenas[1]);
    free(memory);
    reply->memory = NULL;
}

idem_status idem_reply_refuse(idem_reply *reply, idem_status status, const char *format, ...)
{
    if (!reply)
        return status;
    reply->status = status;
    reply->replayed = reply->recorded = false;
    reply->retry_after_ms = 0;
    reply->id = (idem_digest){ 0 };
    va_list arguments;
    va_start(arguments, format);
    idem_error_vset(&reply->error, (int)status, format, arguments);
    va_end(arguments);
    return status;
}
