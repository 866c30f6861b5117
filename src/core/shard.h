/* A shard is one thread's share of one context's counters. Only that thread counts operations into it. */
#ifndef PCNTR_SHARD_H
#define PCNTR_SHARD_H

#include "core/group.h"
#include "core/series.h"

struct pcntr_context;
struct pcntr_thread;

/* In a peer's key: it is not on the open list, so the fast path must not find it. */
#define PCNTR_PEER_CLOSED UINT32_C(0x80000000)

struct pcntr_peer {
    struct pcntr_traffic traffic[PCNTR_DIRECTIONS];
    /* Kept only where a context completes target by target. */
    uint64_t completed[PCNTR_DIRECTIONS];
    uint64_t delivered;
    uint32_t key; /* its rank in the context's group */
    uint16_t flushes;
    uint8_t quarter_offset; /* in bytes, into the shard's quarters */
    uint8_t place;          /* in its block */
};

/* The lists of a shard's peers. They keep a flush or a phase boundary from walking every peer that was ever used. */
enum pcntr_peer_list_id {
    PCNTR_UNDELIVERED, /* closed, with writes that are not known to have reached the target */
    PCNTR_UNBOOKED,    /* closed since the ledger last took their traffic */
    PCNTR_OPEN,        /* those that the fast path can count into */
    PCNTR_PEER_LISTS
};

struct pcntr_peer_list {
    struct pcntr_peer **peers;
    uint32_t size;
    uint32_t capacity;
};

/* Peers never move, since other threads read them. */
struct pcntr_peer_block {
    struct pcntr_peer_block *next;
    uint32_t capacity;
    uint32_t size;
    struct pcntr_traffic (*booked)[PCNTR_DIRECTIONS]; /* how much of each peer's traffic is in the ledger */
    bool (*listed)[PCNTR_OPEN];                       /* whether each peer is on the lists of closed ones */
    _Alignas(PCNTR_CACHE_LINE) struct pcntr_peer peers[];
};

/* Open addressing on the rank itself, so that an all-to-all has no collisions. */
struct pcntr_peer_index {
    struct pcntr_peer_index *outgrown;
    uint32_t mask;
    struct pcntr_peer *cells[];
};

enum { PCNTR_LINES_AHEAD = 3 };

/* How far a completing call takes the operations: they are done at the origin, or at their targets too. */
enum pcntr_reach { PCNTR_AT_ORIGIN, PCNTR_AT_TARGET, PCNTR_REACHES };

/* Reasons to send a shard's next transfer through the slow path. */
enum {
    PCNTR_DETOUR_CAREFUL = 1, /* the source counts each operation only after the call */
    PCNTR_DETOUR_PRUNE = 2,   /* the open list is mostly idle peers, which only the shard's own thread may close */
    PCNTR_DETOUR_WAKE = 4,    /* its context sleeps, or it has been retired */
    PCNTR_DETOUR_IDLE = 8,    /* flushes take for granted that nothing is pending */
};

/* Those who walk the open list. */
enum pcntr_visitor { PCNTR_FLUSHES, PCNTR_BOUNDARIES, PCNTR_VISITORS };

struct pcntr_shard {
    uintptr_t fast_handle; /* the handle, or PCNTR_NO_HANDLE while there is a detour */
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
    /* `deferred` at the last blocking call: until that moves, another cannot raise the peak. Taking the peak clears it.
     */
    uintptr_t deferred_at_block[PCNTR_DIRECTIONS];
    /* Written by whichever thread makes a completing call. */
    uint64_t completed[PCNTR_DIRECTIONS];
    uint64_t delivered;
    uint64_t peak[PCNTR_DIRECTIONS];

    /* For the shortcut of flushes; see flushes.h. The first two are the handle or PCNTR_NO_HANDLE. */
    uintptr_t sole_handle;
    uintptr_t idle_handle[PCNTR_REACHES];
    int64_t flushes_until_check; /* counts empty ones */
    uint64_t issued_at_check;

    uintptr_t handle; /* PCNTR_NO_HANDLE once the context is gone */
    struct pcntr_context *context;
    struct pcntr_peer_index *index;
    struct pcntr_shard *next_working[PCNTR_REACHES];
    struct pcntr_peer_list lists[PCNTR_PEER_LISTS];
    uint32_t idle_visits[PCNTR_VISITORS];
    unsigned detours;

    uintptr_t filed_under; /* its key in its thread's map, which outlasts `handle` */
    struct pcntr_thread *thread;
    struct pcntr_shard *next;
    struct pcntr_shard **working_link[PCNTR_REACHES]; /* NULL while it is retired from that list */
    struct pcntr_peer_block *blocks;
    uint64_t booked_operations;
    /* Copied from the context. */
    struct pcntr_name name;
    const struct pcntr_group *group;
    bool concurrent;
    /* Guards `detours` and the lists. A flush of a context that threads cannot call at once reads them without it. */
    pthread_mutex_t lock;
};

#define PCNTR_NO_HANDLE (UINTPTR_MAX - 1)
#define PCNTR_NO_BLOCK UINTPTR_MAX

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

PCNTR_INLINE void pcntr_count(struct pcntr_traffic *quarter, struct pcntr_peer *peer, enum pcntr_direction direction,
                              uint64_t bytes)
{
    pcntr_add(&quarter[direction].operations, 1);
    pcntr_add(&quarter[direction].bytes, bytes);
    pcntr_add(&peer->traffic[direction].operations, 1);
    pcntr_add(&peer->traffic[direction].bytes, bytes);
}

PCNTR_INLINE uint64_t pcntr_shard_issued(const struct pcntr_shard *shard, enum pcntr_direction direction)
{
    uint64_t issued = PCNTR_LOAD(shard->quarters[0][direction].operations);
#pragma GCC unroll 4
    for (int quarter = 1; quarter <= PCNTR_QUARTERS; quarter++)
        issued = pcntr_plus(issued, &shard->quarters[quarter][direction].operations);
    return issued;
}

PCNTR_INLINE bool pcntr_shard_has_pending(const struct pcntr_shard *shard, enum pcntr_direction direction)
{
    uint64_t completed = PCNTR_LOAD(shard->returned[direction]) + PCNTR_LOAD(shard->completed[direction]);
    return PCNTR_LOAD(shard->handle) != PCNTR_NO_HANDLE && pcntr_ahead(pcntr_shard_issued(shard, direction), completed);
}

/* Whether a completing call of that reach would find nothing to do. */
static inline bool pcntr_shard_is_settled(const struct pcntr_shard *shard, enum pcntr_reach reach)
{
    uint64_t writes = PCNTR_LOAD(shard->returned[PCNTR_WRITE]) + PCNTR_LOAD(shard->completed[PCNTR_WRITE]);
    uint64_t reads = PCNTR_LOAD(shard->returned[PCNTR_READ]) + PCNTR_LOAD(shard->completed[PCNTR_READ]);
    if (reach == PCNTR_AT_TARGET && PCNTR_LOAD(shard->delivered) != writes)
        return false;
    return writes == pcntr_shard_issued(shard, PCNTR_WRITE) && reads == pcntr_shard_issued(shard, PCNTR_READ);
}

extern struct pcntr_peer pcntr_no_peer;

/* Ranks that collide go on by different odd steps, so that a run of neighbouring ranks makes no long search. */
PCNTR_INLINE uint32_t pcntr_probe_step(int rank)
{
    return (uint32_t)rank * UINT32_C(0x9e3779b1) >> 8 | 1;
}

/* NULL if the shard has none of that rank. Any thread. */
PCNTR_INLINE struct pcntr_peer *pcntr_peer_find(const struct pcntr_shard *shard, int rank)
{
    const struct pcntr_peer_index *index = PCNTR_LOAD(shard->index);
    uint32_t at = (uint32_t)rank;
    for (uint32_t tried = 0; index && tried <= index->mask; tried++, at += pcntr_probe_step(rank)) {
        struct pcntr_peer *peer = PCNTR_LOAD(index->cells[at & index->mask]);
        if (pcntr_peer_rank(peer) == rank)
            return peer;
        if (peer == &pcntr_no_peer)
            break;
    }
    return NULL;
}

static inline struct pcntr_peer_block *pcntr_block_of(struct pcntr_peer *peer)
{
    return (struct pcntr_peer_block *)(peer - peer->place) - 1;
}

/* Finds or makes the peer, ready to count. NULL for a rank outside the group. The shard's own thread only. */
struct pcntr_peer *pcntr_peer_open(struct pcntr_shard *shard, int rank);

/* Closes the open peers that have nothing pending, and ends that detour. The shard's own thread only. */
void pcntr_shard_prune(struct pcntr_shard *shard);

/* Empties a list of closed peers. */
void pcntr_shard_clear_list(struct pcntr_shard *shard, enum pcntr_peer_list_id id);

/* Sends its next flush the general way. */
static inline void pcntr_shard_end_shortcuts(struct pcntr_shard *shard)
{
    PCNTR_STORE(shard->sole_handle, PCNTR_NO_HANDLE);
    for (int reach = 0; reach < PCNTR_REACHES; reach++)
        PCNTR_STORE(shard->idle_handle[reach], PCNTR_NO_HANDLE);
}

/* Takes the shard's lock, and ends its shortcuts. */
void pcntr_shard_set_detour(struct pcntr_shard *shard, unsigned detour, bool on);

/* After a walk of the open list found `idle` peers with nothing new. Returns whether such visits have by now cost more
 * than pruning, and opening the peers again, would. */
bool pcntr_shard_wants_pruning(struct pcntr_shard *shard, enum pcntr_visitor visitor, uint32_t idle);

/* Frees the peers and zeroes the counters. */
void pcntr_shard_reset(struct pcntr_shard *shard);

#endif
