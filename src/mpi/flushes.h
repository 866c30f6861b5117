/* What follows a flush, on the general path and on its shortcuts; see core/flushes.h. */
#ifndef PCNTR_MPI_FLUSHES_H
#define PCNTR_MPI_FLUSHES_H

#include "core/flushes.h"
#include "mpi/handlers.h"
#include "mpi/notes.h"
#include "mpi/transfers.h"
#include "waits/epochs.h"

#pragma GCC visibility push(hidden)

/* After success on the general path. `window` is NULL if it is not counted. */
PCNTR_INLINE void pcntr_mpi_flushed(struct pcntr_thread *thread, struct pcntr_context *window, int rank,
                                    enum pcntr_reach reach, bool timed)
{
    if (!window)
        return;
    bool was_empty =
        !(rank == PCNTR_ALL_RANKS ? pcntr_complete_window(window, reach) : pcntr_complete_rank(window, rank, reach));
    if (timed && !(pcntr_epochs_flushed(thread, window->handle, rank, was_empty) && pcntr_waits_allow_untimed(thread)))
        return;
    struct pcntr_site *site = was_empty || !window->concurrent ? pcntr_busy_site(thread) : NULL;
    if (site && !__atomic_load_n(&window->ranks_locked, __ATOMIC_RELAXED))
        pcntr_offer_flush_shortcut(site, was_empty);
}

/* Ends a flush of one rank on the fast path, and gives back what it has `returned`. */
PCNTR_INLINE int pcntr_flush_ends(const struct pcntr_site *site, int returned, enum pcntr_reach reach)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_result(returned) || site->target < 0))
        return pcntr_mpi_leave(site->thread, returned);
    pcntr_mpi_flushed(site->thread, pcntr_notes_of(site)->window, site->target, reach, false);
    return pcntr_mpi_succeed(site);
}

PCNTR_INLINE bool pcntr_mpi_flushes_idle(struct pcntr_thread *thread, const struct pcntr_site *site, MPI_Win window,
                                         enum pcntr_reach reach)
{
    return pcntr_flushes_idle(site, PCNTR_HANDLE(window), reach) && !pcntr_count_down(&thread->untimed_flushes);
}

/* Returns `result`. */
static __attribute__((noinline, unused)) int pcntr_mpi_time_flush_late(const struct pcntr_site *site, bool of_all,
                                                                       int result)
{
    struct pcntr_thread *thread = site->thread;
    if (thread->waits && result == MPI_SUCCESS && (of_all || site->target >= 0)) {
        pcntr_waits_return_untimed(thread);
        pcntr_epochs_flushed(thread, site->shard->handle, of_all ? PCNTR_ALL_RANKS : site->target, true);
    }
    return result;
}

/* An idle window can have any error handler, so the call may have failed. Returns `result`. */
PCNTR_INLINE int pcntr_mpi_flushed_idle(const struct pcntr_site *site, bool of_all, int result)
{
    (void)pcntr_mpi_result(result);
    return PCNTR_UNLIKELY(!pcntr_differs(&site->shortcut.open_for, 0)) ? pcntr_mpi_time_flush_late(site, of_all, result)
                                                                       : result;
}

#pragma GCC visibility pop

#endif
