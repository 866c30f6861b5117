/* The program's own error handlers.
 *
 * From 4.3 on, MPICH returns MPI_SUCCESS from a failed call once the program's own error handler has returned. To tell
 * such a call from one that succeeded, pcntr gives the library a function of its own, which calls the program's. */
#ifndef PCNTR_MPI_HANDLERS_H
#define PCNTR_MPI_HANDLERS_H

#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

#if PCNTR_MPI_MAY_SWALLOW_ERRORS

/* What to give MPI_Comm_create_errhandler or MPI_Win_create_errhandler in place of the program's function. */
pcntr_word pcntr_mpi_observe_handler(pcntr_word function);

/* The error that a handler has been given during the present wrapped call. */
extern PCNTR_THREAD_LOCAL int pcntr_mpi_handled_error;

/* While it is set, the thread's errors are pcntr's own, and the program's handlers do not hear of them. */
extern PCNTR_THREAD_LOCAL bool pcntr_mpi_hides_errors;

/* How a call has ended, given what it `returned`. */
PCNTR_INLINE int pcntr_mpi_result(int returned)
{
    int handled = pcntr_mpi_handled_error;
    if (PCNTR_LIKELY(!handled))
        return returned;
    pcntr_mpi_handled_error = 0;
    return returned ? returned : handled;
}

/* The same without forgetting the error, so that the above must follow. */
#define pcntr_mpi_has_failed(returned) ((returned) | pcntr_mpi_handled_error)

#else
#define pcntr_mpi_has_failed(returned) (returned)
#define pcntr_mpi_result(returned) (returned)
#endif

#pragma GCC visibility pop

#endif
