/* Which MPI library the program has loaded, and what it has started of it. */
#ifndef PCNTR_MPI_LIBRARY_H
#define PCNTR_MPI_LIBRARY_H

#include <pthread.h>

#include "base/cell.h"
#include "base/safe_list.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* As the safe list names it. A library that derives from another has a name of its own. */
extern struct pcntr_subject pcntr_mpi_library;

/* Sets pcntr_mpi_library, and puts the start of the library's own description into `title`, which must last. */
void pcntr_mpi_identify(char *title, size_t capacity);

/* Whether the safe list allows the action on this library. If not, the run says that it was left out. */
bool pcntr_mpi_may(enum pcntr_action action);

/* A session can raise it at any time. */
extern bool pcntr_mpi_threads_run_at_once;

/* For data that threads touch only inside MPI calls, and that so needs no lock below MPI_THREAD_MULTIPLE. */
static inline void pcntr_mpi_lock(pthread_mutex_t *lock)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once))
        pthread_mutex_lock(lock);
}

static inline void pcntr_mpi_unlock(pthread_mutex_t *lock)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once))
        pthread_mutex_unlock(lock);
}

/* During the last finalize, in which the program's callbacks can still make calls. pcntr has no keyvals then. */
extern bool pcntr_mpi_is_ending;

/* Whether MPI_COMM_WORLD can be used, and how many sessions are open. The caller keeps changes apart. */
extern bool pcntr_mpi_has_world;
extern int pcntr_mpi_session_count;

#if MPI_VERSION >= 4
void pcntr_mpi_add_session(MPI_Session session);

/* Returns whether it had been added. */
bool pcntr_mpi_remove_session(MPI_Session session);
#endif

/* The group that PEs are numbered in, for the caller to free. */
bool pcntr_mpi_world_group(MPI_Group *group);

#pragma GCC visibility pop

#endif
