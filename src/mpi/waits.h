/* The synchronization calls of MPI, as records of the core. `timed` says whether the thread has a wait log; it is a
 * constant in each wrapper. */
#ifndef PCNTR_MPI_WAITS_H
#define PCNTR_MPI_WAITS_H

#include "core/epochs.h"
#include "core/events.h"
#include "mpi/communicators.h"
#include "mpi/groups.h"

#pragma GCC visibility push(hidden)

/* After a call on a whole window has succeeded. */
#define PCNTR_SYNC_WINDOW(event, window, detail)                                                                       \
    if (timed)                                                                                                         \
    pcntr_epochs_synchronized(thread, PCNTR_HANDLE(window), PCNTR_ROW_##event, PCNTR_ALL_RANKS, detail)

/* After one on a rank, which can be MPI_PROC_NULL. */
#define PCNTR_SYNC_RANK(event, window, rank, detail)                                                                   \
    if (timed && (rank) >= 0)                                                                                          \
    pcntr_epochs_synchronized(thread, PCNTR_HANDLE(window), PCNTR_ROW_##event, rank, detail)

/* For subscribers, with or without a wait log. */
#define PCNTR_EPOCH(edge, epoch, window, rank)                                                                         \
    pcntr_publish_epoch(PCNTR_EVENT_EPOCH_##edge, PCNTR_HANDLE(window), PCNTR_##epoch##_EPOCH, rank)

PCNTR_INLINE void pcntr_mpi_publish_fence(MPI_Win window, int assertions)
{
    if (!pcntr_is_wanted(PCNTR_EVENT_EPOCH_BEGIN | PCNTR_EVENT_EPOCH_END))
        return;
    PCNTR_EPOCH(END, FENCE, window, -1);
    if (!(assertions & MPI_MODE_NOSUCCEED))
        PCNTR_EPOCH(BEGIN, FENCE, window, -1);
}

#define PCNTR_POLLED(succeeded)                                                                                        \
    if (timed)                                                                                                         \
    pcntr_waits_polled(thread, succeeded)

/* After a call that no rank leaves before all have entered it. */
static inline void pcntr_mpi_all_met(struct pcntr_thread *thread, enum pcntr_wait_event event, MPI_Comm handle)
{
    struct pcntr_mpi_communicator *communicator = pcntr_mpi_communicator(handle);
    /* On an intercommunicator a rank waits only for the other group. */
    if (communicator && communicator->key && !communicator->is_inter && communicator->peers->size > 1)
        pcntr_waits_note(thread, &(struct pcntr_wait_record){event, communicator->key, ++communicator->collectives,
                                                             PCNTR_NONE, communicator->peers->size});
}

#pragma GCC visibility pop

#endif
