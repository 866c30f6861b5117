/* Sampling an OpenSHMEM program's counters into a run directory. */
#ifndef SHMEMX_COLLECTOR_H
#define SHMEMX_COLLECTOR_H

#include <shmem.h>
#include <shmemx/pcntr_collect.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Adds a context to those that are sampled, before or after start_collect(). Its counters run from its creation. */
int pcntr_register_context(shmem_ctx_t ctx);

/* Writes the context's last row and stops sampling it; shmem_ctx_destroy does so too. PCNTR_ESTATE if it is not
 * registered. Under `pcntr run` every context is sampled until it is destroyed, and this does nothing. */
int pcntr_remove_context(shmem_ctx_t ctx);

static inline int register_context(shmem_ctx_t ctx)
{
    return pcntr_register_context(ctx);
}

static inline int remove_context(shmem_ctx_t ctx)
{
    return pcntr_remove_context(ctx);
}

#ifdef __cplusplus
}
#endif

#endif
