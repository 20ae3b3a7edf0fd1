/* Bytes that grow at the end. A failed allocation sticks, so a writer checks once. */
#pragma once

#include <idem/idem.h>

#include <string.h>

typedef struct idem_buffer {
    unsigned char *data;
    size_t size;
    size_t capacity;
    idem_arena *arena; /* where it grows; NULL: on the heap, until idem_buffer_free() */
    bool failed;
} idem_buffer;

bool idem_buffer_grow(idem_buffer *buffer, size_t extra);
void idem_buffer_free(idem_buffer *buffer);

/* Make room for `extra` bytes past `size`. */
static inline bool idem_buffer_reserve(idem_buffer *buffer, size_t extra)
{
    return extra < buffer->capacity - buffer->size || idem_buffer_grow(buffer, extra);
}

static inline void idem_buffer_append(idem_buffer *buffer, const void *data, size_t size)
{
    if (size > 0 && idem_buffer_reserve(buffer, size)) {
        memcpy(buffer->data + buffer->size, data, size);
        buffer->size += size;
    }
}

static inline idem_bytes idem_buffer_bytes(const idem_buffer *buffer)
{
    return (idem_bytes){ buffer->data, buffer->size };
}
