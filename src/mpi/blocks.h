/* How many separate pieces of memory a datatype describes. All of this is for types that the library has accepted. */
#ifndef PCNTR_MPI_BLOCKS_H
#define PCNTR_MPI_BLOCKS_H

#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

bool pcntr_mpi_is_predefined(MPI_Datatype datatype);

/* In `count` elements. 0 where that is unknown: for distributed arrays, and types that were made with large counts. */
uint64_t pcntr_mpi_count_blocks(int64_t count, MPI_Datatype datatype);

/* Before MPI is finalized. */
void pcntr_mpi_forget_blocks(void);

#pragma GCC visibility pop

#endif
