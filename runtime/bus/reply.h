/* The memory behind a reply. */
#pragma once

#include "base/arena.h"

/* Dispatches take the two arenas in turn, so that one's result can feed the next command. */
typedef struct idem_reply_memory {
    idem_arena arenas[2];
    idem_arena *current;
    bool in_use; /* by a dispatch, whose nested ones share its arena */
    alignas(max_align_t) unsigned char seeds[2][448];
} idem_reply_memory;

bool idem_reply_create_memory(idem_reply *reply);

/* Give the next dispatch an empty arena, until `in_use` is cleared. */
static inline void idem_reply_turn(idem_reply_memory *memory)
{
    idem_arena *const arena = &memory->arenas[memory->current == &memory->arenas[0]];
    arena->next = arena->seed;
    arena->room = arena->seed_size;
    if (arena->blocks)
        idem_arena_reset(arena);
    memory->current = arena;
    memory->in_use = true;
}

/* Fill a reply for a call that did not get as far as a dispatch. */
idem_status idem_reply_refuse(idem_reply *reply, idem_status status, const char *format, ...)
    IDEM_PRINTF(3, 4);
