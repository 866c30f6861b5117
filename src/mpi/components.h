/* Which components Open MPI chose, for the metadata. Its control variables hold only what it was allowed to choose. */
#ifndef PCNTR_MPI_COMPONENTS_H
#define PCNTR_MPI_COMPONENTS_H

#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* After init, and after a window has been made. On another library they do nothing. They take the lock. */
void pcntr_mpi_components_note_pml(void);
void pcntr_mpi_components_note_window(MPI_Win window);

#pragma GCC visibility pop

#endif
