/* A hash table. A zeroed one is empty. Keys are borrowed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct table {
    struct table_entry *entries;
    size_t capacity;
    size_t count;
} table;

typedef bool table_same(const void *key, const void *other);

/* The value under `key`, or NULL. */
void *table_find(const table *in, size_t hash, const void *key, table_same *same);

/* `key` must not be there yet. */
void table_add(table *to, size_t hash, const void *key, void *value);

void *table_find_text(const table *in, const char *key);
void table_add_text(table *to, const char *key, void *value);
