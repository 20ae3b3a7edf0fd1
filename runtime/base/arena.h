/* A bump allocator. A zeroed arena is empty, and a reset one reuses its memory. */
#pragma once

#include <idem/idem.h>

#include <stdalign.h>

struct idem_arena {
    unsigned char *next;
    size_t room;
    struct idem_arena_block *blocks; /* newest first */
};

/* Start a new block of at least `size` bytes. */
IDEM_API bool idem_arena_grow(idem_arena *arena, size_t size);

/* As idem_arena_alloc(), but not zeroed. */
static inline void *idem_arena_take(idem_arena *arena, size_t size)
{
    /* Rounding down keeps a huge size from wrapping; the extra unit leaves space for a NUL. */
    const size_t unit = alignof(max_align_t);
    const size_t whole = size & ~(unit - 1);
    if (whole >= arena->room && !idem_arena_grow(arena, size))
        return NULL;
    unsigned char *const memory = arena->next;
    arena->next += whole + unit;
    arena->room -= whole + unit;
    return memory;
}

/* A copy of `size` bytes with a NUL after them, or NULL. */
IDEM_API char *idem_arena_copy(idem_arena *arena, const void *data, size_t size);

/* Forget every allocation. One block of a moderate size is kept for the next use. */
IDEM_API void idem_arena_reset(idem_arena *arena);

IDEM_API void idem_arena_free(idem_arena *arena);
