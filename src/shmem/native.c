#include "shmem/native.h"

#include <shmemx/pcntr_vendor.h>

#include "shmem/compat.h"

static struct pcntr_subject library;
static bool is_running;

void pcntr_native_start(struct pcntr_subject subject)
{
    library = subject;
    PCNTR_STORE(is_running, true);
}

void pcntr_native_stop(void)
{
    PCNTR_STORE(is_running, false);
}

#if PCNTR_RUNTIME_HAS_GETTERS

static bool target_works;

static bool may_read(void)
{
    static enum { UNASKED, ALLOWED, REFUSED } answer;
    if (PCNTR_LOAD(answer) == UNASKED) {
        bool is_safe = pcntr_may(PCNTR_SAFE_NATIVE_GETTERS, library);
        PCNTR_STORE(answer, is_safe && REAL(shmemx_pcntr_get_all) ? ALLOWED : REFUSED);
    }
    return PCNTR_LOAD(answer) == ALLOWED;
}

/* A build without the target counter always gives 0, and one with it gives 0 until something arrives. So the counter is
 * trusted once it has moved. Until then callers use the libfabric tap's value. */
static bool is_known_target(uint64_t value)
{
    if (value)
        PCNTR_STORE(target_works, true);
    return PCNTR_LOAD(target_works);
}

bool pcntr_native_read(uintptr_t context, pcntr_counters_t *counters)
{
    if (!PCNTR_LOAD(is_running) || !may_read())
        return false;
    /* Its get_all reads what was issued last, so under threads it shows more pending than there ever was. */
    uint64_t issued_write = 0;
    uint64_t issued_read = 0;
    shmemx_pcntr_t own = {.pending_put = UINT64_MAX};
    REAL(shmemx_pcntr_get_issued_write)((shmem_ctx_t)context, &issued_write);
    REAL(shmemx_pcntr_get_issued_read)((shmem_ctx_t)context, &issued_read);
    REAL(shmemx_pcntr_get_all)((shmem_ctx_t)context, &own);
    /* Built without libfabric, it leaves the struct untouched. */
    if (own.pending_put == UINT64_MAX)
        return false;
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

bool pcntr_native_read(uintptr_t context, pcntr_counters_t *counters)
{
    (void)context;
    (void)counters;
    return false;
}

#endif
