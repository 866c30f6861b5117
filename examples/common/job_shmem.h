#ifndef JOB_SHMEM_H
#define JOB_SHMEM_H

#include "job.h"

#include <shmem.h>

/* A link check would not do: Open MPI 5 exports the 1.5 functions, but most of them do nothing. */
#define HAVE_OPENSHMEM_1_5 (SHMEM_MAJOR_VERSION > 1 || SHMEM_MINOR_VERSION >= 5)

/* Collective: zeroed symmetric memory that other PEs may write at once. */
void *job_symmetric(size_t count, size_t size);

#endif
