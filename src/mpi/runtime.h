/* The state of the MPI library. */
#ifndef PCNTR_MPI_RUNTIME_H
#define PCNTR_MPI_RUNTIME_H

#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

extern bool pcntr_mpi_threads_run_at_once;

/* The group that PEs are numbered in, for the caller to free. */
bool pcntr_mpi_world_group(MPI_Group *group);

#pragma GCC visibility pop

#endif
