/* Threads that dispatch on `bus`, and line up for its SQLite writer. */
#pragma once

#include "fixture.h"

#include "store/sql/sqlite/connection.h"

#include <setjmp.h>

typedef struct caller {
    char key[16];
    const char *sql; /* NULL: a plain command */
    script_ending *then;
    idem_reply reply;
    pthread_t thread;
    atomic_bool returned;
} caller;

extern _Thread_local jmp_buf way_out; /* of a caller's transactional dispatch */

void start(caller *self, const char *key, const char *sql, script_ending *then);

/* Its status. The rest of its reply is left in `reply`. */
idem_status finish(caller *self);

extern idem_sqlite_store *store;
script_ending find_store;

/* Or until `early` has given up. */
void await_held_keys(size_t count, const caller *early);

extern atomic_bool released;
script_ending hold; /* until that is set */

database_session *take_write_lock(void);

/* The rows of `effects` that have this value. */
long long count(int value);
