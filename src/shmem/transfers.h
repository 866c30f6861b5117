/* Counts puts, gets and atomics, and their completion. */
#ifndef PCNTR_SHMEM_TRANSFERS_H
#define PCNTR_SHMEM_TRANSFERS_H

#include "core/flushes.h"
#include "core/transfer.h"
#include "shmem/contexts.h"

#pragma GCC visibility push(hidden)

struct pcntr_shmem_transfer {
    uintptr_t context;
    int pe;
    uint64_t bytes;
    enum pcntr_direction direction;
    bool blocking;
    bool is_on_default; /* the call takes no context */
};

/* A transfer in progress. */
struct pcntr_shmem_issue {
    struct pcntr_thread *thread;
    struct pcntr_shard *shard;
};

PCNTR_INLINE void pcntr_shmem_make_pending(struct pcntr_route route, struct pcntr_shmem_transfer transfer)
{
    if (transfer.blocking)
        pcntr_block(route.shard, transfer.direction);
    else
        pcntr_add(&route.shard->deferred[transfer.direction], 1);
#if PCNTR_HAS_PE_QUIET
    pcntr_note_for_pe(route.shard, route.peer, transfer.direction, transfer.blocking);
#endif
}

PCNTR_INLINE bool pcntr_shmem_issue_fast(struct pcntr_thread *thread, struct pcntr_site *site,
                                         struct pcntr_shmem_transfer transfer)
{
    struct pcntr_route route;
    if (!pcntr_count_fast(thread, site,
                          (struct pcntr_transfer){transfer.context, transfer.pe, transfer.direction, transfer.bytes,
                                                  .has_one_context = transfer.is_on_default, .remembers_peer = true,
                                                  .notes_target = transfer.blocking},
                          &route))
        return false;
    pcntr_shmem_make_pending(route, transfer);
    return true;
}

PCNTR_INLINE void pcntr_shmem_return_fast(struct pcntr_thread *thread, struct pcntr_shard *shard,
                                          enum pcntr_direction direction, bool blocking)
{
    if (blocking)
        pcntr_add(&shard->returned[direction], 1);
    pcntr_leave(thread);
}

/* The slow path. Either member of the issue can be NULL. */
struct pcntr_shmem_issue pcntr_shmem_issue(const struct pcntr_call *call, uintptr_t caller,
                                           struct pcntr_shmem_transfer transfer);
void pcntr_shmem_return(struct pcntr_shmem_issue issue, enum pcntr_direction direction, bool blocking);

PCNTR_INLINE void pcntr_shmem_count_quiet(__attribute__((unused)) struct pcntr_shard *shard)
{
#if PCNTR_HAS_PE_QUIET
    __atomic_fetch_add(&shard->context->quiets, 1, __ATOMIC_RELAXED);
#endif
}

PCNTR_INLINE void pcntr_shmem_quiet_sole(struct pcntr_shard *shard)
{
    pcntr_quiet_sole(shard);
    pcntr_shmem_count_quiet(shard);
}

/* After a call that implies a quiet, and after shmem_quiet itself, which has shortcuts. */
void pcntr_shmem_quiet(struct pcntr_thread *thread, uintptr_t context);
void pcntr_shmem_quiet_call(struct pcntr_thread *thread, uintptr_t context);

void pcntr_shmem_pe_quiet(struct pcntr_thread *thread, uintptr_t context, const int *pes, size_t count);

#pragma GCC visibility pop

#endif
