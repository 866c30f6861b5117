/* The steps and needs of MPI-IO's collective calls; see core/awaiting.h. */
#ifndef PCNTR_MPI_FILES_H
#define PCNTR_MPI_FILES_H

#include "mpi/collectives.h"

#pragma GCC visibility push(hidden)

/* After MPI_File_open. `file` is NULL if that failed. */
void pcntr_mpi_file_opened(MPI_Comm handle, const MPI_File *file);
void pcntr_mpi_file_closed(MPI_File file);

/* Before a collective call on any handle. Libraries differ in which of them wait for the other ranks. */
struct pcntr_mpi_collective pcntr_mpi_file_meets(struct pcntr_thread *thread, MPI_File file);

#pragma GCC visibility pop

#endif
