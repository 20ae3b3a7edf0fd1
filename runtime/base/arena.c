#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 960, KEPT_BLOCK_BYTES_MAX = 4 << 20 };

typedef struct idem_arena_block {
    struct idem_arena_block *older;
    size_t size;
    alignas(max_align_t) unsigned char bytes[];
} arena_block;

bool idem_arena_grow(idem_arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX / 4)
        return false;
    const size_t unit = alignof(max_align_t);
    const size_t needed = (size & ~(unit - 1)) + unit;
    const size_t doubled = arena->blocks ? 2 * arena->blocks->size : FIRST_BLOCK_BYTES;
    const size_t block_size = needed > doubled ? needed : doubled;

    arena_block *const block = malloc(sizeof *block + block_size);
    if (!block)
        return false;
    block->older = arena->blocks;
    block->size = block_size;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->room = block_size;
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
        arena_block *const older = block->older;
        free(block);
        block = older;
    }
}

void idem_arena_reset(idem_arena *arena)
{
    arena_block *const largest = arena->blocks;
    if (!largest || largest->size > KEPT_BLOCK_BYTES_MAX) {
        idem_arena_free(arena);
        return;
    }
    free_blocks(largest->older);
    largest->older = NULL;
    arena->next = largest->bytes;
    arena->room = largest->size;
}

void idem_arena_free(idem_arena *arena)
{
    free_blocks(arena->blocks);
    *arena = idem_arena_seeded(arena->seed, arena->seed_size);
}
