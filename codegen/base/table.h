/* Values by key, on the runtime's hash table. A zeroed one is empty. Keys are borrowed. */
#pragma once

#include "base/hashtable.h"

typedef idem_hashtable table;

/* The value under `key`, or NULL. */
void *table_find(const table *in, size_t hash, const void *key, idem_hashtable_match *same);

/* `key` must not be there yet. */
void table_add(table *to, size_t hash, const void *key, void *value);

void *table_find_text(const table *in, const char *key);
void table_add_text(table *to, const char *key, void *value);
