#include "shmem/native.h"

#include <shmemx/pcntr_vendor.h>

#include "shmem/wrapper.h"

static bool counters_work;

void pcntr_native_stop(void)
{
    PCNTR_STORE(counters_work, false);
}

#if PCNTR_RUNTIME_HAS_GETTERS

static bool target_works;

void pcntr_native_start(void)
{
    /* Built without libfabric, it leaves the struct untouched. */
    shmemx_pcntr_t probe = {.pending_put = UINT64_MAX};
    REAL(shmemx_pcntr_get_all)((shmem_ctx_t)pcntr_shmem_default_handle, &probe);
    PCNTR_STORE(counters_work, probe.pending_put != UINT64_MAX);
}

/* A build without the counter gives 0 for ever, and one with it gives 0 until something arrives. So it is known once it
 * has moved, and from then on, also when it wraps. Before that the callers ask the tap, which has seen it bound. */
static bool is_known_target(uint64_t value)
{
    if (value)
        PCNTR_STORE(target_works, true);
    return PCNTR_LOAD(target_works);
}

bool pcntr_native_read(uintptr_t context, pcntr_counters_t *counters)
{
    if (!PCNTR_LOAD(counters_work))
        return false;
    /* Its get_all reads what was issued last, so under threads it shows more pending than there ever was. */
    uint64_t issued_write = 0;
    uint64_t issued_read = 0;
    shmemx_pcntr_t own;
    REAL(shmemx_pcntr_get_issued_write)((shmem_ctx_t)context, &issued_write);
    REAL(shmemx_pcntr_get_issued_read)((shmem_ctx_t)context, &issued_read);
    REAL(shmemx_pcntr_get_all)((shmem_ctx_t)context, &own);
    *counters = (pcntr_counters_t){
        .known = PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_COMPLETED_WRITE | PCNTR_KNOWN_ISSUED_READ |
                 PCNTR_KNOWN_COMPLETED_READ | (is_known_target(own.target) ? PCNTR_KNOWN_TARGET : 0),
        .issued_write = issued_write,
        .completed_write = own.completed_put - pcntr_ahead(own.completed_put, issued_write),
        .issued_read = issued_read,
        .completed_read = own.completed_get - pcntr_ahead(own.completed_get, issued_read),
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
