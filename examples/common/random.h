/* Repeatable pseudo-random numbers, so that every run moves the same data. */
#ifndef RANDOM_H
#define RANDOM_H

#include <stdint.h>

/* The output function of SplitMix64: one to one, and a good hash of consecutive numbers. */
static inline uint64_t scramble(uint64_t x)
{
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline void shuffle(int *items, int count, uint64_t seed)
{
    for (int i = count - 1; i > 0; i--) {
        seed = scramble(seed);
        int other = (int)(seed % (uint64_t)(i + 1));
        int item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}

#endif
