#include "base/memory.h"

#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_LIST_SLOTS = 4 };

idem_arena heap;

void out_of_memory(void)
{
    fputs("idem-gen: error: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *allocate(size_t size)
{
    void *const memory = idem_arena_alloc(&heap, size);
    if (!memory)
        out_of_memory();
    return memory;
}

char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1), text, length);
}

char *format(const char *pattern, ...)
{
    va_list arguments, again;
    va_start(arguments, pattern);
    va_copy(again, arguments);
    char short_text[256];
    const size_t size = (size_t)vsnprintf(short_text, sizeof short_text, pattern, arguments) + 1;
    char *const text = allocate(size);
    if (size <= sizeof short_text)
        memcpy(text, short_text, size);
    else
        vsnprintf(text, size, pattern, again);
    va_end(again);
    va_end(arguments);
    return text;
}

void *list_with_room(void *items, size_t count)
{
    if (!items)
        return allocate(FIRST_LIST_SLOTS * sizeof(void *));
    const size_t used = count + 1;
    const bool full = used >= FIRST_LIST_SLOTS && (used & (used - 1)) == 0;
    return full ? memcpy(allocate(2 * used * sizeof(void *)), items, used * sizeof(void *)) : items;
}
