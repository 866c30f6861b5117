/* Counts that any thread may add to. The first to come does so with plain stores, and the others atomically. */
#ifndef PCNTR_FABRIC_TALLY_H
#define PCNTR_FABRIC_TALLY_H

#include "fabric/tap.h"

/* The first four are followed by their twins for reads, so a direction can be added to them. */
enum pcntr_tally_cell {
    PCNTR_TALLY_ISSUED = 0,
    PCNTR_TALLY_BYTES = 2,
    PCNTR_TALLY_DONE = 4,
    PCNTR_TALLY_FAILED = 6,
    /* Where a queue's entries do not tell an atomic that fetches from one that does not. */
    PCNTR_TALLY_FETCHES = 8,
    PCNTR_TALLY_ATOMICS_DONE,
    PCNTR_TALLY_ATOMICS_FAILED,
    PCNTR_TALLY_CELLS
};

struct pcntr_tally {
    _Alignas(PCNTR_CACHE_LINE) uintptr_t owner;
    _Alignas(PCNTR_CACHE_LINE) uint64_t owners[PCNTR_TALLY_CELLS];
    _Alignas(PCNTR_CACHE_LINE) uint64_t others[PCNTR_TALLY_CELLS];
};

/* Differs between threads that live at once. */
PCNTR_INLINE uintptr_t pcntr_tally_thread(void)
{
    return (uintptr_t)&pcntr_fabric_depth;
}

PCNTR_INLINE bool pcntr_tally_is_mine(const struct pcntr_tally *tally)
{
    return !pcntr_differs(&tally->owner, pcntr_tally_thread());
}

PCNTR_INLINE void pcntr_tally_add(struct pcntr_tally *tally, unsigned cell, uint64_t amount)
{
    if (PCNTR_LIKELY(pcntr_tally_is_mine(tally))) {
        pcntr_add(&tally->owners[cell], amount);
        return;
    }
    __atomic_fetch_add(&tally->others[cell], amount, __ATOMIC_RELEASE);
    uintptr_t nobody = 0;
    if (!PCNTR_LOAD(tally->owner))
        __atomic_compare_exchange_n(&tally->owner, &nobody, pcntr_tally_thread(), false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
}

static inline uint64_t pcntr_tally_sum(const struct pcntr_tally *tally, unsigned cell)
{
    return PCNTR_LOAD(tally->owners[cell]) + PCNTR_LOAD(tally->others[cell]);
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
