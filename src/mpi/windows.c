#include "mpi/windows.h"

#include "base/settings.h"
#include "mpi/communicators.h"
#include "mpi/components.h"
#include "mpi/library.h"
#include "mpi/window_steps.h"
#include "waits/epochs.h"

/* Whether transfers must take the slow path, which counts a call only once it has succeeded, and can time it. */
static bool needs_care(MPI_Errhandler handler)
{
    return handler != MPI_ERRORS_ARE_FATAL || pcntr_settings()->waits;
}

void pcntr_mpi_window_made(struct pcntr_thread *thread, MPI_Win window, MPI_Comm handle, const char *kind)
{
    const struct pcntr_mpi_communicator *communicator = pcntr_mpi_communicator(handle);
    if (!communicator)
        return;
    pcntr_mpi_components_note_window(window);
    MPI_Errhandler handler;
    bool careful = true;
    if (REAL(Win_get_errhandler)(window, &handler) == MPI_SUCCESS) {
        careful = needs_care(handler);
        REAL(Errhandler_free)(&handler);
    }
    pcntr_context_open(&(struct pcntr_context_plan){.handle = PCNTR_HANDLE(window),
                                                    .scope = PCNTR_WIN,
                                                    .kind = kind,
                                                    .group = pcntr_group_share(communicator->peers),
                                                    .key = pcntr_mpi_next_child(handle),
                                                    .concurrent = pcntr_mpi_threads_run_at_once,
                                                    .careful = careful});
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(PCNTR_HANDLE(window));
    pcntr_unlock();
    if (context)
        pcntr_window_steps_start(context);
    if (thread->waits)
        pcntr_epochs_synchronized(thread, PCNTR_HANDLE(window), PCNTR_ROW_CREATE, PCNTR_ALL_RANKS, PCNTR_NONE);
}

struct pcntr_mpi_going pcntr_mpi_window_going(struct pcntr_thread *thread, const MPI_Win *window)
{
    struct pcntr_mpi_going going = {.handle = window ? PCNTR_HANDLE(*window) : PCNTR_NO_HANDLE};
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(going.handle);
    if (context)
        going =
            (struct pcntr_mpi_going){going.handle, context->serial, context->key, context->group->size, context->steps};
    pcntr_unlock();
    pcntr_window_meets(thread, pcntr_marked_site(thread->marker), context, PCNTR_NEEDS_STEP);
    return going;
}

void pcntr_mpi_window_gone(struct pcntr_thread *thread, struct pcntr_mpi_going going)
{
    if (thread->waits && going.serial)
        pcntr_waits_note(thread, &(struct pcntr_wait_record){PCNTR_ROW_FREE, going.key, 0, PCNTR_NONE, going.size});
    pcntr_context_close(going.handle, going.serial);
    pcntr_window_steps_end(going.steps);
}

void pcntr_mpi_window_handles_errors(MPI_Win window, MPI_Errhandler handler)
{
    pcntr_context_set_careful(PCNTR_HANDLE(window), needs_care(handler));
}

void pcntr_mpi_window_queried(MPI_Win window, int rank)
{
    pcntr_lock();
    const struct pcntr_context *context = pcntr_context_find(PCNTR_HANDLE(window));
    const struct pcntr_group *group = context ? context->group : NULL;
    pcntr_unlock();
    /* MPI_PROC_NULL asks for the start of the whole segment. */
    bool own = group && (group->size == 1 ||
                         (rank >= 0 && rank < group->size && pcntr_group_pe(group, rank) == pcntr_process.pe));
    if (!own)
        pcntr_note_direct_access("MPI_Win_shared_query");
}
