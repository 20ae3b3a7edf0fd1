#include "bus/token.h"

#include <stddef.h>
#include <time.h>
#include <unistd.h>

/* As many as one getentropy() call gives. */
enum { TOKENS_PER_CALL = 256 / sizeof(uint64_t) };

static _Thread_local struct {
    uint64_t tokens[TOKENS_PER_CALL];
    size_t left;
} supply;

uint64_t idem_token_new(void)
{
    if (supply.left == 0) {
        if (getentropy(supply.tokens, sizeof supply.tokens) != 0)
            return 0;
        supply.left = TOKENS_PER_CALL;
    }
    /* Two copies of a machine's snapshot hold the same supply, but never share a nanosecond. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return supply.tokens[--supply.left] ^ (uint64_t)now.tv_nsec;
}

void idem_token_forked(void)
{
    supply.left = 0;
}
