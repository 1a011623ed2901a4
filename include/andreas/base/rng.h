/* Seeded pseudo-random numbers (SplitMix64), the same on every machine. Not for secrets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rng {
    uint64_t state; /* start from any seed */
};

static inline uint64_t rng_next(struct rng *rng)
{
    uint64_t z = rng->state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* In [0, 1). */
static inline double rng_unit(struct rng *rng)
{
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

static inline double rng_between(struct rng *rng, double low, double high)
{
    return low + (high - low) * rng_unit(rng);
}

/* In [0, count). */
static inline size_t rng_below(struct rng *rng, size_t count)
{
    return (size_t)(rng_unit(rng) * (double)count);
}
