#include "base/buffer.h"

#include "base/arena.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 240 };

static unsigned char *reallocate(const idem_buffer *buffer, size_t capacity)
{
    if (!buffer->arena)
        return realloc(buffer->data, capacity);
    unsigned char *const data = idem_arena_take(buffer->arena, capacity);
    if (data && buffer->size > 0)
        memcpy(data, buffer->data, buffer->size);
    return data;
}

bool idem_buffer_grow(idem_buffer *buffer, size_t extra)
{
    const size_t needed = buffer->size + extra + FIRST_CAPACITY;
    const size_t capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
    unsigned char *const data = extra <= PTRDIFF_MAX / 4 ? reallocate(buffer, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void idem_buffer_free(idem_buffer *buffer)
{
    if (!buffer->arena)
        free(buffer->data);
    *buffer = (idem_buffer){ .arena = buffer->arena };
}
