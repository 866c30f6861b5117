/* The steps and needs of collectives and locks; see core/awaiting.h. */
#ifndef PCNTR_SHMEM_STEPS_H
#define PCNTR_SHMEM_STEPS_H

#include "core/thread.h"

#pragma GCC visibility push(hidden)

/* An active set, or the members of a team. */
struct pcntr_shmem_set {
    int first;
    int stride;
    int size;
};

#define PCNTR_WORLD ((struct pcntr_shmem_set){0, 1, pcntr_process.pes})
#define PCNTR_SET(first, log_stride, size) ((struct pcntr_shmem_set){first, 1 << ((log_stride)&31), size})

/* Of size 0 for an invalid team. */
struct pcntr_shmem_set pcntr_shmem_team(void *team);

/* Before a team is destroyed, after which the library can reuse the handle. */
void pcntr_shmem_forget_teams(void);

/* The same on all its members. */
uint64_t pcntr_shmem_set_key(struct pcntr_shmem_set set);

/* At init, so that a PE that is late for the first barrier is missed. */
void pcntr_shmem_steps_start(void);

/* For `root`: the call needs every member, or may need any. */
enum { PCNTR_EVERYONE = -1, PCNTR_SOME = -2 };

/* Before a collective call. `root` is a broadcast's, as a rank in the set. */
void pcntr_shmem_meet(struct pcntr_thread *thread, struct pcntr_shmem_set set, int root);

/* After a symmetric allocation. */
void pcntr_shmem_allocated(const void *memory);

/* The same on all PEs. */
uint64_t pcntr_shmem_lock_key(const volatile void *lock);

/* Before a call that tries to take the lock, and after one that has taken or released it. */
void pcntr_shmem_await_lock(struct pcntr_thread *thread, const volatile void *lock);
void pcntr_shmem_lock_toggled(struct pcntr_thread *thread, const volatile void *lock);

/* For the table. These declare `set`. In a collective this PE gives or gets `bytes`. */
#define PCNTR_MEET(members)                                                                                            \
    struct pcntr_shmem_set set = members;                                                                              \
    pcntr_shmem_meet(thread, set, PCNTR_EVERYONE)

#define PCNTR_COLLECTIVE(members, root, bytes)                                                                         \
    struct pcntr_shmem_set set = members;                                                                              \
    pcntr_shmem_meet(thread, set, root);                                                                               \
    pcntr_payload_count(set.size > 0 ? pcntr_payload_of(pcntr_current_site(thread)) : NULL, (uint64_t)(bytes), false)

#pragma GCC visibility pop

#endif
