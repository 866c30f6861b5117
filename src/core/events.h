/* Delivers events to subscribers. The lock must not be held, since a callback may read counters. */
#ifndef PCNTR_EVENTS_H
#define PCNTR_EVENTS_H

#include <shmemx/pcntr_events.h>

#include "base/cell.h"

extern unsigned pcntr_wanted_events;

PCNTR_INLINE bool pcntr_is_wanted(unsigned kinds)
{
    return PCNTR_UNLIKELY(__atomic_load_n(&pcntr_wanted_events, __ATOMIC_RELAXED) & kinds);
}

void pcntr_deliver(const pcntr_event_t *event);

/* From inside a wrapped call. Fills in the time and the call. */
void pcntr_publish(pcntr_event_t event);

enum pcntr_epoch {
    PCNTR_FENCE_EPOCH,
    PCNTR_ACCESS_EPOCH,
    PCNTR_EXPOSURE_EPOCH,
    PCNTR_LOCK_EPOCH,
    PCNTR_LOCK_ALL_EPOCH
};

void pcntr_publish_wanted_epoch(unsigned kind, uintptr_t window, enum pcntr_epoch epoch, int rank);

/* `rank` is a lock's target in the window's group, or negative. A fence publishes an end and then a begin; the end is
 * dropped if no begin came before it. */
PCNTR_INLINE void pcntr_publish_epoch(unsigned kind, uintptr_t window, enum pcntr_epoch epoch, int rank)
{
    if (pcntr_is_wanted(PCNTR_EVENT_EPOCH_BEGIN | PCNTR_EVENT_EPOCH_END))
        pcntr_publish_wanted_epoch(kind, window, epoch, rank);
}

#endif
