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

/* Completes a window's operations to one rank, or to all. Returns whether there were any. */
bool pcntr_complete_rank(struct pcntr_context *context, int rank, enum pcntr_reach reach);
bool pcntr_complete_window(struct pcntr_context *context, enum pcntr_reach reach);

/* The same for a window that has no other shard, and that threads cannot call at once. */
bool pcntr_complete_sole_shard(struct pcntr_shard *shard, enum pcntr_reach reach);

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
struct pcntr_ticket pcntr_ticket_of(struct pcntr_shard *shard, struct pcntr_peer *peer, enum pcntr_direction direction);

/* Completes it at the origin, unless a flush has already done so. */
void pcntr_complete_ticket(const struct pcntr_ticket *ticket);

#endif
