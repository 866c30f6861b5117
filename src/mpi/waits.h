/* The synchronization calls of MPI, as records of the core. `timed` says whether the thread has a wait log; it is a
 * constant in each wrapper. */
#ifndef PCNTR_MPI_WAITS_H
#define PCNTR_MPI_WAITS_H

#include "core/events.h"
#include "mpi/collectives.h"
#include "mpi/groups.h"
#include "waits/epochs.h"

#pragma GCC visibility push(hidden)

/* After a call on a whole window has succeeded. */
#define PCNTR_SYNC_WINDOW(event, window, detail)                                                                       \
    if (timed)                                                                                                         \
    pcntr_epochs_synchronized(thread, PCNTR_HANDLE(window), PCNTR_ROW_##event, PCNTR_ALL_RANKS, detail)

/* After one on a rank, which can be MPI_PROC_NULL. */
#define PCNTR_SYNC_RANK(event, window, rank, detail)                                                                   \
    if (timed && (rank) >= 0)                                                                                          \
    pcntr_epochs_synchronized(thread, PCNTR_HANDLE(window), PCNTR_ROW_##event, rank, detail)

/* For subscribers, who keep every call on the `slow` path. */
#define PCNTR_EPOCH(edge, epoch, window, rank)                                                                         \
    if (slow)                                                                                                          \
    pcntr_publish_epoch(PCNTR_EVENT_EPOCH_##edge, PCNTR_HANDLE(window), PCNTR_##epoch##_EPOCH, rank)

PCNTR_INLINE void pcntr_mpi_publish_fence(bool slow, MPI_Win window, int assertions)
{
    PCNTR_EPOCH(END, FENCE, window, -1);
    if (!(assertions & MPI_MODE_NOSUCCEED)) {
        PCNTR_EPOCH(BEGIN, FENCE, window, -1);
    }
}

#define PCNTR_POLLED(succeeded)                                                                                        \
    pcntr_site_polled(site, succeeded);                                                                                \
    if (timed)                                                                                                         \
    pcntr_waits_polled(thread, succeeded)

/* After a blocking collective. No rank leaves a barrier or an allreduce before all have entered it. */
static inline void pcntr_mpi_met(struct pcntr_thread *thread, enum pcntr_wait_event event,
                                 const struct pcntr_mpi_collective *collective)
{
    const struct pcntr_mpi_communicator *communicator = collective->communicator;
    /* On an intercommunicator a rank waits only for the other group. */
    if (communicator && communicator->key && !communicator->is_inter && communicator->peers->size > 1 &&
        !collective->of_neighbours)
        pcntr_waits_note(thread, &(struct pcntr_wait_record){event, communicator->key, collective->need.step,
                                                             collective->need.peer, communicator->peers->size});
}

#pragma GCC visibility pop

#endif
