/* OpenSHMEM's contexts, as contexts of the core. */
#ifndef PCNTR_SHMEM_CONTEXTS_H
#define PCNTR_SHMEM_CONTEXTS_H

#include "core/context.h"
#include "shmem/compat.h"

#pragma GCC visibility push(hidden)

/* Whether the library is running and is the one that pcntr was built for. */
extern bool pcntr_shmem_counts;

extern uintptr_t pcntr_shmem_default_handle;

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
