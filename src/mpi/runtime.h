/* The state of the MPI library. */
#ifndef PCNTR_MPI_RUNTIME_H
#define PCNTR_MPI_RUNTIME_H

#include <pthread.h>

#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

extern bool pcntr_mpi_threads_run_at_once;

/* For what only threads inside MPI calls touch. */
static inline void pcntr_mpi_lock(pthread_mutex_t *lock)
{
    if (pcntr_mpi_threads_run_at_once)
        pthread_mutex_lock(lock);
}

static inline void pcntr_mpi_unlock(pthread_mutex_t *lock)
{
    if (pcntr_mpi_threads_run_at_once)
        pthread_mutex_unlock(lock);
}

/* The group that PEs are numbered in, for the caller to free. */
bool pcntr_mpi_world_group(MPI_Group *group);

#pragma GCC visibility pop

#endif
