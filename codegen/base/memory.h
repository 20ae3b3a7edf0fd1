/* Memory, text and lists that last until the program exits. Running out of memory is fatal. */
#pragma once

#include <idem/idem.h>

#include <stdlib.h>
#include <string.h>

extern idem_arena heap;

_Noreturn void out_of_memory(void);

/* Zeroed. */
void *allocate(size_t size) __attribute__((returns_nonnull));

/* A value with the given initialisers. */
#define NEW(type, ...) \
    ((type *)memcpy(allocate(sizeof(type)), &(type){ __VA_ARGS__ }, sizeof(type)))

char *copy_text(const char *text, size_t length) __attribute__((returns_nonnull));
char *format(const char *pattern, ...) IDEM_PRINTF(1, 2) __attribute__((returns_nonnull));

/* A list of pointers, which ends with NULL unless it is empty. A zeroed one is empty. */
#define LIST(type) \
    struct { \
        type **items; \
        size_t count; \
    }

void *list_with_room(void *items, size_t count) __attribute__((returns_nonnull));

#define LIST_APPEND(list, item) \
    do { \
        (list).items = list_with_room((list).items, (list).count); \
        (list).items[(list).count] = (item); \
        (list).count++; \
    } while (0)

/* The list must not grow meanwhile. */
#define LIST_FOREACH(type, item, list) \
    for (type *const *item##_at = (type *const *)(list).items, *item; \
         item##_at && (item = *item##_at); item##_at++)

#define LIST_SORT(list, compare) \
    ((list).count > 1 ? qsort((list).items, (list).count, sizeof(void *), compare) : (void)0)

typedef LIST(const char) text_list;
