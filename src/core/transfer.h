/* The counting path of a put, get or atomic. */
#ifndef PCNTR_TRANSFER_H
#define PCNTR_TRANSFER_H

#include "core/completion.h"

/* Where an operation is counted. */
struct pcntr_route {
    struct pcntr_shard *shard;
    struct pcntr_peer *peer;
};

/* The site, if the fast path may use it. There is no test for nesting: the runtime's own calls come from addresses
 * that are never armed. */
PCNTR_INLINE bool pcntr_site_is_cached(struct pcntr_thread *thread, unsigned call, uintptr_t address,
                                       struct pcntr_site **site)
{
    *site = *pcntr_site_cell(thread, call, address);
    return PCNTR_LIKELY(!pcntr_differs(&(*site)->armed_for, address));
}

/* A site that uses contexts in turn will come this way again, by when these lines can have left the cache. */
PCNTR_INLINE void pcntr_note_successor(struct pcntr_shard *shard, struct pcntr_shard *successor, int rank)
{
    struct pcntr_peer **cell = &successor->cells[(uint32_t)rank & successor->mask];
    shard->successor = successor;
    shard->ahead[0] = cell;
    shard->ahead[1] = *cell;
    shard->ahead[2] = pcntr_quarter_of(successor, *cell);
}

/* Whether the site's shard is this context's, or has been made so because the thread has used the context before. */
PCNTR_INLINE bool pcntr_context_is_cached(struct pcntr_site *site, uintptr_t handle, int rank)
{
    if (PCNTR_LIKELY(!pcntr_differs(&site->shard->fast_handle, handle)))
        return true;
    struct pcntr_shard *shard = pcntr_map_get(&site->thread->shards, handle);
    if (!shard || pcntr_differs(&shard->fast_handle, handle) || site->shard == &pcntr_no_shard)
        return false;
    pcntr_note_successor(site->shard, shard, rank);
    site->shard = shard;
    __atomic_store_n(&site->several_contexts, true, __ATOMIC_RELAXED);
    return true;
}

/* Whether the site's shard has the peer at hand and this call may go unexamined. If so, the call must be counted. */
PCNTR_INLINE bool pcntr_route_is_cached(struct pcntr_site *site, int rank, struct pcntr_route *route)
{
    route->shard = site->shard;
    route->peer = route->shard->cells[(uint32_t)rank & route->shard->mask];
    return PCNTR_LIKELY(route->peer->key == (uint32_t)rank) && pcntr_site_admits(site);
}

PCNTR_INLINE void pcntr_count_cached(struct pcntr_thread *thread, struct pcntr_site *site, struct pcntr_route route,
                                     enum pcntr_direction direction, uint64_t bytes)
{
    __atomic_store_n(&thread->current, site, __ATOMIC_RELAXED);
    pcntr_add(&site->bytes, bytes);
    pcntr_count(route.shard, route.peer, direction, bytes);
}

/* The slow path, after pcntr_enter: counts the operation and fills the caches. The shard is NULL if the context or
 * rank is not one that pcntr counts. */
struct pcntr_route pcntr_count_transfer(struct pcntr_thread *thread, uintptr_t handle, int rank,
                                        enum pcntr_direction direction, uint64_t bytes);

#endif
