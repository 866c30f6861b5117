#include "shmem/native.h"

#include <shmemx/pcntr_vendor.h>

#include "shmem/wrapper.h"

static bool counters_work;

void pcntr_native_stop(void)
{
    counters_work = false;
}

void pcntr_native_context_going(uintptr_t context)
{
    (void)context;
}

#if PCNTR_RUNTIME_HAS_GETTERS

void pcntr_native_start(void)
{
    /* Built without libfabric, it leaves the struct untouched. */
    shmemx_pcntr_t probe = {.pending_put = UINT64_MAX};
    REAL(shmemx_pcntr_get_all)((shmem_ctx_t)pcntr_shmem_default_handle, &probe);
    counters_work = probe.pending_put != UINT64_MAX;
}

bool pcntr_native_read(uintptr_t context, pcntr_counters_t *counters)
{
    if (!counters_work)
        return false;
    shmemx_pcntr_t own;
    REAL(shmemx_pcntr_get_all)((shmem_ctx_t)context, &own);
    *counters = (pcntr_counters_t){
        .known = PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_COMPLETED_WRITE | PCNTR_KNOWN_ISSUED_READ |
                 PCNTR_KNOWN_COMPLETED_READ | (own.target ? PCNTR_KNOWN_TARGET : 0),
        .issued_write = own.pending_put,
        .completed_write = own.completed_put,
        .issued_read = own.pending_get,
        .completed_read = own.completed_get,
        .target = own.target,
    };
    return true;
}

#else

void pcntr_native_start(void)
{
}

bool pcntr_native_read(uintptr_t context, pcntr_counters_t *counters)
{
    (void)context;
    (void)counters;
    return counters_work;
}

#endif
