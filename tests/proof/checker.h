/* Judges a history by docs/reference/guarantees.md. It shares no logic with the bus. */
#pragma once

#include "history.h"

typedef struct violation {
    int promise; /* 0: there is none */
    const char *what;
    uint32_t event;
    uint32_t key;
} violation;

/* What the histories held, to show that they put the promises to the test. */
typedef struct tally {
    uint64_t keys;
    uint64_t stranded; /* keys that ended abandoned, though no handler of theirs said so */
    uint64_t calls[MEDIA];
    uint64_t nested;
    uint64_t joined;   /* transactional, in a transactional parent */
    uint64_t detached; /* transactional, in a plain parent, in a transactional one */
    uint64_t consumed;
    uint64_t runs;
    uint64_t reruns;
    uint64_t commits;
    uint64_t replays;
    uint64_t unrecorded; /* outcomes that a caller got before the store had acknowledged them */
    uint64_t statuses[IDEM_DEFERRED];
} tally;

/* Returns the first violation that it finds, and adds to `seen`. Nobody may be writing. */
violation check_history(const history *log, tally *seen);

void violation_print(const violation *found, const history *log, FILE *out);
void tally_print(const tally *seen, FILE *out);
