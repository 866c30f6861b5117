/* The depth of the unexpected and posted queues, from MPI_T. The collector only asks for a reading. A thread of the
 * program takes it, inside a call of its own, so it is safe at every thread level and drives no progress. */
#ifndef PCNTR_MPI_QUEUES_H
#define PCNTR_MPI_QUEUES_H

#include "core/cell.h"

#pragma GCC visibility push(hidden)

extern bool pcntr_mpi_queues_due;

void pcntr_mpi_read_queues(void);

PCNTR_INLINE void pcntr_mpi_watch_queues(void)
{
    if (PCNTR_UNLIKELY(PCNTR_LOAD(pcntr_mpi_queues_due)))
        pcntr_mpi_read_queues();
}

#pragma GCC visibility pop

#endif
