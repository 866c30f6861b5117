/* The steps and needs of a window's synchronization calls; see core/awaiting.h. */
#ifndef PCNTR_MPI_WINDOW_STEPS_H
#define PCNTR_MPI_WINDOW_STEPS_H

#include "core/context.h"
#include "mpi/compat.h"
#include "mpi/thread.h"

#pragma GCC visibility push(hidden)

/* Once the window is a context, and once it no longer is. `steps` can be NULL. */
void pcntr_window_steps_start(struct pcntr_context *window);
void pcntr_window_steps_end(struct pcntr_window_steps *steps);

/* Before a call on a window. NULL if that is not counted, which the functions below accept. */
PCNTR_INLINE struct pcntr_context *pcntr_mpi_window(struct pcntr_thread *thread, MPI_Win handle)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, PCNTR_HANDLE(handle));
    return shard ? shard->context : NULL;
}

/* Before a fence, or before the window is freed. */
void pcntr_window_meets(struct pcntr_thread *thread, struct pcntr_context *window, enum pcntr_need_kind kind);

/* After MPI_Win_post, and before MPI_Win_wait or MPI_Win_test. */
void pcntr_window_posted(struct pcntr_context *window, MPI_Group origins);
void pcntr_window_awaits_origins(struct pcntr_thread *thread, struct pcntr_context *window);

/* Before and after MPI_Win_start, and MPI_Win_complete. */
void pcntr_window_starting(struct pcntr_thread *thread, struct pcntr_context *window, MPI_Group targets);
void pcntr_window_started(struct pcntr_context *window, MPI_Group targets);
void pcntr_window_completing(struct pcntr_thread *thread, struct pcntr_context *window);
void pcntr_window_completed(struct pcntr_context *window);

/* Before and after MPI_Win_lock, and after MPI_Win_unlock. */
void pcntr_window_locking(struct pcntr_thread *thread, struct pcntr_context *window, int rank, bool exclusive);
void pcntr_window_locked(const struct pcntr_thread *thread, struct pcntr_context *window, int rank, bool exclusive);
void pcntr_window_unlocked(struct pcntr_context *window, int rank);

/* Before MPI_Win_lock_all and MPI_Win_unlock_all, and after either. */
void pcntr_window_awaits_all_locks(struct pcntr_thread *thread, struct pcntr_context *window);
void pcntr_window_toggled_all_locks(const struct pcntr_thread *thread, struct pcntr_context *window);

void pcntr_window_awaits_lock(struct pcntr_thread *thread, struct pcntr_context *window, int rank);

/* Before a flush or unlock of one rank. It needs that rank's progress, and its lock if the library takes that late. */
PCNTR_INLINE struct pcntr_context *pcntr_mpi_window_at(struct pcntr_thread *thread, MPI_Win handle, int rank)
{
    struct pcntr_site *site = (struct pcntr_site *)thread->marker;
    pcntr_site_aim(site, rank);
    struct pcntr_context *window = PCNTR_LIKELY(!pcntr_differs(&site->shard->fast_handle, PCNTR_HANDLE(handle)))
                                       ? site->shard->context
                                       : pcntr_mpi_window(thread, handle);
    if (window && PCNTR_UNLIKELY(__atomic_load_n(&window->ranks_locked, __ATOMIC_RELAXED)))
        pcntr_window_awaits_lock(thread, window, rank);
    return window;
}

#define PCNTR_WINDOW(handle) struct pcntr_context *window = pcntr_mpi_window(thread, handle)
#define PCNTR_WINDOW_AT(handle, rank) struct pcntr_context *window = pcntr_mpi_window_at(thread, handle, rank)

#pragma GCC visibility pop

#endif
