/* The runtime's hash table, in memory that lasts. A zeroed one is empty. */
#pragma once

#include "base/hashtable.h"

typedef idem_hashtable table;

/* The value under the text `key`, or NULL. */
void *table_find(const table *in, const char *key);

/* Add `value` under `key`, which is borrowed, unless one is there. Returns that one, or NULL. */
void *table_add(table *to, const char *key, void *value);

/* For a table whose items hold keys of another kind, which idem_hashtable_find() searches. */
void table_add_item(table *to, uint64_t hash, void *item);
