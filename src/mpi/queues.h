/* The depth of the unexpected and posted queues, from MPI_T. The collector only asks for a reading. A thread of the
 * program takes it, inside a call of its own, so it is safe at every thread level and drives no progress. */
#ifndef PCNTR_MPI_QUEUES_H
#define PCNTR_MPI_QUEUES_H

#include <pthread.h>

#include "arch/adds.h"

#pragma GCC visibility push(hidden)

/* A reading counts itself among MPI_T's users, and so must not overlap the program's own MPI_T_init_thread or
 * MPI_T_finalize. Those take this to read, since one can call another through a tool. */
extern pthread_rwlock_t pcntr_mpi_tool_lock;

extern uintptr_t pcntr_mpi_queues_due;

void pcntr_mpi_read_queues(void);

PCNTR_INLINE bool pcntr_mpi_queues_are_due(void)
{
    return PCNTR_UNLIKELY(pcntr_differs(&pcntr_mpi_queues_due, false));
}

PCNTR_INLINE void pcntr_mpi_watch_queues(void)
{
    if (pcntr_mpi_queues_are_due())
        pcntr_mpi_read_queues();
}

#pragma GCC visibility pop

#endif
