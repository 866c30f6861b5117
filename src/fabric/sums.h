/* Counts that any thread may add to. One thread, the owner, adds with plain stores; the others, its
 * guests, add atomically to a second set of cells. */
#ifndef PCNTR_FABRIC_SUMS_H
#define PCNTR_FABRIC_SUMS_H

#include "fabric/tap.h"

/* Each of the first four is the cell for writes. Add PCNTR_READ to it for the cell for reads. */
enum pcntr_sums_cell {
    PCNTR_SUM_ISSUED = 0,
    PCNTR_SUM_BYTES = 2,
    PCNTR_SUM_DONE = 4,
    PCNTR_SUM_FAILED = 6,
    /* For a library whose completions do not say whether an atomic fetched. */
    PCNTR_SUM_FETCHES = 8,
    PCNTR_SUM_ATOMICS_DONE,
    PCNTR_SUM_ATOMICS_FAILED,
    PCNTR_SUM_DELIVERED, /* writes */
    PCNTR_SUM_UNSIZED,   /* sends whose bytes are not known */
    PCNTR_SUM_CELLS
};

/* Operations that were complete when their call returned, so that one count says both issued and done. One thread at a
 * time adds to a part, with plain stores. */
struct pcntr_sums_part {
    struct pcntr_traffic at_once[PCNTR_DIRECTIONS];
    struct pcntr_sums_part *next;
    struct pcntr_sums_part **link; /* NULL while it belongs to no sums */
};

struct pcntr_sums {
    _Alignas(PCNTR_CACHE_LINE) uintptr_t owner;
    struct pcntr_sums_part *parts;
    _Alignas(PCNTR_CACHE_LINE) uint64_t owners[PCNTR_SUM_CELLS];
    _Alignas(PCNTR_CACHE_LINE) uint64_t others[PCNTR_SUM_CELLS];
};

/* What `owner` holds in the sums that this thread owns. */
extern PCNTR_THREAD_LOCAL uintptr_t pcntr_sums_self;

/* Adds atomically. The thread then takes the sums over, unless a living thread owns them. */
void pcntr_sums_add_as_guest(struct pcntr_sums *sums, unsigned cell, uint64_t amount);

/* Identifies the calling thread among those now alive. */
PCNTR_INLINE uintptr_t pcntr_sums_thread(void)
{
    return (uintptr_t)&pcntr_fabric_depth;
}

PCNTR_INLINE bool pcntr_sums_is_mine(const struct pcntr_sums *sums)
{
    return !pcntr_differs(&sums->owner, pcntr_sums_self);
}

PCNTR_INLINE void pcntr_sums_add(struct pcntr_sums *sums, unsigned cell, uint64_t amount)
{
    if (PCNTR_LIKELY(pcntr_sums_is_mine(sums)))
        pcntr_add(&sums->owners[cell], amount);
    else
        pcntr_sums_add_as_guest(sums, cell, amount);
}

PCNTR_INLINE void pcntr_sums_part_add(struct pcntr_sums_part *part, enum pcntr_direction direction, uint64_t bytes)
{
    pcntr_add(&part->at_once[direction].bytes, bytes);
    pcntr_add(&part->at_once[direction].operations, 1);
}

/* Leaves out the parts. */
static inline uint64_t pcntr_sums_get(const struct pcntr_sums *sums, unsigned cell)
{
    return PCNTR_LOAD(sums->owners[cell]) + PCNTR_LOAD(sums->others[cell]);
}

/* With the parts. Lock held, as for the next three. */
uint64_t pcntr_sums_total(const struct pcntr_sums *sums, unsigned cell);

void pcntr_sums_attach(struct pcntr_sums *sums, struct pcntr_sums_part *part);

/* The sums take over what it has counted, and it starts from zero. Does nothing to a part that is not attached. */
void pcntr_sums_detach(struct pcntr_sums *sums, struct pcntr_sums_part *part);

void pcntr_sums_clear(struct pcntr_sums *sums);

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
