/* Counts that any thread may add to. The first to come does so with plain stores, and the others atomically. */
#ifndef PCNTR_FABRIC_SUMS_H
#define PCNTR_FABRIC_SUMS_H

#include "fabric/tap.h"

/* The first four are followed by their twins for reads, so a direction can be added to them. */
enum pcntr_sums_cell {
    PCNTR_SUM_ISSUED = 0,
    PCNTR_SUM_BYTES = 2,
    PCNTR_SUM_DONE = 4,
    PCNTR_SUM_FAILED = 6,
    /* Where a queue's entries do not tell an atomic that fetches from one that does not. */
    PCNTR_SUM_FETCHES = 8,
    PCNTR_SUM_ATOMICS_DONE,
    PCNTR_SUM_ATOMICS_FAILED,
    PCNTR_SUM_CELLS
};

struct pcntr_sums {
    _Alignas(PCNTR_CACHE_LINE) uintptr_t owner;
    _Alignas(PCNTR_CACHE_LINE) uint64_t owners[PCNTR_SUM_CELLS];
    _Alignas(PCNTR_CACHE_LINE) uint64_t others[PCNTR_SUM_CELLS];
};

/* Differs between threads that live at once. */
PCNTR_INLINE uintptr_t pcntr_sums_thread(void)
{
    return (uintptr_t)&pcntr_fabric_depth;
}

PCNTR_INLINE bool pcntr_sums_is_mine(const struct pcntr_sums *sums)
{
    return !pcntr_differs(&sums->owner, pcntr_sums_thread());
}

PCNTR_INLINE void pcntr_sums_add(struct pcntr_sums *sums, unsigned cell, uint64_t amount)
{
    if (PCNTR_LIKELY(pcntr_sums_is_mine(sums))) {
        pcntr_add(&sums->owners[cell], amount);
        return;
    }
    __atomic_fetch_add(&sums->others[cell], amount, __ATOMIC_RELEASE);
    uintptr_t nobody = 0;
    if (!PCNTR_LOAD(sums->owner))
        __atomic_compare_exchange_n(&sums->owner, &nobody, pcntr_sums_thread(), false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
}

static inline uint64_t pcntr_sums_get(const struct pcntr_sums *sums, unsigned cell)
{
    return PCNTR_LOAD(sums->owners[cell]) + PCNTR_LOAD(sums->others[cell]);
}

/* Moves a wrapping count forward to `value`, never back. Returns whether it moved. */
static inline bool pcntr_raise(uint64_t *cell, uint64_t value)
{
    uint64_t held = PCNTR_LOAD(*cell);
    while (pcntr_ahead(value, held))
        if (__atomic_compare_exchange_n(cell, &held, value, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return true;
    return false;
}

#endif
