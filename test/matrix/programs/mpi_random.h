/* The parts of mpi_random. */
#ifndef TEST_MPI_RANDOM_H
#define TEST_MPI_RANDOM_H

#include <mpi.h>

#include "random.h"

struct communicator {
    MPI_Comm handle;
    int rank, size;
    int world_rank[MOST_PES];
};

/* `count` of `type` hold as much as `elements` of `basic`, and fit in a slot. */
struct payload {
    MPI_Datatype type, basic;
    int count, elements;
    size_t bytes;
};

struct window {
    MPI_Win handle;
    const struct communicator *communicator;
    enum { ALLOCATED, CREATED, DYNAMIC } flavour;
    long *memory;
    MPI_Aint base[MOST_PES];
    /* The same in every epoch, because MPICH 4.0 can hang when the groups of one window change. */
    MPI_Group origins, targets;
    struct traffic issued;
    struct {
        uint64_t pending[2], undelivered, flushes;
    } to[MOST_PES];
};

struct payload draw_payload(uint64_t *stream);
/* Completes the requests by one of the waits or tests. */
void finish_requests(int count, MPI_Request *requests);

void make_window(struct window *window, const struct communicator *communicator);
void free_window(struct window *window);
void run_epoch(struct window *window);

void exchange_messages(const struct communicator *communicator, int round);
void print_messages(void);

#endif
