#include "mpi/transfers.h"

#include "core/examine.h"
#include "mpi/blocks.h"
#include "mpi/requests.h"
#include "waits/epochs.h"

void pcntr_mpi_count(struct pcntr_site *site, struct pcntr_mpi_transfer transfer, int64_t target_count,
                     MPI_Datatype target_type, const MPI_Request *request, uint64_t entered_ns)
{
    struct pcntr_thread *thread = site->thread;
    if (transfer.rank == MPI_PROC_NULL)
        return;
    if (entered_ns)
        pcntr_epochs_transferred(thread, PCNTR_HANDLE(transfer.window), transfer.rank, entered_ns);
    uint64_t bytes = pcntr_mpi_ask_bytes(site, transfer.count, transfer.datatype);
    struct pcntr_route route =
        pcntr_count_transfer(thread, PCNTR_HANDLE(transfer.window), transfer.rank, transfer.direction, bytes);
    if (bytes && route.shard && pcntr_site_is_examined(site) &&
        (target_type != transfer.datatype || !pcntr_mpi_has_plain_datatype(site, target_type)))
        pcntr_site_note_blocks(site,
                               pcntr_max(pcntr_mpi_count_blocks(transfer.count, transfer.datatype),
                                         pcntr_mpi_count_blocks(target_count, target_type)),
                               bytes);
    if (request && route.shard)
        pcntr_mpi_request_made(request, route.shard, route.peer, transfer.direction);
}
