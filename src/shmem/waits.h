/* The barriers, locks and flag waits of OpenSHMEM, as records of the core. These need `thread->waits`. */
#ifndef PCNTR_SHMEM_WAITS_H
#define PCNTR_SHMEM_WAITS_H

#include "shmem/steps.h"
#include "waits/waits.h"

#pragma GCC visibility push(hidden)

/* After a barrier, sync or other collective. `root` is as for pcntr_shmem_meet. */
void pcntr_shmem_met(struct pcntr_thread *thread, enum pcntr_wait_event event, struct pcntr_shmem_set set, int root);

#define PCNTR_MET(event, root) pcntr_shmem_met(thread, PCNTR_ROW_##event, set, root)

void pcntr_shmem_flag_awaited(struct pcntr_thread *thread);

/* `event` is PCNTR_ROW_LOCK or PCNTR_ROW_UNLOCK. */
void pcntr_shmem_lock_used(struct pcntr_thread *thread, enum pcntr_wait_event event, const volatile void *lock);

#pragma GCC visibility pop

#endif
