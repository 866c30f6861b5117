/* What the generated OpenSHMEM wrappers call. */
#ifndef PCNTR_SHMEM_WRAPPER_H
#define PCNTR_SHMEM_WRAPPER_H

#include "core/batches.h"
#include "core/examine.h"
#include "core/trips.h"
#include "shmem/transfers.h"
#include "shmem/waits.h"

PCNTR_INLINE struct pcntr_thread *pcntr_shmem_enter(const struct pcntr_call *call, uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_enter_fast(call->id, caller);
    if (PCNTR_LIKELY(thread))
        return thread;
    return PCNTR_LOAD(pcntr_shmem_counts) ? pcntr_enter(call, caller) : NULL;
}

#define PCNTR_POLLED(found) pcntr_site_polled(pcntr_current_site(thread), found)

/* A poll that returns a value has found something if that differs from the one before. `site` can be NULL. */
PCNTR_INLINE bool pcntr_site_sees_change(struct pcntr_site *site, uint64_t value)
{
    if (!site || site->source_cache[1] == value)
        return false;
    site->source_cache[1] = value;
    return true;
}

#endif
