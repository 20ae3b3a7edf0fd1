/* A store of our own: a hash table under one lock. */
#pragma once
#include <idem/store.h>

/* NULL if memory has run out. */
idem_store *table_store_open(void);
