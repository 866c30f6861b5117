/* A shard is one thread's share of one context's counters. Only that thread counts operations into it. */
#ifndef PCNTR_SHARD_H
#define PCNTR_SHARD_H

#include "core/series.h"

struct pcntr_context;
struct pcntr_thread;

/* In a peer's key: it has nothing outstanding and has left the open list, so the fast path must not find it. */
#define PCNTR_PEER_CLOSED UINT32_C(0x80000000)

struct pcntr_peer {
    struct pcntr_traffic traffic[PCNTR_DIRECTIONS];
    /* Kept only where a context completes target by target. */
    uint64_t completed[PCNTR_DIRECTIONS];
    uint64_t delivered;
    uint32_t key; /* its rank in the context's group */
    uint16_t flushes;
    uint8_t quarter_offset; /* in bytes, into the shard's quarters */
};

/* Peers never move, since other threads read them. */
struct pcntr_peer_block {
    struct pcntr_peer_block *next;
    uint32_t capacity;
    uint32_t size;
    struct pcntr_traffic (*booked)[PCNTR_DIRECTIONS]; /* how much of each peer's traffic is in the ledger */
    _Alignas(PCNTR_CACHE_LINE) struct pcntr_peer peers[];
};

/* Open addressing on the rank itself, so that an all-to-all has no collisions. */
struct pcntr_peer_index {
    struct pcntr_peer_index *outgrown;
    uint32_t mask;
    struct pcntr_peer *cells[];
};

enum { PCNTR_LINES_AHEAD = 3 };

struct pcntr_shard {
    uintptr_t fast_handle; /* the handle, or PCNTR_NO_HANDLE to keep the fast path away */
    struct pcntr_peer **cells;
    uint32_t mask;
    uint32_t peers;
    struct pcntr_shard *successor;        /* the shard that a site last moved on to from this one; never NULL */
    const void *ahead[PCNTR_LINES_AHEAD]; /* what counting touched there, to prefetch; it may have been freed since */

    /* The context's totals are the sum of these. The last is for peers outside the world. */
    _Alignas(PCNTR_CACHE_LINE) struct pcntr_traffic quarters[PCNTR_QUARTERS + 1][PCNTR_DIRECTIONS];
    uint64_t deferred[PCNTR_DIRECTIONS];      /* issued by non-blocking OpenSHMEM calls */
    uint64_t returned[PCNTR_DIRECTIONS];      /* completed by their call's return */
    uint64_t blocking_peak[PCNTR_DIRECTIONS]; /* raised by this thread */
    /* Written by whichever thread makes a completing call. */
    uint64_t completed[PCNTR_DIRECTIONS];
    uint64_t delivered;
    uint64_t peak[PCNTR_DIRECTIONS];

    uintptr_t handle; /* PCNTR_NO_HANDLE once the context is gone */
    uintptr_t filed_under;
    struct pcntr_context *context;
    struct pcntr_thread *thread;
    struct pcntr_shard *next;
    struct pcntr_peer_index *index;
    struct pcntr_peer_block *blocks;
    struct pcntr_peer **open; /* the peers that may have operations outstanding, where the context lists them */
    uint32_t open_size;
    uint32_t open_capacity;
    uint64_t booked_operations;
};

#define PCNTR_NO_HANDLE (UINTPTR_MAX - 1)

/* Matches no handle. A site points here until it has a shard. */
extern struct pcntr_shard pcntr_no_shard;

PCNTR_INLINE int pcntr_peer_rank(const struct pcntr_peer *peer)
{
    return (int)(__atomic_load_n(&peer->key, __ATOMIC_RELAXED) & ~PCNTR_PEER_CLOSED);
}

PCNTR_INLINE struct pcntr_traffic *pcntr_quarter_of(struct pcntr_shard *shard, const struct pcntr_peer *peer)
{
    return (struct pcntr_traffic *)((char *)shard->quarters + peer->quarter_offset);
}

PCNTR_INLINE void pcntr_count(struct pcntr_shard *shard, struct pcntr_peer *peer, enum pcntr_direction direction,
                              uint64_t bytes)
{
    struct pcntr_traffic *quarter = pcntr_quarter_of(shard, peer);
    pcntr_add(&quarter[direction].operations, 1);
    pcntr_add(&quarter[direction].bytes, bytes);
    pcntr_add(&peer->traffic[direction].operations, 1);
    pcntr_add(&peer->traffic[direction].bytes, bytes);
}

PCNTR_INLINE uint64_t pcntr_shard_issued(const struct pcntr_shard *shard, enum pcntr_direction direction)
{
    uint64_t issued = 0;
#pragma GCC unroll 5
    for (int quarter = 0; quarter <= PCNTR_QUARTERS; quarter++)
        issued += PCNTR_LOAD(shard->quarters[quarter][direction].operations);
    return issued;
}

extern struct pcntr_peer pcntr_no_peer;

/* NULL if the shard has none of that rank. Any thread. */
PCNTR_INLINE struct pcntr_peer *pcntr_peer_find(const struct pcntr_shard *shard, int rank)
{
    const struct pcntr_peer_index *index = PCNTR_LOAD(shard->index);
    for (uint32_t step = 0; index && step <= index->mask; step++) {
        struct pcntr_peer *peer = PCNTR_LOAD(index->cells[((uint32_t)rank + step) & index->mask]);
        if (peer == &pcntr_no_peer)
            break;
        if (pcntr_peer_rank(peer) == rank)
            return peer;
    }
    return NULL;
}

/* Finds or makes the peer, ready to count. NULL for a rank outside the group. The shard's own thread only. */
struct pcntr_peer *pcntr_peer_open(struct pcntr_shard *shard, int rank);

/* Frees the peers and zeroes the counters. */
void pcntr_shard_reset(struct pcntr_shard *shard);

#endif
