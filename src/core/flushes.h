/* The shortcuts of flushes and quiets. They serve a shard that is its context's only working one, in two states:
 *
 *   sole   threads cannot call the context at once, so completing needs no loop over shards and no atomic instruction;
 *   idle   it has had nothing pending for many flushes, so a flush does nothing. Its next transfer takes the slow path,
 *          which ends that. */
#ifndef PCNTR_FLUSHES_H
#define PCNTR_FLUSHES_H

#include "core/completion.h"
#include "core/shortcut.h"

/* After a flush on the general path, whose site remembers the shard. */
void pcntr_offer_flush_shortcut(struct pcntr_site *site, bool was_empty);

/* Makes the shard idle if it has issued nothing since the last check. */
void pcntr_shard_check_idleness(struct pcntr_shard *shard);

PCNTR_INLINE void pcntr_note_empty_flush(struct pcntr_shard *shard)
{
    if (PCNTR_UNLIKELY(--shard->flushes_until_check < 0))
        pcntr_shard_check_idleness(shard);
}

PCNTR_INLINE bool pcntr_flushes_sole(const struct pcntr_site *site, uintptr_t handle)
{
    return !pcntr_differs(&site->shard->sole_handle, handle);
}

PCNTR_INLINE bool pcntr_flushes_idle(const struct pcntr_site *site, uintptr_t handle, enum pcntr_reach reach)
{
    return !pcntr_differs(&site->shard->idle_handle[reach], handle);
}

/* For a site that flushes several contexts. Returns whether it now has this one's shard, and had another before. */
PCNTR_INLINE bool pcntr_flush_switches(struct pcntr_site *site, uintptr_t handle)
{
    struct pcntr_shard *shard = pcntr_map_get(&site->thread->shards, handle);
    if (!shard || shard == site->shard)
        return false;
    PCNTR_STORE(site->shard, shard);
    return true;
}

/* For a rank that the shard's table does not have open in its first cell. It can be negative. */
void pcntr_flush_other_rank(struct pcntr_shard *shard, int rank, enum pcntr_reach reach);

PCNTR_INLINE void pcntr_flush_sole_rank(struct pcntr_shard *shard, int rank, enum pcntr_reach reach)
{
    struct pcntr_peer *peer = shard->cells[(uint32_t)rank & shard->mask];
    if (PCNTR_UNLIKELY(peer->key != (uint32_t)rank)) {
        pcntr_flush_other_rank(shard, rank, reach);
        return;
    }
    if (!pcntr_complete_own_peer(shard, peer, reach))
        pcntr_note_empty_flush(shard);
}

void pcntr_flush_sole_window(struct pcntr_shard *shard, enum pcntr_reach reach);

PCNTR_INLINE bool pcntr_complete_deferred(struct pcntr_shard *shard, enum pcntr_direction direction)
{
    uint64_t deferred = shard->deferred[direction];
    if (deferred == shard->completed[direction])
        return false;
    pcntr_note_sole_peak(shard, direction, deferred);
    PCNTR_STORE(shard->completed[direction], deferred);
    return true;
}

PCNTR_INLINE void pcntr_quiet_sole(struct pcntr_shard *shard)
{
    uint64_t writes = shard->returned[PCNTR_WRITE] + shard->deferred[PCNTR_WRITE];
    bool found = pcntr_complete_deferred(shard, PCNTR_WRITE);
    PCNTR_STORE(shard->delivered, writes);
    if (!pcntr_complete_deferred(shard, PCNTR_READ) && !found)
        pcntr_note_empty_flush(shard);
}

#endif
