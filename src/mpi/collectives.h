/* Whom a collective call waits for, and how much this rank gives or gets in it. */
#ifndef PCNTR_MPI_COLLECTIVES_H
#define PCNTR_MPI_COLLECTIVES_H

#include "core/trips.h"
#include "mpi/datatypes.h"
#include "mpi/neighbours.h"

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

/* Takes this rank's step. `root` matters only for the flows that have one. */
PCNTR_INLINE struct pcntr_mpi_collective pcntr_mpi_collective_on(struct pcntr_mpi_communicator *communicator,
                                                                 const struct pcntr_site *site,
                                                                 enum pcntr_mpi_flow flow, int root, bool is_inter)
{
    bool has_root = flow == PCNTR_FROM_ROOT || flow == PCNTR_TO_ROOT;
    bool is_root = is_inter ? root == MPI_ROOT : root == communicator->rank;
    uint64_t step = pcntr_note_meeting(&communicator->meetings, pcntr_take_step(&communicator->meetings.steps), site,
                                       has_root && !is_inter ? root : PCNTR_NO_ROOT);
    struct pcntr_need need = {communicator->key, step, PCNTR_NO_PE, .kind = PCNTR_NEEDS_STEP};
    if (has_root && !is_root) {
        need.peer = pcntr_mpi_pe_of(communicator, root);
        need.key = need.peer == PCNTR_NO_PE ? 0 : need.key;
    }
    /* Both groups of an intercommunicator have its key, but only the other one is needed. */
    if (flow == PCNTR_SOME || flow == (is_root ? PCNTR_FROM_ROOT : PCNTR_TO_ROOT) ||
        (is_inter && flow != PCNTR_NEIGHBOURS && need.peer == PCNTR_NO_PE))
        need.kind = PCNTR_MAY_NEED_STEP;
    return (struct pcntr_mpi_collective){communicator, need, flow == PCNTR_NEIGHBOURS};
}

/* The same for any handle. */
struct pcntr_mpi_collective pcntr_mpi_collective_begins(const struct pcntr_site *site, MPI_Comm handle,
                                                        enum pcntr_mpi_flow flow, int root);

/* Any thread. `neighbours_of` is the communicator of a neighbourhood collective, or else NULL. */
void pcntr_mpi_collective_awaited(struct pcntr_needs *needs, struct pcntr_need need,
                                  const struct pcntr_mpi_communicator *neighbours_of);

/* Both of those, for a call that blocks. */
struct pcntr_mpi_collective pcntr_mpi_meet(struct pcntr_site *site, MPI_Comm handle, enum pcntr_mpi_flow flow,
                                           int root);

#define PCNTR_MEET(handle, flow) pcntr_mpi_meet(site, handle, PCNTR_##flow, 0)

/* Whether a collective can take the fast path. Its site then has the communicator. */
PCNTR_INLINE bool pcntr_collective_is_usual(struct pcntr_site *site, bool searches, MPI_Comm handle,
                                            enum pcntr_mpi_flow flow, int root)
{
    struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    if (searches) {
        const struct pcntr_thread *thread = site->thread;
        struct pcntr_mpi_communicator *communicator = pcntr_mpi_recall_communicator(thread, handle);
        if (PCNTR_UNLIKELY(!communicator || !communicator->is_plain || !thread->needs.capacity ||
                           (flow == PCNTR_NEIGHBOURS && !communicator->neighbours)))
            return false;
        notes->communicator = communicator;
        notes->generation = pcntr_mpi_of(thread)->communicators.generation;
        notes->handle = handle;
    } else if (PCNTR_UNLIKELY(notes->handle != handle) ||
               PCNTR_UNLIKELY(pcntr_differs(&pcntr_mpi_communicator_generation, notes->generation))) {
        return false;
    }
    return (flow != PCNTR_FROM_ROOT && flow != PCNTR_TO_ROOT) ||
           PCNTR_LIKELY((unsigned)root < (unsigned)notes->communicator->peers->size);
}

PCNTR_INLINE struct pcntr_mpi_collective pcntr_usual_collective_begins(const struct pcntr_site *site,
                                                                       enum pcntr_mpi_flow flow, int root)
{
    return pcntr_mpi_collective_on(pcntr_notes_of(site)->communicator, site, flow, root, false);
}

/* For a job on several hosts. */
PCNTR_INLINE void pcntr_mpi_time_meeting(struct pcntr_thread *thread, const struct pcntr_site *site,
                                         const struct pcntr_mpi_collective *collective, enum pcntr_mpi_flow flow,
                                         int root)
{
    const struct pcntr_mpi_communicator *communicator = collective->communicator;
    enum pcntr_role with_root = (flow == PCNTR_FROM_ROOT) == (root == communicator->rank) ? PCNTR_GIVES : PCNTR_NEEDS;
    pcntr_meeting_begins(thread, site, collective->need.key, collective->need.step, communicator->peers->size,
                         flow == PCNTR_ALL ? PCNTR_MEETS : with_root);
}

PCNTR_INLINE struct pcntr_mpi_collective pcntr_usual_meet(struct pcntr_thread *thread, const struct pcntr_site *site,
                                                          enum pcntr_mpi_flow flow, int root)
{
    struct pcntr_mpi_collective collective = pcntr_usual_collective_begins(site, flow, root);
    if (flow == PCNTR_NEIGHBOURS) {
        pcntr_needs_clear(&thread->needs, site);
        pcntr_mpi_collective_awaited(&thread->needs, collective.need, collective.communicator);
    } else {
        pcntr_needs_set_collective(&thread->needs, site, collective.need);
    }
    if (PCNTR_UNLIKELY(pcntr_may_span_hosts) && flow != PCNTR_SOME && flow != PCNTR_NEIGHBOURS)
        pcntr_mpi_time_meeting(thread, site, &collective, flow, root);
    return collective;
}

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
    bool has_datatypes;
};

PCNTR_INLINE int64_t pcntr_mpi_count_of(const struct pcntr_mpi_blocks *blocks, int at)
{
    if (!blocks->count_size)
        return blocks->count;
    return blocks->count_size == sizeof(int) ? ((const int *)blocks->counts)[at]
                                             : ((const MPI_Count *)blocks->counts)[at];
}

/* The bytes of this rank's block, or of them all. */
PCNTR_INLINE uint64_t pcntr_mpi_own_block(struct pcntr_site *site, bool slow,
                                          const struct pcntr_mpi_collective *collective, struct pcntr_mpi_blocks blocks)
{
    /* A rank that has no neighbour to send to may pass any datatype. */
    if (collective->of_neighbours && !collective->communicator->neighbours->destinations)
        return 0;
    return pcntr_mpi_bytes(site, slow, pcntr_mpi_count_of(&blocks, collective->communicator->rank), blocks.datatype);
}

uint64_t pcntr_mpi_add_up_blocks(struct pcntr_site *site, const struct pcntr_mpi_communicator *communicator,
                                 bool of_neighbours, struct pcntr_mpi_blocks blocks);

PCNTR_INLINE uint64_t pcntr_mpi_all_blocks(struct pcntr_site *site, bool slow,
                                           const struct pcntr_mpi_collective *collective,
                                           struct pcntr_mpi_blocks blocks)
{
    if (collective->of_neighbours || blocks.has_datatypes)
        return pcntr_mpi_add_up_blocks(site, collective->communicator, collective->of_neighbours, blocks);
    int size = collective->communicator->peers->size;
    int64_t elements = blocks.count * size;
    for (int at = 0; blocks.count_size && at < size; at++)
        elements += pcntr_mpi_count_of(&blocks, at);
    return pcntr_mpi_bytes(site, slow, elements, blocks.datatype);
}

/* For the sizes in calls.tbl. */
#define PCNTR_EQUAL(each, type) ((struct pcntr_mpi_blocks){.count = (each), .datatype = (type)})
#define PCNTR_VARIED(array, type)                                                                                      \
    ((struct pcntr_mpi_blocks){.counts = (array), .count_size = sizeof *(array), .datatype = (type)})
#define PCNTR_MIXED(array, types)                                                                                      \
    ((struct pcntr_mpi_blocks){                                                                                        \
        .counts = (array), .count_size = sizeof *(array), .datatypes = (types), .has_datatypes = true})
#define PCNTR_ONE(count, type) pcntr_mpi_bytes(site, slow, count, type)
#define PCNTR_OWN(form, counts, types) pcntr_mpi_own_block(site, slow, &collective, PCNTR_##form(counts, types))
#define PCNTR_TOTAL(form, counts, types) pcntr_mpi_all_blocks(site, slow, &collective, PCNTR_##form(counts, types))

#pragma GCC visibility pop

#endif
