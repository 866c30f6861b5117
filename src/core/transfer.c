#include "core/transfer.h"

struct pcntr_route pcntr_count_transfer(struct pcntr_thread *thread, uintptr_t handle, int rank,
                                        enum pcntr_direction direction, uint64_t bytes)
{
    struct pcntr_site *site = thread->current;
    struct pcntr_shard *shard = pcntr_shard_of(thread, handle);
    struct pcntr_peer *peer = shard ? pcntr_peer_open(shard, rank) : NULL;
    if (!peer)
        return (struct pcntr_route){NULL, NULL};
    /* No site if a callback inside the call made a transfer of its own, and so ended the marker. */
    if (site) {
        site->shard = shard;
        pcntr_site_count_transfer(site, shard, rank, bytes);
    }
    pcntr_count(shard, peer, direction, bytes);
    return (struct pcntr_route){shard, peer};
}
