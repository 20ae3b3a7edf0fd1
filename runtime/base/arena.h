/* A bump allocator. A zeroed arena is empty, and a reset one reuses its memory. */
#pragma once

#include <idem/idem.h>

#include <stdalign.h>
#include <string.h>

struct idem_arena {
    unsigned char *next;
    size_t room;
    struct idem_arena_block *blocks; /* newest first */
    struct idem_arena_block *spares; /* from before the last reset, oldest first */
    unsigned char *seed;             /* its owner's storage, used before any block */
    size_t seed_size;
};

/* An arena that starts in `seed`, whose address and size are multiples of max_align_t's. */
static inline idem_arena idem_arena_seeded(unsigned char *seed, size_t size)
{
    return (idem_arena){ .next = seed, .room = size, .seed = seed, .seed_size = size };
}

/* Start a new block of at least `size` bytes. */
bool idem_arena_grow(idem_arena *arena, size_t size);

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
char *idem_arena_copy(idem_arena *arena, const void *data, size_t size);

/* Zeroed memory for one struct of `size` bytes, which may be over-aligned; or NULL. */
static inline void *idem_arena_struct(idem_arena *arena, size_t size)
{
    /* An alignment divides its type's size, so the lowest set bit is enough. */
    const size_t bounded = size | 4096U;
    const size_t alignment = bounded & -bounded;
    const size_t slack = alignment > alignof(max_align_t) ? alignment - 1 : 0;
    unsigned char *const memory = idem_arena_take(arena, size + slack);
    return memory ? memset(memory + (-(uintptr_t)memory & slack), 0, size) : NULL;
}

/* Forget every allocation. Up to 4 MiB of the blocks that held them are kept for the next use. */
void idem_arena_reset(idem_arena *arena);

void idem_arena_free(idem_arena *arena);
