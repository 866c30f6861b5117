#include "mpi/windows.h"

#include "mpi/groups.h"
#include "mpi/runtime.h"

/* Where a call can fail and return, it is counted only once it has succeeded. */
static bool needs_care(MPI_Errhandler handler)
{
    return handler != MPI_ERRORS_ARE_FATAL;
}

void pcntr_mpi_window_made(MPI_Win window, MPI_Comm communicator, const char *kind)
{
    MPI_Errhandler handler;
    bool careful = true;
    if (REAL(Win_get_errhandler)(window, &handler) == MPI_SUCCESS) {
        careful = needs_care(handler);
        REAL(Errhandler_free)(&handler);
    }
    pcntr_context_open(&(struct pcntr_context_plan){.handle = PCNTR_HANDLE(window),
                                                    .scope = PCNTR_WIN,
                                                    .kind = kind,
                                                    .group = pcntr_mpi_members(communicator),
                                                    .concurrent = pcntr_mpi_threads_run_at_once,
                                                    .careful = careful});
}

struct pcntr_mpi_going pcntr_mpi_window_going(const MPI_Win *window)
{
    uintptr_t handle = window ? PCNTR_HANDLE(*window) : PCNTR_NO_HANDLE;
    return (struct pcntr_mpi_going){handle, pcntr_context_serial(handle)};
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
