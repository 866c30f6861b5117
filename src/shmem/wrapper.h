/* What the generated OpenSHMEM wrappers call. */
#ifndef PCNTR_SHMEM_WRAPPER_H
#define PCNTR_SHMEM_WRAPPER_H

#include "core/transfer.h"
#include "shmem/compat.h"
#include "shmem/waits.h"

#pragma GCC visibility push(hidden)

/* Whether the library is running and is the one that pcntr was built for. */
extern bool pcntr_shmem_counts;

extern uintptr_t pcntr_shmem_default_handle;

PCNTR_INLINE struct pcntr_thread *pcntr_shmem_enter(const struct pcntr_call *call, uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_enter_fast(call->id, caller);
    if (PCNTR_LIKELY(thread))
        return thread;
    return PCNTR_LOAD(pcntr_shmem_counts) ? pcntr_enter(call, caller) : NULL;
}

struct pcntr_shmem_transfer {
    uintptr_t context;
    int pe;
    uint64_t bytes;
    enum pcntr_direction direction;
    bool blocking;
};

/* A transfer in progress. */
struct pcntr_shmem_issue {
    struct pcntr_thread *thread;
    struct pcntr_shard *shard;
};

PCNTR_INLINE void pcntr_shmem_make_pending(struct pcntr_shard *shard, struct pcntr_shmem_transfer transfer)
{
    if (transfer.blocking)
        pcntr_block(shard, transfer.direction);
    else
        pcntr_add(&shard->deferred[transfer.direction], 1);
}

PCNTR_INLINE bool pcntr_shmem_issue_fast(unsigned call, uintptr_t caller, struct pcntr_shmem_transfer transfer,
                                         struct pcntr_shmem_issue *issue)
{
    struct pcntr_thread *thread = pcntr_self;
    struct pcntr_site *site;
    struct pcntr_route route;
    if (!pcntr_site_is_cached(thread, call, caller, &site) ||
        PCNTR_UNLIKELY(pcntr_differs(&site->shard->fast_handle, transfer.context)) ||
        !pcntr_route_is_cached(site, transfer.pe, &route))
        return false;
    pcntr_count_cached(thread, site, route, transfer.direction, transfer.bytes);
    pcntr_shmem_make_pending(route.shard, transfer);
    *issue = (struct pcntr_shmem_issue){thread, route.shard};
    return true;
}

PCNTR_INLINE void pcntr_shmem_return_fast(struct pcntr_shmem_issue issue, enum pcntr_direction direction, bool blocking)
{
    if (blocking)
        pcntr_add(&issue.shard->returned[direction], 1);
    pcntr_leave(issue.thread);
}

/* The slow path. Either member of the issue can be NULL. */
struct pcntr_shmem_issue pcntr_shmem_issue(const struct pcntr_call *call, uintptr_t caller,
                                           struct pcntr_shmem_transfer transfer);
void pcntr_shmem_return(struct pcntr_shmem_issue issue, enum pcntr_direction direction, bool blocking);

void pcntr_shmem_quiet(struct pcntr_thread *thread, uintptr_t context);

/* `team` is NULL for the world. */
void pcntr_shmem_context_made(shmem_ctx_t context, long options, void *team);

/* Before it is destroyed. Returns its serial, since another thread can get the same handle before the call returns. */
uint64_t pcntr_shmem_context_going(uintptr_t context);

void pcntr_shmem_team_going(void *team);

/* At init, and before and after finalize. */
void pcntr_shmem_contexts_start(bool threads_run_at_once);
void pcntr_shmem_contexts_complete(void);
void pcntr_shmem_contexts_end(void);

#pragma GCC visibility pop

#endif
