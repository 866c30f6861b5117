/* How a put, get or atomic is counted. The fast path takes these steps, and leaves the call to the slow path if any of
 * the first five misses:
 *
 *   1. find the site by the return address, in the thread's cache. A call that the runtime makes to itself comes
 *      from an address that is never armed, so nesting needs no test;
 *   2. for MPI, check that the element type is the one whose size the site remembers;
 *   3. check that the site's shard belongs to the call's context, or move on to the one that does;
 *   4. find the peer in the shard's table, unless an OpenSHMEM site remembers it;
 *   5. count down to the site's next examined call;
 *   6. mark the thread as in the call, and add to the site, the peer and the peer's quarter of the PEs.
 *
 * pcntr_count_fast does that for both runtimes, and arch/entry.h does the same in assembly. */
#ifndef PCNTR_TRANSFER_H
#define PCNTR_TRANSFER_H

#include "core/closeup.h"
#include "core/completion.h"
#include "core/context.h"
#include "core/entry.h"

/* Where an operation is counted. */
struct pcntr_route {
    struct pcntr_shard *shard;
    struct pcntr_peer *peer;
};

/* What an MPI site keeps in its source_cache. */
enum { PCNTR_ELEMENT_TYPE, PCNTR_ELEMENT_SIZE };

/* What an OpenSHMEM site keeps there: the one peer that it has been seen to use, or pcntr_no_peer, and its quarter. The
 * shard's table is three dependent loads further away, and stores that wait for their address hold up the whole call.
 */
enum { PCNTR_ONLY_PEER, PCNTR_ITS_QUARTER };

/* The offsets that PCNTR_FAST_ENTRY needs. */
#define PCNTR_OFFSET(name, type, member) [name] "i"(offsetof(struct type, member))
#define PCNTR_FAST_LAYOUT(call, direction)                                                                             \
    PCNTR_OFFSET(site_cell, pcntr_thread, site_cache[call]),                                                           \
        PCNTR_OFFSET(marker, pcntr_thread, marker), [has_left] "i"(PCNTR_HAS_LEFT),                                    \
        PCNTR_OFFSET(armed_for, pcntr_site, armed_for), PCNTR_OFFSET(countdown, pcntr_site, countdown),                \
        PCNTR_OFFSET(site_bytes, pcntr_site, bytes), PCNTR_OFFSET(shard, pcntr_site, shard),                           \
        PCNTR_OFFSET(element_type, pcntr_site, source_cache[PCNTR_ELEMENT_TYPE]),                                      \
        PCNTR_OFFSET(element_size, pcntr_site, source_cache[PCNTR_ELEMENT_SIZE]),                                      \
        PCNTR_OFFSET(several_contexts, pcntr_site, several_contexts),                                                  \
        PCNTR_OFFSET(fast_handle, pcntr_shard, fast_handle), PCNTR_OFFSET(successor, pcntr_shard, successor),          \
        PCNTR_OFFSET(ahead, pcntr_shard, ahead), PCNTR_OFFSET(mask, pcntr_shard, mask),                                \
        PCNTR_OFFSET(cells, pcntr_shard, cells), PCNTR_OFFSET(quarter, pcntr_shard, quarters[0][direction]),           \
        PCNTR_OFFSET(key, pcntr_peer, key), PCNTR_OFFSET(traffic, pcntr_peer, traffic[direction]),                     \
        PCNTR_OFFSET(quarter_offset, pcntr_peer, quarter_offset)

/* Notes what to prefetch when a site that uses contexts in turn next moves from `shard` to `successor`. */
PCNTR_INLINE void pcntr_note_successor(struct pcntr_shard *shard, struct pcntr_shard *successor, int rank)
{
    struct pcntr_peer **cell = &successor->cells[(uint32_t)rank & successor->mask];
    shard->successor = successor;
    shard->ahead[0] = cell;
    shard->ahead[1] = *cell;
    shard->ahead[2] = pcntr_quarter_of(successor, *cell);
}

/* Makes the site's shard that of another context, if the thread has used that one before. */
PCNTR_INLINE bool pcntr_switch_context(struct pcntr_site *site, uintptr_t handle, int rank)
{
    struct pcntr_shard *shard = pcntr_map_get(&site->thread->shards, handle);
    if (!shard || pcntr_differs(&shard->fast_handle, handle) || site->shard == &pcntr_no_shard)
        return false;
    pcntr_note_successor(site->shard, shard, rank);
    PCNTR_STORE(site->shard, shard);
    __atomic_store_n(&site->several_contexts, true, __ATOMIC_RELAXED);
    return true;
}

struct pcntr_transfer {
    uintptr_t context;
    int rank;
    enum pcntr_direction direction;
    uint64_t count; /* of elements if `typed`, else of bytes */
    uintptr_t element_type;
    /* Constants of the source. Switching is code in every wrapper, of which OpenSHMEM has over a thousand. */
    bool typed;
    bool switches_contexts;
    bool has_one_context; /* the call takes none, so the site's shard is that of `context` unless it has none */
    bool remembers_peer;
    bool notes_target;
};

/* From step 2 on. Returns whether it has counted the transfer, and then sets `route`. */
PCNTR_INLINE bool pcntr_count_fast(struct pcntr_thread *thread, struct pcntr_site *site, struct pcntr_transfer transfer,
                                   struct pcntr_route *route)
{
    if (transfer.typed && PCNTR_UNLIKELY(site->source_cache[PCNTR_ELEMENT_TYPE] != transfer.element_type))
        return false;
    const uintptr_t *handle = &site->shard->fast_handle;
    if (PCNTR_UNLIKELY(transfer.has_one_context ? !pcntr_differs(handle, PCNTR_NO_HANDLE)
                                                : pcntr_differs(handle, transfer.context)) &&
        !(transfer.switches_contexts && pcntr_switch_context(site, transfer.context, transfer.rank)))
        return false;
    route->shard = site->shard;
    route->peer = (struct pcntr_peer *)site->source_cache[PCNTR_ONLY_PEER];
    struct pcntr_traffic *quarter = (struct pcntr_traffic *)site->source_cache[PCNTR_ITS_QUARTER];
    if (!transfer.remembers_peer || PCNTR_UNLIKELY(route->peer->key != (uint32_t)transfer.rank)) {
        route->peer = route->shard->cells[(uint32_t)transfer.rank & route->shard->mask];
        if (PCNTR_UNLIKELY(route->peer->key != (uint32_t)transfer.rank))
            return false;
        quarter = pcntr_quarter_of(route->shard, route->peer);
    }
    if (!pcntr_site_admits(site))
        return false;
    uint64_t bytes = transfer.typed ? transfer.count * site->source_cache[PCNTR_ELEMENT_SIZE] : transfer.count;
    if (transfer.notes_target)
        pcntr_site_aim(site, transfer.rank);
    __atomic_store_n(&thread->marker, (uintptr_t)site, __ATOMIC_RELAXED);
    pcntr_add(&site->bytes, bytes);
    /* Found this late, it takes no register from a call that has many arguments. */
    if (!transfer.remembers_peer)
        quarter = pcntr_quarter_of(route->shard, route->peer);
    pcntr_count(quarter, route->peer, transfer.direction, bytes);
    return true;
}

/* The slow path, after pcntr_enter: counts the operation and fills the caches. The shard is NULL if the context or
 * rank is not one that pcntr counts. */
struct pcntr_route pcntr_count_transfer(struct pcntr_thread *thread, uintptr_t handle, int rank,
                                        enum pcntr_direction direction, uint64_t bytes);

#endif
