#include "mpi/wrapper.h"

static bool is_predefined(MPI_Datatype datatype)
{
    int combiner = MPI_UNDEFINED;
#if MPI_VERSION >= 4
    /* The int form is an error for a type made with large counts. */
    MPI_Count integers, addresses, counts, datatypes;
    REAL(Type_get_envelope_c)(datatype, &integers, &addresses, &counts, &datatypes, &combiner);
#else
    int integers, addresses, datatypes;
    REAL(Type_get_envelope)(datatype, &integers, &addresses, &datatypes, &combiner);
#endif
    return combiner == MPI_COMBINER_NAMED;
}

static uint64_t size_of(struct pcntr_site *site, MPI_Datatype datatype)
{
    if (site && site->datatype == PCNTR_HANDLE(datatype))
        return site->datatype_size;
    MPI_Count size = 0;
    if (datatype == MPI_DATATYPE_NULL || REAL(Type_size_x)(datatype, &size) != MPI_SUCCESS || size < 0)
        return 0;
    /* A derived type is asked every time, since its handle can be freed and come back with another size. */
    if (site && is_predefined(datatype)) {
        site->datatype = PCNTR_HANDLE(datatype);
        site->datatype_size = (uint64_t)size;
    }
    return (uint64_t)size;
}

uint64_t pcntr_mpi_bytes(struct pcntr_thread *thread, int64_t count, MPI_Datatype datatype)
{
    return count > 0 ? (uint64_t)count * size_of(thread->current, datatype) : 0;
}

void pcntr_mpi_count(struct pcntr_thread *thread, struct pcntr_mpi_transfer transfer, const MPI_Request *request,
                     uint64_t entered_ns)
{
    if (transfer.rank == MPI_PROC_NULL)
        return;
    if (entered_ns)
        pcntr_epochs_transferred(thread, PCNTR_HANDLE(transfer.window), transfer.rank, entered_ns);
    uint64_t bytes = pcntr_mpi_bytes(thread, transfer.count, transfer.datatype);
    struct pcntr_route route =
        pcntr_count_transfer(thread, PCNTR_HANDLE(transfer.window), transfer.rank, transfer.direction, bytes);
    if (request && route.shard)
        pcntr_mpi_request_made(request, pcntr_ticket_of(route.shard, route.peer, transfer.direction));
}
