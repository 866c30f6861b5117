#include "mpi/neighbours.h"

#include "base/log.h"
#include "base/memory.h"

/* With as much room again after the ranks, for weights. */
static struct pcntr_mpi_neighbours *make(int sources, int destinations)
{
    struct pcntr_mpi_neighbours *made =
        pcntr_allocate(sizeof *made + 2 * ((size_t)sources + (size_t)destinations) * sizeof *made->ranks);
    if (made) {
        made->sources = sources;
        made->destinations = destinations;
    } else {
        pcntr_warn_out_of_memory();
    }
    return made;
}

static struct pcntr_mpi_neighbours *of_grid(MPI_Comm handle)
{
    int dimensions = 0;
    REAL(Cartdim_get)(handle, &dimensions);
    int degree = 2 * dimensions;
    struct pcntr_mpi_neighbours *found = make(degree, degree);
    if (!found)
        return NULL;
    for (int at = 0; at < degree; at += 2)
        REAL(Cart_shift)(handle, at / 2, 1, &found->ranks[at], &found->ranks[at + 1]);
    memcpy(found->ranks + degree, found->ranks, (size_t)degree * sizeof *found->ranks);
    return found;
}

static struct pcntr_mpi_neighbours *of_graph(MPI_Comm handle, int rank)
{
    int degree = 0;
    REAL(Graph_neighbors_count)(handle, rank, &degree);
    struct pcntr_mpi_neighbours *found = make(degree, degree);
    if (!found)
        return NULL;
    REAL(Graph_neighbors)(handle, rank, degree, found->ranks);
    memcpy(found->ranks + degree, found->ranks, (size_t)degree * sizeof *found->ranks);
    return found;
}

static struct pcntr_mpi_neighbours *of_distributed_graph(MPI_Comm handle)
{
    int in = 0;
    int out = 0;
    int weighted = 0;
    REAL(Dist_graph_neighbors_count)(handle, &in, &out, &weighted);
    struct pcntr_mpi_neighbours *found = make(in, out);
    if (!found)
        return NULL;
    int *weights = found->ranks + in + out;
    REAL(Dist_graph_neighbors)(handle, in, found->ranks, weights, out, found->ranks + in, weights + in);
    return found;
}

const struct pcntr_mpi_neighbours *pcntr_mpi_neighbours_of(struct pcntr_mpi_communicator *communicator, MPI_Comm handle)
{
    int topology = MPI_UNDEFINED;
    if (communicator->neighbours || communicator->is_inter || REAL(Topo_test)(handle, &topology) != MPI_SUCCESS)
        return communicator->neighbours;
    if (topology == MPI_CART)
        communicator->neighbours = of_grid(handle);
    else if (topology == MPI_GRAPH)
        communicator->neighbours = of_graph(handle, communicator->rank);
    else if (topology == MPI_DIST_GRAPH)
        communicator->neighbours = of_distributed_graph(handle);
    return communicator->neighbours;
}
