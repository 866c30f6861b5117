/* A rank's neighbours in a communicator's topology. */
#ifndef PCNTR_MPI_NEIGHBOURS_H
#define PCNTR_MPI_NEIGHBOURS_H

#include "mpi/communicators.h"

#pragma GCC visibility push(hidden)

/* Ranks, in the order of a neighbourhood collective's blocks. At the edge of a grid one is MPI_PROC_NULL. */
struct pcntr_mpi_neighbours {
    int sources;
    int destinations;
    int ranks[]; /* the sources, then the destinations */
};

/* Kept with the communicator. NULL if it has no topology. */
const struct pcntr_mpi_neighbours *pcntr_mpi_neighbours_of(struct pcntr_mpi_communicator *communicator,
                                                           MPI_Comm handle);

#pragma GCC visibility pop

#endif
