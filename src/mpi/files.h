/* The bytes of MPI-IO, and the steps and needs of its collective calls; see core/awaiting.h. */
#ifndef PCNTR_MPI_FILES_H
#define PCNTR_MPI_FILES_H

#include "mpi/collectives.h"

#pragma GCC visibility push(hidden)

/* After MPI_File_open. `file` is NULL if that failed. */
void pcntr_mpi_file_opened(MPI_Comm handle, const MPI_File *file);
void pcntr_mpi_file_closed(MPI_File file);

/* Before a collective call on any handle. Libraries differ in which of them wait for the other ranks. */
struct pcntr_mpi_collective pcntr_mpi_file_meets(struct pcntr_thread *thread, MPI_File file);

/* After a read or write. It counts what was asked for, though a read can meet the end of the file. */
#define PCNTR_FILED(count, datatype)                                                                                   \
    pcntr_payload_count(pcntr_payload_of(site), pcntr_mpi_bytes(site, slow, count, datatype), false)

#pragma GCC visibility pop

#endif
