#include "shmem/transfers.h"

#include "core/trips.h"

/* Another context's peers are freed with it, and a later one may get its shard and handle. */
static void remember_peer(struct pcntr_site *site, struct pcntr_route route, uintptr_t context)
{
    bool is_only = route.shard && route.shard == site->shard && context == pcntr_shmem_default_handle &&
                   site->transfers && site->transfers->order_size == 1 && !site->transfers->order_cut;
    site->source_cache[PCNTR_ONLY_PEER] = (uintptr_t)(is_only ? route.peer : &pcntr_no_peer);
    if (is_only)
        site->source_cache[PCNTR_ITS_QUARTER] = (uintptr_t)pcntr_quarter_of(route.shard, route.peer);
}

struct pcntr_shmem_issue pcntr_shmem_issue(const struct pcntr_call *call, uintptr_t caller,
                                           struct pcntr_shmem_transfer transfer)
{
    struct pcntr_shmem_issue issue = {NULL, NULL};
    if (PCNTR_LOAD(pcntr_shmem_counts))
        issue.thread = pcntr_enter(call, caller);
    if (!issue.thread)
        return issue;
    struct pcntr_site *site = pcntr_marked_site(issue.thread->marker);
    struct pcntr_route route =
        pcntr_count_transfer(issue.thread, transfer.context, transfer.pe, transfer.direction, transfer.bytes);
    issue.shard = route.shard;
    if (!route.shard)
        PCNTR_STORE(site->shard, &pcntr_no_shard);
    remember_peer(site, route, transfer.context);
    if (transfer.blocking)
        pcntr_site_aim(site, transfer.pe);
    if (issue.shard)
        pcntr_shmem_make_pending(route, transfer);
    return issue;
}

void pcntr_shmem_return(struct pcntr_shmem_issue issue, enum pcntr_direction direction, bool blocking)
{
    if (!issue.thread)
        return;
    pcntr_shmem_return_fast(issue.thread, issue.shard, direction, blocking && issue.shard);
    pcntr_transfer_may_end(issue.thread);
    pcntr_closeup_return(issue.thread);
}

void pcntr_shmem_quiet(struct pcntr_thread *thread, uintptr_t context)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, context);
    if (!shard)
        return;
    pcntr_complete_quiet(shard->context);
    pcntr_shmem_count_quiet(shard);
}

void pcntr_shmem_quiet_call(struct pcntr_thread *thread, uintptr_t context)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, context);
    if (!shard)
        return;
    bool was_empty = !pcntr_complete_quiet(shard->context);
    pcntr_shmem_count_quiet(shard);
    struct pcntr_site *site = pcntr_busy_site(thread);
    if (site && !thread->waits && (was_empty || !shard->concurrent))
        pcntr_offer_flush_shortcut(site, was_empty);
}

void pcntr_shmem_pe_quiet(struct pcntr_thread *thread, uintptr_t context, const int *pes, size_t count)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, context);
    for (size_t at = 0; shard && at < count; at++)
        pcntr_complete_pe(shard->context, pes[at]);
}
