#include "shmem/wrapper.h"

struct pcntr_shmem_issue pcntr_shmem_issue(const struct pcntr_call *call, uintptr_t caller,
                                           struct pcntr_shmem_transfer transfer)
{
    struct pcntr_shmem_issue issue = {NULL, NULL};
    if (PCNTR_LOAD(pcntr_shmem_counts))
        issue.thread = pcntr_enter(call, caller);
    if (issue.thread)
        issue.shard =
            pcntr_count_transfer(issue.thread, transfer.context, transfer.pe, transfer.direction, transfer.bytes).shard;
    if (issue.shard)
        pcntr_shmem_make_pending(issue.shard, transfer);
    return issue;
}

void pcntr_shmem_return(struct pcntr_shmem_issue issue, enum pcntr_direction direction, bool blocking)
{
    if (issue.thread)
        pcntr_shmem_return_fast(issue, direction, blocking && issue.shard);
}

void pcntr_shmem_quiet(struct pcntr_thread *thread, uintptr_t context)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, context);
    if (shard)
        pcntr_complete_quiet(shard->context);
}
