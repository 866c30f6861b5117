/* When operations complete at the call layer, and what is pending. A completion is booked on the shard that issued the
 * operation. That takes an atomic instruction only on a context that threads can call at once, where the runtime
 * locks too. */
#ifndef PCNTR_COMPLETION_H
#define PCNTR_COMPLETION_H

#include "core/context.h"

enum pcntr_reach { PCNTR_AT_ORIGIN, PCNTR_AT_TARGET };

/* A blocking OpenSHMEM call begins: it is pending beside what the thread has deferred. */
PCNTR_INLINE void pcntr_block(struct pcntr_shard *shard, enum pcntr_direction direction)
{
    uint64_t pending = shard->deferred[direction] - PCNTR_LOAD(shard->completed[direction]) + 1;
    if (PCNTR_UNLIKELY(pending > __atomic_load_n(&shard->blocking_peak[direction], __ATOMIC_RELAXED)))
        PCNTR_STORE(shard->blocking_peak[direction], pending);
}

/* Completes and delivers all of an OpenSHMEM context's operations. */
void pcntr_complete_quiet(struct pcntr_context *context);

/* Completes a window's operations to one rank, or to all. */
void pcntr_complete_rank(struct pcntr_context *context, int rank, enum pcntr_reach reach);
void pcntr_complete_window(struct pcntr_context *context, enum pcntr_reach reach);

/* One operation that has a request of its own. */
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

/* The `read` of a context's own series. */
void pcntr_read_call_layer(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks);

#endif
