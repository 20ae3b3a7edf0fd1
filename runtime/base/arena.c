#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 960, KEPT_BYTES_MAX = 4 << 20 };

typedef struct idem_arena_block {
    struct idem_arena_block *next;
    size_t size;
    alignas(max_align_t) unsigned char bytes[];
} arena_block;

/* Large blocks are worth a search, since each page of a new one costs a fault. */
static arena_block *take_spare(idem_arena *arena, size_t size)
{
    arena_block **at = &arena->spares;
    while (*at && (*at)->size < size)
        at = &(*at)->next;
    arena_block *const spare = *at;
    if (spare)
        *at = spare->next;
    return spare;
}

bool idem_arena_grow(idem_arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX / 4)
        return false;
    const size_t unit = alignof(max_align_t);
    const size_t needed = (size & ~(unit - 1)) + unit;
    arena_block *block = take_spare(arena, needed);
    if (!block) {
        const size_t doubled = arena->blocks ? 2 * arena->blocks->size : FIRST_BLOCK_BYTES;
        const size_t block_size = needed > doubled ? needed : doubled;
        if (!(block = malloc(sizeof *block + block_size)))
            return false;
        block->size = block_size;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->room = block->size;
    return true;
}

void *idem_arena_alloc(idem_arena *arena, size_t size)
{
    void *const memory = idem_arena_take(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

char *idem_arena_copy(idem_arena *arena, const void *data, size_t size)
{
    char *const copy = idem_arena_take(arena, size);
    if (!copy)
        return NULL;
    if (size > 0)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

static void free_blocks(arena_block *block)
{
    while (block) {
        arena_block *const next = block->next;
        free(block);
        block = next;
    }
}

void idem_arena_reset(idem_arena *arena)
{
    arena->next = arena->seed;
    arena->room = arena->seed_size;
    if (!arena->blocks)
        return;
    free_blocks(arena->spares);
    arena->spares = NULL;
    for (size_t room = KEPT_BYTES_MAX; arena->blocks;) {
        arena_block *const block = arena->blocks;
        arena->blocks = block->next;
        if (block->size > room) {
            free(block);
        } else {
            room -= block->size;
            block->next = arena->spares;
            arena->spares = block;
        }
    }
}

void idem_arena_free(idem_arena *arena)
{
    free_blocks(arena->blocks);
    free_blocks(arena->spares);
    *arena = idem_arena_seeded(arena->seed, arena->seed_size);
}
