/* Windows, as contexts of the core. */
#ifndef PCNTR_MPI_WINDOWS_H
#define PCNTR_MPI_WINDOWS_H

#include "core/context.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

void pcntr_mpi_window_made(struct pcntr_thread *thread, MPI_Win window, MPI_Comm handle, const char *kind);

/* Noted before MPI_Win_free, which clears the handle and can give it to another thread's new window. */
struct pcntr_mpi_going {
    uintptr_t handle;
    uint64_t serial;
    uint64_t key;
    int size;
    struct pcntr_window_steps *steps;
};

struct pcntr_mpi_going pcntr_mpi_window_going(struct pcntr_thread *thread, const MPI_Win *window);
void pcntr_mpi_window_gone(struct pcntr_thread *thread, struct pcntr_mpi_going going);

void pcntr_mpi_window_handles_errors(MPI_Win window, MPI_Errhandler handler);
void pcntr_mpi_window_queried(MPI_Win window, int rank);

#pragma GCC visibility pop

#endif
