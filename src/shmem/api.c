/* The functions of <shmemx/pcntr.h> and <shmemx/collector.h>. */
#include "shmem/contexts.h"
#include "shmem/native.h"

#include <shmemx/collector.h>
#include <shmemx/pcntr.h>

static int read_best(shmem_ctx_t ctx, const void *output, pcntr_counters_t *counters)
{
    /* The call layer is read in any case: it tells whether the runtime can safely be given this handle. */
    int result = output ? pcntr_context_read((uintptr_t)ctx, PCNTR_LAYER_CALL, counters) : PCNTR_EINVAL;
    if (result == PCNTR_SUCCESS)
        pcntr_native_read((uintptr_t)ctx, counters);
    return result;
}

#define GETTER(counter)                                                                                                \
    int shmemx_pcntr_get_##counter(shmem_ctx_t ctx, uint64_t *value)                                                   \
    {                                                                                                                  \
        pcntr_counters_t counters;                                                                                     \
        int result = read_best(ctx, value, &counters);                                                                 \
        if (result == PCNTR_SUCCESS)                                                                                   \
            *value = counters.counter;                                                                                 \
        return result;                                                                                                 \
    }

GETTER(issued_write)
GETTER(completed_write)
GETTER(issued_read)
GETTER(completed_read)

int shmemx_pcntr_get_completed_target(uint64_t *value)
{
    pcntr_counters_t counters;
    if (!value || !PCNTR_LOAD(pcntr_shmem_counts) || !pcntr_native_read(pcntr_shmem_default_handle, &counters) ||
        !(counters.known & PCNTR_KNOWN_TARGET))
        return pcntr_target_read(value);
    *value = counters.target;
    return PCNTR_SUCCESS;
}

int shmemx_pcntr_get_all(shmem_ctx_t ctx, shmemx_pcntr_t *counters)
{
    pcntr_counters_t best;
    int result = read_best(ctx, counters, &best);
    if (result != PCNTR_SUCCESS)
        return result;
    if (!(best.known & PCNTR_KNOWN_TARGET) && pcntr_target_read(&best.target) != PCNTR_SUCCESS)
        best.target = PCNTR_TARGET_UNKNOWN;
    *counters = (shmemx_pcntr_t){.pending_put = best.issued_write,
                                 .pending_get = best.issued_read,
                                 .completed_put = best.completed_write,
                                 .completed_get = best.completed_read,
                                 .target = best.target};
    return PCNTR_SUCCESS;
}

int shmemx_pcntr_read(shmem_ctx_t ctx, pcntr_layer_t layer, pcntr_counters_t *counters)
{
    int result = pcntr_context_read((uintptr_t)ctx, layer, counters);
    return result == PCNTR_EUNKNOWN && pcntr_native_read((uintptr_t)ctx, counters) ? PCNTR_SUCCESS : result;
}

int pcntr_register_context(shmem_ctx_t ctx)
{
    return pcntr_context_register((uintptr_t)ctx);
}

int pcntr_remove_context(shmem_ctx_t ctx)
{
    return pcntr_context_unregister((uintptr_t)ctx);
}
