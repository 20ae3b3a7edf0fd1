/* The file that the test and its workers share. */
#pragma once

#include "support/process.h"

#include <idem/idem.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* The earlier build is alone with the first keys, and the later one with the last. */
enum { KEYS = 120, KEYS_ALONE = 10, BUILDS = 2 };

typedef struct answer {
    idem_status status;
    int build; /* that ran the handler */
} answer;

typedef struct ledger {
    pthread_barrier_t turn;
    atomic_int runs[KEYS];
    answer first[BUILDS][KEYS], retried[BUILDS][KEYS];
} ledger;

static inline ledger *open_ledger(const char *path)
{
    const int file = open(path, O_RDWR | O_CREAT, 0600);
    REQUIRE(file >= 0 && ftruncate(file, sizeof(ledger)) == 0);
    ledger *const mapped = mmap(NULL, sizeof(ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(mapped != MAP_FAILED && close(file) == 0);
    return mapped;
}
