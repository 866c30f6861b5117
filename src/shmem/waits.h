/* The barriers, locks and flag waits of OpenSHMEM, as records of the core. These need `thread->waits`. */
#ifndef PCNTR_SHMEM_WAITS_H
#define PCNTR_SHMEM_WAITS_H

#include "core/waits.h"

#pragma GCC visibility push(hidden)

/* After a barrier or sync of `size` PEs. */
void pcntr_shmem_all_met(struct pcntr_thread *thread, int first, int stride, int size);
void pcntr_shmem_team_met(struct pcntr_thread *thread, void *team);

void pcntr_shmem_flag_awaited(struct pcntr_thread *thread);

/* `event` is PCNTR_ROW_LOCK or PCNTR_ROW_UNLOCK. */
void pcntr_shmem_lock_used(struct pcntr_thread *thread, enum pcntr_wait_event event, const volatile void *lock);

/* After a symmetric allocation. */
void pcntr_shmem_allocated(const void *memory);

#pragma GCC visibility pop

#endif
