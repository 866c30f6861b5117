/* What a receive's status says. Asking the library costs more than all else that pcntr does for a message. So where
 * mpi.h declares the members, and a trial shows that the library fills them as expected, pcntr reads those. */
#ifndef PCNTR_MPI_STATUSES_H
#define PCNTR_MPI_STATUSES_H

#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* Whether the two inline functions below are right. */
extern bool pcntr_mpi_statuses_are_known;

/* Makes the trial, once the library is up. */
void pcntr_mpi_statuses_start(void);

/* The rest of a cancelled receive's status is undefined. */
bool pcntr_mpi_was_cancelled(const MPI_Status *status);
uint64_t pcntr_mpi_bytes_received(const MPI_Status *status);

#ifdef PCNTR_MPI_STATUS_BYTES
PCNTR_INLINE bool pcntr_mpi_known_cancelled(const MPI_Status *status)
{
    return PCNTR_MPI_STATUS_IS_CANCELLED(status);
}

PCNTR_INLINE uint64_t pcntr_mpi_known_bytes(const MPI_Status *status)
{
    return PCNTR_MPI_STATUS_BYTES(status);
}
#else
#define pcntr_mpi_known_cancelled pcntr_mpi_was_cancelled
#define pcntr_mpi_known_bytes pcntr_mpi_bytes_received
#endif

#pragma GCC visibility pop

#endif
