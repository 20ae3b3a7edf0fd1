#include "base/memory.h"

#include "base/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free
#include <obstack.h>

enum { CHUNK_BYTES = 1 << 20, FIRST_LIST_SLOTS = 4 };

static struct obstack *heap(void)
{
    static struct obstack stack;
    if (!stack.chunk)
        obstack_begin(&stack, CHUNK_BYTES);
    return &stack;
}

void *allocate(size_t size)
{
    if (size > INT32_MAX)
        fail("the input is too large");
    return memset(obstack_alloc(heap(), (int)size), 0, size);
}

char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1), text, length);
}

char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    obstack_vprintf(heap(), pattern, arguments);
    va_end(arguments);
    obstack_1grow(heap(), '\0');
    return obstack_finish(heap());
}

void *list_with_room(void *items, size_t count)
{
    if (!items)
        return allocate(FIRST_LIST_SLOTS * sizeof(void *));
    const size_t used = count + 1;
    const bool full = used >= FIRST_LIST_SLOTS && (used & (used - 1)) == 0;
    return full ? memcpy(allocate(2 * used * sizeof(void *)), items, used * sizeof(void *)) : items;
}
