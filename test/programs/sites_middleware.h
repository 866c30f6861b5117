#ifndef TEST_SITES_MIDDLEWARE_H
#define TEST_SITES_MIDDLEWARE_H

#include <mpi.h>

/* Returns how many puts it has made. */
int layer_put(const long *values, int count, int rank, MPI_Win window);

static inline __attribute__((always_inline)) void inlined_get(long *value, int rank, MPI_Win window)
{
    MPI_Get(value, 1, MPI_LONG, rank, 512, 1, MPI_LONG, window); /* site: inlined */
}

#endif
