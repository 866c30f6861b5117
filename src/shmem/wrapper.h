/* What the generated OpenSHMEM wrappers call. */
#ifndef PCNTR_SHMEM_WRAPPER_H
#define PCNTR_SHMEM_WRAPPER_H

#include "core/batches.h"
#include "core/examine.h"
#include "shmem/transfers.h"
#include "shmem/waits.h"

PCNTR_INLINE struct pcntr_thread *pcntr_shmem_enter(const struct pcntr_call *call, uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_enter_fast(call->id, caller);
    if (PCNTR_LIKELY(thread))
        return thread;
    return PCNTR_LOAD(pcntr_shmem_counts) ? pcntr_enter(call, caller) : NULL;
}

#endif
