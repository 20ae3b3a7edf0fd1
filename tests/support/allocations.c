#include "support/allocations.h"

#include <malloc.h>
#include <stdbool.h>

allocation_state allocations;

static bool fails(void)
{
    return ++allocations.count == allocations.fail_at;
}

static void *counted(void *memory)
{
    allocations.live_bytes += (long)malloc_usable_size(memory);
    const long live_bytes = atomic_load(&allocations.live_bytes);
    if (live_bytes > allocations.peak_bytes)
        allocations.peak_bytes = live_bytes;
    return memory;
}

#define WRAP(type, name, parameters, arguments) \
    type __real_##name parameters; \
    type __wrap_##name parameters \
    { \
        return fails() ? NULL : counted(__real_##name arguments); \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t size), (text, size))

void *__real_realloc(void *memory, size_t size);
void *__wrap_realloc(void *memory, size_t size)
{
    if (fails())
        return NULL;
    allocations.live_bytes -= (long)malloc_usable_size(memory);
    return counted(__real_realloc(memory, size));
}

void __real_free(void *memory);
void __wrap_free(void *memory)
{
    allocations.live_bytes -= (long)malloc_usable_size(memory);
    __real_free(memory);
}
