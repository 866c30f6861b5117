/* The rounds of calls_mpi. Each function makes `calls` of them. */
#ifndef BENCH_ROUNDS_MPI_H
#define BENCH_ROUNDS_MPI_H

#include <mpi.h>

#include "loops.h"

enum { MANY_WINDOWS = 1000, SWEPT_WINDOWS = 8 };

/* These are locked for all ranks. */
extern MPI_Win windows[MANY_WINDOWS];

/* One of rank 0 alone, in no epoch. */
extern MPI_Win own_window;

/* Each list ends with a NULL name. */
extern const struct loop one_sided_rounds[];
extern const struct loop two_sided_rounds[];
extern const struct loop collective_rounds[];

#endif
