#include "mpi/transfers.h"

#include "core/examine.h"
#include "mpi/blocks.h"
#include "mpi/requests.h"
#include "waits/epochs.h"

void pcntr_mpi_count(struct pcntr_thread *thread, struct pcntr_mpi_transfer transfer, int64_t target_count,
                     MPI_Datatype target_type, const MPI_Request *request, uint64_t entered_ns)
{
    if (transfer.rank == MPI_PROC_NULL)
        return;
    if (entered_ns)
        pcntr_epochs_transferred(thread, PCNTR_HANDLE(transfer.window), transfer.rank, entered_ns);
    uint64_t bytes = pcntr_mpi_bytes(thread, transfer.count, transfer.datatype);
    struct pcntr_route route =
        pcntr_count_transfer(thread, PCNTR_HANDLE(transfer.window), transfer.rank, transfer.direction, bytes);
    struct pcntr_site *site = pcntr_current_site(thread);
    uintptr_t predefined = site ? site->source_cache[PCNTR_ELEMENT_TYPE] : PCNTR_NO_HANDLE;
    if ((PCNTR_HANDLE(transfer.datatype) != predefined || PCNTR_HANDLE(target_type) != predefined) && bytes &&
        route.shard && pcntr_site_is_examined(site))
        pcntr_site_note_blocks(site,
                               pcntr_max(pcntr_mpi_count_blocks(transfer.count, transfer.datatype),
                                         pcntr_mpi_count_blocks(target_count, target_type)),
                               bytes);
    if (request && route.shard)
        pcntr_mpi_request_made(request, pcntr_ticket_of(route.shard, route.peer, transfer.direction));
}
