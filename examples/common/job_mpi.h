#ifndef JOB_MPI_H
#define JOB_MPI_H

#include "job.h"

#include <mpi.h>

/* Collective: a window of zeroed memory, addressed in bytes, that other ranks may write at once. */
void *job_window(size_t bytes, MPI_Win *window);

#endif
