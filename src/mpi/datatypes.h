/* The sizes of buffers. */
#ifndef PCNTR_MPI_DATATYPES_H
#define PCNTR_MPI_DATATYPES_H

#include "core/thread.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* For a datatype that the library has accepted, since asking about another would call an error handler. Unless the
 * call is a transfer, this also samples its blocks. */
uint64_t pcntr_mpi_bytes(struct pcntr_thread *thread, int64_t count, MPI_Datatype datatype);

#pragma GCC visibility pop

#endif
