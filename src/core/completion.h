/* When operations complete at the call layer, and what is pending. A completion is booked on the shard that issued the
 * operation. That takes an atomic instruction only on a context that threads can call at once, where the runtime
 * locks too. */
#ifndef PCNTR_COMPLETION_H
#define PCNTR_COMPLETION_H

#include "core/context_state.h"

/* A blocking OpenSHMEM call begins: it is pending beside what the thread has deferred. */
PCNTR_INLINE void pcntr_block(struct pcntr_shard *shard, enum pcntr_direction direction)
{
    uint64_t deferred = shard->deferred[direction];
    if (PCNTR_LIKELY(!pcntr_differs(&shard->deferred_at_block[direction], deferred)))
        return;
    PCNTR_STORE(shard->deferred_at_block[direction], deferred);
    uint64_t others = deferred - PCNTR_LOAD(shard->completed[direction]);
    if (others >= __atomic_load_n(&shard->blocking_peak[direction], __ATOMIC_RELAXED))
        PCNTR_STORE(shard->blocking_peak[direction], others + 1);
}

/* Completes and delivers all of an OpenSHMEM context's operations. Returns whether there were any. */
bool pcntr_complete_quiet(struct pcntr_context *context);

/* For shmem_pe_quiet. A peer's `completed` then holds how many operations are pending to it, and the low half of its
 * `delivered` how many writes are undelivered. The high half says after which quiet they were issued, so a quiet need
 * not visit the peers: their counts lapse. */
PCNTR_INLINE void pcntr_note_for_pe(const struct pcntr_shard *shard, struct pcntr_peer *peer,
                                    enum pcntr_direction direction, bool blocking)
{
    uint64_t quiets = PCNTR_LOAD(shard->context->quiets);
    if (PCNTR_LOAD(peer->delivered) >> 32 != quiets) {
        PCNTR_STORE(peer->completed[PCNTR_WRITE], 0);
        PCNTR_STORE(peer->completed[PCNTR_READ], 0);
        PCNTR_STORE(peer->delivered, quiets << 32);
    }
    if (!blocking)
        pcntr_add(&peer->completed[direction], 1);
    if (direction == PCNTR_WRITE)
        pcntr_add(&peer->delivered, 1);
}

/* Completes and delivers the operations that were noted for that PE. */
void pcntr_complete_pe(struct pcntr_context *context, int rank);

/* These four are for a context that threads cannot call at once. No other thread then writes what they read, but for
 * the peak, so plain loads will do. */
PCNTR_INLINE void pcntr_note_sole_peak(struct pcntr_shard *shard, enum pcntr_direction direction, uint64_t issued)
{
    uint64_t pending = issued - shard->completed[direction];
    if (PCNTR_UNLIKELY(pcntr_is_below(&shard->peak[direction], pending)))
        PCNTR_STORE(shard->peak[direction], pending);
}

PCNTR_INLINE bool pcntr_complete_sole_peer(struct pcntr_shard *shard, struct pcntr_peer *peer,
                                           enum pcntr_direction direction)
{
    uint64_t operations = peer->traffic[direction].operations;
    uint64_t pending = operations - peer->completed[direction];
    if (!pending)
        return false;
    pcntr_note_sole_peak(shard, direction, pcntr_shard_issued(shard, direction));
    peer->flushes++;
    pcntr_add(&peer->completed[direction], pending);
    pcntr_add(&shard->completed[direction], pending);
    return true;
}

/* Returns whether it had anything to deliver. */
PCNTR_INLINE bool pcntr_deliver_to_sole_peer(struct pcntr_shard *shard, struct pcntr_peer *peer, uint64_t writes,
                                             enum pcntr_reach reach)
{
    uint64_t undelivered = writes - peer->delivered;
    if (reach != PCNTR_AT_TARGET)
        return false;
    pcntr_add(&shard->delivered, undelivered);
    peer->delivered = writes;
    return undelivered;
}

/* Returns whether it had anything to complete or deliver. */
PCNTR_INLINE bool pcntr_complete_own_peer(struct pcntr_shard *shard, struct pcntr_peer *peer, enum pcntr_reach reach)
{
    uint64_t writes = peer->traffic[PCNTR_WRITE].operations;
    /* Two branches, since a flag would cost a register. */
    if (pcntr_complete_sole_peer(shard, peer, PCNTR_WRITE)) {
        pcntr_deliver_to_sole_peer(shard, peer, writes, reach);
        pcntr_complete_sole_peer(shard, peer, PCNTR_READ);
        return true;
    }
    bool has_delivered = pcntr_deliver_to_sole_peer(shard, peer, writes, reach);
    return pcntr_complete_sole_peer(shard, peer, PCNTR_READ) || has_delivered;
}

/* The usual case, which needs no loop and no atomic instruction: the context has one shard. Else NULL. */
PCNTR_INLINE struct pcntr_shard *pcntr_sole_shard(const struct pcntr_context *context, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = PCNTR_UNLIKELY(context->concurrent) ? NULL : PCNTR_LOAD(context->working[reach]);
    return PCNTR_LIKELY(shard) && PCNTR_LIKELY(!PCNTR_LOAD(shard->next_working[reach])) ? shard : NULL;
}

bool pcntr_complete_rank_on_every_shard(struct pcntr_context *context, int rank, enum pcntr_reach reach);
bool pcntr_complete_every_shard(struct pcntr_context *context, enum pcntr_reach reach);

/* What is left to do after a walk of the open peers, of which `idle` had nothing pending. Returns whether there was
 * any. */
bool pcntr_tidy_sole_shard(struct pcntr_shard *shard, enum pcntr_reach reach, uint32_t idle);

/* Returns how many had nothing pending. */
PCNTR_INLINE uint32_t pcntr_complete_open_peers(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    uint32_t idle = 0;
    for (struct pcntr_peer **peer = shard->lists[PCNTR_OPEN].peers, **end = peer + shard->lists[PCNTR_OPEN].size;
         peer != end; peer++)
        if (PCNTR_UNLIKELY(!pcntr_complete_own_peer(shard, *peer, reach)))
            idle++;
    return idle;
}

PCNTR_INLINE bool pcntr_needs_tidying(const struct pcntr_shard *shard, enum pcntr_reach reach, uint32_t idle)
{
    return PCNTR_UNLIKELY(idle) || (reach == PCNTR_AT_TARGET && PCNTR_UNLIKELY(shard->lists[PCNTR_UNDELIVERED].size));
}

PCNTR_INLINE bool pcntr_complete_sole_shard(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    uint32_t idle = pcntr_complete_open_peers(shard, reach);
    return pcntr_needs_tidying(shard, reach, idle) ? pcntr_tidy_sole_shard(shard, reach, idle)
                                                   : shard->lists[PCNTR_OPEN].size;
}

/* NULL unless it is open and in its first place. The shard's own thread only, or one that no other can run beside. */
PCNTR_INLINE struct pcntr_peer *pcntr_peer_at_hand(const struct pcntr_shard *shard, int rank)
{
    struct pcntr_peer *peer = shard->cells[(uint32_t)rank & shard->mask];
    return PCNTR_LIKELY(peer->key == (uint32_t)rank) ? peer : NULL;
}

/* Completes a window's operations to one rank, or to all. Returns whether there were any. */
PCNTR_INLINE bool pcntr_complete_rank(struct pcntr_context *context, int rank, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = pcntr_sole_shard(context, reach);
    struct pcntr_peer *peer = PCNTR_LIKELY(shard) ? pcntr_peer_at_hand(shard, rank) : NULL;
    return PCNTR_LIKELY(peer) ? pcntr_complete_own_peer(shard, peer, reach)
                              : pcntr_complete_rank_on_every_shard(context, rank, reach);
}

/* The sole shard, unless its list of peers is long and about to be pruned. */
PCNTR_INLINE struct pcntr_shard *pcntr_shard_to_walk(const struct pcntr_context *context, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = pcntr_sole_shard(context, reach);
    return PCNTR_LIKELY(shard) && PCNTR_LIKELY(!(PCNTR_LOAD(shard->detours) & PCNTR_DETOUR_PRUNE)) ? shard : NULL;
}

PCNTR_INLINE bool pcntr_complete_window(struct pcntr_context *context, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = pcntr_shard_to_walk(context, reach);
    return PCNTR_LIKELY(shard) ? pcntr_complete_sole_shard(shard, reach) : pcntr_complete_every_shard(context, reach);
}

/* A ticket stands for one operation that has an MPI request, so that completing the request can complete it. */
struct pcntr_ticket {
    struct pcntr_shard *shard;
    struct pcntr_peer *peer;
    uintptr_t handle;
    uint64_t serial;
    uint64_t contexts_closed;
    enum pcntr_direction direction;
    uint16_t flushes;
};

/* For the operation just counted. */
PCNTR_INLINE struct pcntr_ticket pcntr_ticket_of(struct pcntr_shard *shard, struct pcntr_peer *peer,
                                                 enum pcntr_direction direction)
{
    return (struct pcntr_ticket){.shard = shard,
                                 .peer = peer,
                                 .handle = shard->handle,
                                 .serial = shard->context->serial,
                                 .contexts_closed = PCNTR_LOAD(pcntr_contexts_closed),
                                 .direction = direction,
                                 .flushes = PCNTR_LOAD(peer->flushes)};
}

/* Completes it at the origin, unless a flush has already done so. */
void pcntr_complete_ticket(const struct pcntr_ticket *ticket);

/* The same, without the lock, for one that is fresh. */
void pcntr_complete_fresh_ticket(const struct pcntr_ticket *ticket);

/* Whether its context is sure to be there, and awake. */
PCNTR_INLINE bool pcntr_ticket_is_fresh(const struct pcntr_ticket *ticket)
{
    return PCNTR_LIKELY(!pcntr_differs(&pcntr_contexts_closed, ticket->contexts_closed)) &&
           PCNTR_LIKELY(!PCNTR_LOAD(ticket->shard->context->asleep));
}

#endif
