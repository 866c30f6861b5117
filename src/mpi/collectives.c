#include "mpi/collectives.h"

#include "base/memory.h"
#include "core/trips.h"
#include "mpi/library.h"
#include "mpi/neighbours.h"
#include "mpi/thread.h"

static void narrow(struct pcntr_mpi_collective *collective, enum pcntr_mpi_flow flow, int root)
{
    const struct pcntr_mpi_communicator *communicator = collective->communicator;
    struct pcntr_need *need = &collective->need;
    bool has_root = flow == PCNTR_FROM_ROOT || flow == PCNTR_TO_ROOT;
    bool is_root = communicator->is_inter ? root == MPI_ROOT : root == communicator->rank;
    if (has_root && !is_root) {
        need->peer = pcntr_mpi_pe_of(communicator, root);
        need->key = need->peer == PCNTR_NO_PE ? 0 : need->key;
    }
    /* Both groups of an intercommunicator have its key, but only the other one is needed. */
    if (flow == PCNTR_SOME || flow == (is_root ? PCNTR_FROM_ROOT : PCNTR_TO_ROOT) ||
        (communicator->is_inter && need->peer == PCNTR_NO_PE))
        need->kind = PCNTR_MAY_NEED_STEP;
}

PCNTR_INLINE struct pcntr_mpi_collective begin(MPI_Comm handle, enum pcntr_mpi_flow flow, int root)
{
    struct pcntr_mpi_communicator *communicator = pcntr_mpi_known_communicator(handle);
    struct pcntr_mpi_collective collective = {communicator, .of_neighbours = flow == PCNTR_NEIGHBOURS};
    if (!communicator)
        return collective;
    bool has_root = (flow == PCNTR_FROM_ROOT || flow == PCNTR_TO_ROOT) && !communicator->is_inter;
    uint64_t step = pcntr_note_meeting(&communicator->meetings, pcntr_take_step(&communicator->meetings.steps),
                                       pcntr_marked_site(pcntr_self->marker), has_root ? root : PCNTR_NO_ROOT);
    collective.need = (struct pcntr_need){communicator->key, step, PCNTR_NO_PE, .kind = PCNTR_NEEDS_STEP};
    if (flow == PCNTR_NEIGHBOURS)
        pcntr_mpi_neighbours_of(communicator, handle);
    else if (flow != PCNTR_ALL || communicator->is_inter)
        narrow(&collective, flow, root);
    return collective;
}

struct pcntr_mpi_collective pcntr_mpi_collective_begins(MPI_Comm handle, enum pcntr_mpi_flow flow, int root)
{
    return begin(handle, flow, root);
}

static __attribute__((noinline)) void
await_sources(struct pcntr_thread *thread, const struct pcntr_mpi_communicator *communicator, struct pcntr_need need)
{
    const struct pcntr_mpi_neighbours *neighbours = communicator->neighbours;
    for (int at = 0; neighbours && at < neighbours->sources; at++) {
        need.peer = pcntr_mpi_pe_of(communicator, neighbours->ranks[at]);
        if (need.peer != PCNTR_NO_PE)
            pcntr_needs_add(&thread->needs, need);
    }
    /* Large blocks go only to a rank that has come. */
    need.kind = PCNTR_MAY_NEED_STEP;
    for (int at = 0; neighbours && at < neighbours->destinations; at++) {
        need.peer = pcntr_mpi_pe_of(communicator, neighbours->ranks[neighbours->sources + at]);
        if (need.peer != PCNTR_NO_PE)
            pcntr_needs_add(&thread->needs, need);
    }
}

PCNTR_INLINE void await(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective)
{
    if (!collective->need.key)
        pcntr_needs_add_unknown(&thread->needs);
    else if (collective->of_neighbours)
        await_sources(thread, collective->communicator, collective->need);
    else
        pcntr_needs_add_collective(&thread->needs, collective->need);
}

void pcntr_mpi_collective_awaited(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective)
{
    await(thread, collective);
}

static void time_meeting(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective,
                         enum pcntr_mpi_flow flow, int root)
{
    const struct pcntr_mpi_communicator *communicator = collective->communicator;
    if (!collective->need.key || communicator->is_inter || flow == PCNTR_SOME || flow == PCNTR_NEIGHBOURS)
        return;
    enum pcntr_role with_root = (flow == PCNTR_FROM_ROOT) == (root == communicator->rank) ? PCNTR_GIVES : PCNTR_NEEDS;
    pcntr_meeting_begins(thread, collective->need.key, collective->need.step, communicator->peers->size,
                         flow == PCNTR_ALL ? PCNTR_MEETS : with_root);
}

struct pcntr_mpi_collective pcntr_mpi_meet(struct pcntr_thread *thread, MPI_Comm handle, enum pcntr_mpi_flow flow,
                                           int root)
{
    pcntr_begin_needs(thread);
    struct pcntr_mpi_collective collective = begin(handle, flow, root);
    await(thread, &collective);
    if (PCNTR_UNLIKELY(pcntr_may_span_hosts))
        time_meeting(thread, &collective, flow, root);
    return collective;
}

struct pcntr_mpi_lasting_collective pcntr_mpi_collective_lasts(struct pcntr_mpi_collective call, bool is_persistent,
                                                               const uint64_t *bytes)
{
    struct pcntr_mpi_lasting_collective collective = {call, .bytes = bytes ? *bytes : 0, .has_size = bytes};
    pcntr_mpi_communicator_hold(call.communicator);
    if (call.need.kind == PCNTR_NEEDS_STEP)
        collective.call.need.kind = PCNTR_NEEDS_POSTED;
    if (!is_persistent)
        return collective;
    uint64_t key = call.communicator->key ? pcntr_hash(~call.communicator->key, call.need.step) : 0;
    collective.starts = pcntr_allocate(sizeof *collective.starts);
    if (collective.starts)
        pcntr_steps_start(collective.starts, key, PCNTR_COUNTS_EPOCHS);
    collective.call.need.key = collective.starts && call.need.key ? key : 0;
    return collective;
}

void pcntr_mpi_collective_starts(struct pcntr_thread *thread, struct pcntr_mpi_lasting_collective *collective)
{
    if (collective->starts)
        collective->call.need.step = pcntr_take_step(collective->starts);
    if (collective->has_size)
        pcntr_payload_count(pcntr_payload_of(pcntr_current_site(thread)), collective->bytes,
                            pcntr_mpi_threads_run_at_once);
}

void pcntr_mpi_collective_drop(const struct pcntr_mpi_lasting_collective *collective)
{
    if (collective->starts)
        pcntr_steps_end(collective->starts);
    pcntr_free(collective->starts);
    pcntr_mpi_communicator_release(collective->call.communicator);
}

static int64_t count_of(const struct pcntr_mpi_blocks *blocks, int at)
{
    if (!blocks->counts)
        return blocks->count;
    return blocks->count_size == sizeof(int) ? ((const int *)blocks->counts)[at]
                                             : ((const MPI_Count *)blocks->counts)[at];
}

uint64_t pcntr_mpi_own_block(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective,
                             struct pcntr_mpi_blocks blocks)
{
    /* A rank that has no neighbour to send to may pass any datatype. */
    if (collective->of_neighbours && !collective->communicator->neighbours->destinations)
        return 0;
    return pcntr_mpi_bytes(thread, count_of(&blocks, collective->communicator->rank), blocks.datatype);
}

uint64_t pcntr_mpi_all_blocks(struct pcntr_thread *thread, const struct pcntr_mpi_collective *collective,
                              struct pcntr_mpi_blocks blocks)
{
    const struct pcntr_mpi_neighbours *neighbours =
        collective->of_neighbours ? collective->communicator->neighbours : NULL;
    int size = neighbours ? neighbours->destinations : collective->communicator->peers->size;
    if (!neighbours && !blocks.counts)
        return pcntr_mpi_bytes(thread, blocks.count * size, blocks.datatype);
    uint64_t bytes = 0;
    int64_t elements = 0;
    for (int at = 0; at < size; at++) {
        if (neighbours && neighbours->ranks[neighbours->sources + at] == MPI_PROC_NULL)
            continue;
        if (blocks.datatypes)
            bytes += pcntr_mpi_bytes(thread, count_of(&blocks, at), blocks.datatypes[at]);
        else
            elements += count_of(&blocks, at);
    }
    return bytes + pcntr_mpi_bytes(thread, elements, blocks.datatype);
}
