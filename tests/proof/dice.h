/* Seeded random numbers: SplitMix64, so that neighbouring seeds give unrelated streams. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct dice {
    uint64_t state;
} dice;

static inline uint64_t dice_next(dice *from)
{
    uint64_t bits = from->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint32_t dice_below(dice *from, uint32_t limit)
{
    return (uint32_t)((dice_next(from) >> 32) * limit >> 32);
}

static inline uint32_t dice_between(dice *from, uint32_t low, uint32_t high)
{
    return low + dice_below(from, high - low + 1);
}

static inline bool dice_chance(dice *from, uint32_t per_mille)
{
    return dice_below(from, 1000) < per_mille;
}
