/* A transport that notes what it is given, in memory that forked children share. */
#pragma once

#include "events/transport.h"

#include <stdatomic.h>

enum { SPY_NOTES_MAX = 1 << 16 };

typedef struct spied_note {
    atomic_bool written;
    char id[IDEM_UUID_SIZE];
    char key[8];
    int number;
} spied_note;

typedef struct spy_transport {
    idem_transport base;
    atomic_int refused; /* the number of the notes that it refuses; 0: none */
    atomic_int lost;    /* that it takes, and reports as unknown */
    atomic_int ignored; /* that it never answers */
    atomic_int hanging; /* of the next that keeps its sender, until this is 0 */
    atomic_int hung, tries;
    atomic_int latest; /* the number that it took last */
    atomic_size_t count;
    spied_note notes[SPY_NOTES_MAX];
} spy_transport;

spy_transport *spy_open(void);

/* The notes that it has taken, as "a1 b2": all, or each id's first. It lasts as the process does.
 */
const char *spy_text(const spy_transport *spy, const char *key, bool with_duplicates);

/* Each key's notes must have first come in the order 1, 2, 3, each with one id. Returns their
 * count. */
size_t spy_check_order(const spy_transport *spy);

/* Report on what it has ignored. */
void spy_close(void);
