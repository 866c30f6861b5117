/* The fabric counters that Sandia OpenSHMEM keeps itself, for the getters. The collector must not call its getters,
 * which lock only at SHMEM_THREAD_MULTIPLE and can drive progress; it gets the same event counters from the tap. */
#ifndef PCNTR_SHMEM_NATIVE_H
#define PCNTR_SHMEM_NATIVE_H

#include <stdbool.h>

#include <shmemx/pcntr_types.h>

#include "base/safe_list.h"

#pragma GCC visibility push(hidden)

/* After init, and before finalize. */
void pcntr_native_start(struct pcntr_subject subject);
void pcntr_native_stop(void);

/* Reads them in the calling thread, as the program itself could. False where the runtime has no working ones. */
bool pcntr_native_read(uintptr_t context, pcntr_counters_t *counters);

#pragma GCC visibility pop

#endif
