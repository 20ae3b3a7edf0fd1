#include "bus/token.h"

#include <time.h>
#include <unistd.h>

/* A token need only differ from every other, so each thread draws one seed and mixes it on. */
static _Thread_local uint64_t state;

uint64_t idem_token_new(void)
{
    uint64_t *const own = &state;
    if (*own == 0 && getentropy(own, sizeof *own) != 0)
        return 0;

    /* Two copies of a machine's snapshot have the same state, but soon a different nanosecond. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *own += UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)now.tv_nsec;

    /* SplitMix64's finaliser, which maps different states to different tokens. */
    uint64_t token = *own;
    token = (token ^ (token >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    token = (token ^ (token >> 27)) * UINT64_C(0x94d049bb133111eb);
    return token ^ (token >> 31);
}

void idem_token_forked(void)
{
    state = 0;
}
