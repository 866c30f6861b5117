/* Whom a collective call waits for, and how much this rank gives or gets in it. */
#ifndef PCNTR_MPI_COLLECTIVES_H
#define PCNTR_MPI_COLLECTIVES_H

#include "mpi/communicators.h"
#include "mpi/datatypes.h"

#pragma GCC visibility push(hidden)

/* Whose entry a call needs before it can end. */
enum pcntr_mpi_flow {
    PCNTR_ALL,       /* every rank's */
    PCNTR_SOME,      /* that of some ranks, which depend on the counts or on the library */
    PCNTR_FROM_ROOT, /* the root's. The root itself may need the others */
    PCNTR_TO_ROOT,   /* the root needs every rank's. The others may need the root */
    PCNTR_NEIGHBOURS,
};

struct pcntr_mpi_collective {
    struct pcntr_mpi_communicator *communicator; /* NULL if pcntr does not know it */
    struct pcntr_need need;                      /* its key is 0 if there is none */
    bool of_neighbours;                          /* the need applies to each source among them */
};

/* Before the call. Takes this rank's step. `root` matters only for the flows that have one. */
struct pcntr_mpi_collective pcntr_mpi_collective_begins(MPI_Comm handle, enum pcntr_mpi_flow flow, int root);

/* Adds its needs to the thread's. */
void pcntr_mpi_collective_awaited(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective);

/* Both of those, for a call that blocks. */
struct pcntr_mpi_collective pcntr_mpi_meet(struct pcntr_thread *thread, MPI_Comm handle, enum pcntr_mpi_flow flow,
                                           int root);

#define PCNTR_MEET(handle, flow) pcntr_mpi_meet(thread, handle, PCNTR_##flow, 0)

/* A non-blocking or persistent collective. */
struct pcntr_mpi_lasting_collective {
    struct pcntr_mpi_collective call;
    struct pcntr_steps *starts; /* of a persistent one, since ranks may start several in different orders */
    uint64_t bytes;
    bool has_size;
};

/* After the call that made its request. `bytes` is NULL if the size is unknown. The result must be dropped. */
struct pcntr_mpi_lasting_collective pcntr_mpi_collective_lasts(struct pcntr_mpi_collective call, bool is_persistent,
                                                               const uint64_t *bytes);
void pcntr_mpi_collective_starts(struct pcntr_thread *thread, struct pcntr_mpi_lasting_collective *collective);
void pcntr_mpi_collective_drop(const struct pcntr_mpi_lasting_collective *collective);

/* Whether the sizes below may be asked for after a call that succeeded. On an intercommunicator they stay unknown. */
PCNTR_INLINE bool pcntr_mpi_has_size(const struct pcntr_mpi_collective *collective)
{
    const struct pcntr_mpi_communicator *communicator = collective->communicator;
    return communicator && !communicator->is_inter && (!collective->of_neighbours || communicator->neighbours);
}

/* The blocks of a buffer, one for each rank or neighbour. */
struct pcntr_mpi_blocks {
    int64_t count;      /* of each block, unless there are `counts` */
    const void *counts; /* of int or of MPI_Count */
    size_t count_size;
    MPI_Datatype datatype; /* of each block, unless there are `datatypes` */
    const MPI_Datatype *datatypes;
};

/* The bytes of this rank's block, or of them all. */
uint64_t pcntr_mpi_own_block(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective,
                             struct pcntr_mpi_blocks blocks);
uint64_t pcntr_mpi_all_blocks(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective,
                              struct pcntr_mpi_blocks blocks);

/* For the sizes in calls.tbl. */
#define PCNTR_EQUAL(each, type) ((struct pcntr_mpi_blocks){.count = (each), .datatype = (type)})
#define PCNTR_VARIED(array, type)                                                                                      \
    ((struct pcntr_mpi_blocks){.counts = (array), .count_size = sizeof *(array), .datatype = (type)})
#define PCNTR_MIXED(array, types)                                                                                      \
    ((struct pcntr_mpi_blocks){.counts = (array), .count_size = sizeof *(array), .datatypes = (types)})
#define PCNTR_ONE(count, type) pcntr_mpi_bytes(thread, count, type)
#define PCNTR_OWN(form, counts, types) pcntr_mpi_own_block(thread, &collective, PCNTR_##form(counts, types))
#define PCNTR_TOTAL(form, counts, types) pcntr_mpi_all_blocks(thread, &collective, PCNTR_##form(counts, types))

#pragma GCC visibility pop

#endif
