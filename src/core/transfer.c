#include "core/transfer.h"

#include "core/batches.h"
#include "core/examine.h"
#include "core/trips.h"

struct pcntr_route pcntr_count_transfer(struct pcntr_thread *thread, uintptr_t handle, int rank,
                                        enum pcntr_direction direction, uint64_t bytes)
{
    struct pcntr_site *site = pcntr_current_site(thread);
    struct pcntr_shard *shard = pcntr_shard_of(thread, handle);
    struct pcntr_peer *peer = shard ? pcntr_peer_open(shard, rank) : NULL;
    if (!peer)
        return (struct pcntr_route){NULL, NULL};
    if (PCNTR_UNLIKELY(PCNTR_LOAD(shard->detours) & PCNTR_DETOUR_IDLE))
        pcntr_shard_set_detour(shard, PCNTR_DETOUR_IDLE, false);
    /* There is no site if a callback inside the call made a transfer of its own, which marked the thread as outside. */
    if (site) {
        if (pcntr_may_span_hosts)
            pcntr_follow_transfer(thread, shard, rank, direction, bytes);
        PCNTR_STORE(site->shard, shard);
        pcntr_site_count_transfer(site, shard, rank, bytes);
    }
    bool in_closeup = PCNTR_UNLIKELY(thread->in_closeup) && site && pcntr_closeup_hooks->counting(shard);
    pcntr_count(pcntr_quarter_of(shard, peer), peer, direction, bytes);
    if (in_closeup)
        pcntr_closeup_hooks->counted(site);
    if (site && site->transfers)
        pcntr_batch_extend(site, peer, direction);
    return (struct pcntr_route){shard, peer};
}
