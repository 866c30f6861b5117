/* Counts one-sided operations and their completion. */
#ifndef PCNTR_MPI_TRANSFERS_H
#define PCNTR_MPI_TRANSFERS_H

#include "core/transfer.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

PCNTR_INLINE int pcntr_mpi_leave(struct pcntr_thread *thread, int result)
{
    pcntr_leave(thread);
    return result;
}

struct pcntr_mpi_transfer {
    int64_t count;
    MPI_Datatype datatype;
    int rank;
    MPI_Win window;
    enum pcntr_direction direction;
};

/* Counts before the call is made. Only windows whose errors end the job take this path, so no failed call counts. */
PCNTR_INLINE bool pcntr_mpi_count_fast(struct pcntr_thread *thread, struct pcntr_site *site,
                                       struct pcntr_mpi_transfer transfer, bool switches_windows,
                                       struct pcntr_route *route)
{
    return pcntr_count_fast(thread, site,
                            (struct pcntr_transfer){PCNTR_HANDLE(transfer.window), transfer.rank, transfer.direction,
                                                    (uint64_t)transfer.count, PCNTR_HANDLE(transfer.datatype),
                                                    .typed = true, .switches_contexts = switches_windows},
                            route);
}

/* The slow path, after the call has succeeded. `request` is NULL unless it made one, and `entered_ns` 0 unless
 * the thread has a wait log. */
void pcntr_mpi_count(struct pcntr_site *site, struct pcntr_mpi_transfer transfer, int64_t target_count,
                     MPI_Datatype target_type, const MPI_Request *request, uint64_t entered_ns);

/* `window` is NULL if it is not counted. */
PCNTR_INLINE void pcntr_mpi_complete_rank(struct pcntr_context *window, int rank, enum pcntr_reach reach)
{
    if (window && rank >= 0)
        pcntr_complete_rank(window, rank, reach);
}

PCNTR_INLINE void pcntr_mpi_complete_window(struct pcntr_context *window, enum pcntr_reach reach)
{
    if (window)
        pcntr_complete_window(window, reach);
}

#pragma GCC visibility pop

#endif
