#include "mpi/collectives.h"

struct pcntr_mpi_collective pcntr_mpi_collective_begins(const struct pcntr_site *site, MPI_Comm handle,
                                                        enum pcntr_mpi_flow flow, int root)
{
    struct pcntr_mpi_communicator *communicator = pcntr_mpi_known_communicator(handle);
    if (!communicator)
        return (struct pcntr_mpi_collective){.of_neighbours = flow == PCNTR_NEIGHBOURS};
    /* The fast path takes room for its needs for granted. */
    if (!site->thread->needs.capacity)
        pcntr_needs_grow(&site->thread->needs);
    if (flow == PCNTR_NEIGHBOURS)
        pcntr_mpi_neighbours_of(communicator, handle);
    return pcntr_mpi_collective_on(communicator, site, flow, root, communicator->is_inter);
}

static void await_sources(struct pcntr_needs *needs, const struct pcntr_mpi_communicator *communicator,
                          struct pcntr_need need)
{
    const struct pcntr_mpi_neighbours *neighbours = communicator->neighbours;
    for (int at = 0; neighbours && at < neighbours->sources; at++) {
        need.peer = pcntr_mpi_pe_of(communicator, neighbours->ranks[at]);
        if (need.peer != PCNTR_NO_PE)
            pcntr_needs_add(needs, need);
    }
    /* Large blocks go only to a rank that has come. */
    need.kind = PCNTR_MAY_NEED_STEP;
    for (int at = 0; neighbours && at < neighbours->destinations; at++) {
        need.peer = pcntr_mpi_pe_of(communicator, neighbours->ranks[neighbours->sources + at]);
        if (need.peer != PCNTR_NO_PE)
            pcntr_needs_add(needs, need);
    }
}

void pcntr_mpi_collective_awaited(struct pcntr_needs *needs, struct pcntr_need need,
                                  const struct pcntr_mpi_communicator *neighbours_of)
{
    if (!need.key)
        pcntr_needs_add_unknown(needs);
    else if (neighbours_of)
        await_sources(needs, neighbours_of, need);
    else
        pcntr_needs_add_collective(needs, need);
}

struct pcntr_mpi_collective pcntr_mpi_meet(struct pcntr_site *site, MPI_Comm handle, enum pcntr_mpi_flow flow, int root)
{
    struct pcntr_needs *needs = &site->thread->needs;
    pcntr_needs_clear(needs, site);
    struct pcntr_mpi_collective collective = pcntr_mpi_collective_begins(site, handle, flow, root);
    pcntr_mpi_collective_awaited(needs, collective.need, collective.of_neighbours ? collective.communicator : NULL);
    if (pcntr_may_span_hosts && collective.need.key && !collective.communicator->is_inter && flow != PCNTR_SOME &&
        flow != PCNTR_NEIGHBOURS)
        pcntr_mpi_time_meeting(site->thread, site, &collective, flow, root);
    return collective;
}

uint64_t pcntr_mpi_add_up_blocks(struct pcntr_site *site, const struct pcntr_mpi_communicator *communicator,
                                 bool of_neighbours, struct pcntr_mpi_blocks blocks)
{
    const struct pcntr_mpi_neighbours *neighbours = of_neighbours ? communicator->neighbours : NULL;
    int size = neighbours ? neighbours->destinations : communicator->peers->size;
    uint64_t bytes = 0;
    int64_t elements = 0;
    for (int at = 0; at < size; at++) {
        if (neighbours && neighbours->ranks[neighbours->sources + at] == MPI_PROC_NULL)
            continue;
        if (blocks.has_datatypes)
            bytes += pcntr_mpi_ask_bytes(site, pcntr_mpi_count_of(&blocks, at), blocks.datatypes[at]);
        else
            elements += pcntr_mpi_count_of(&blocks, at);
    }
    return bytes + pcntr_mpi_ask_bytes(site, elements, blocks.datatype);
}
