/* How a wrapper enters its call. runtime.c also has the wrappers that start and end MPI. */
#ifndef PCNTR_MPI_RUNTIME_H
#define PCNTR_MPI_RUNTIME_H

#include "core/entry.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* Call ids that runtime.c keeps for itself. */
enum { PCNTR_HANDWRITTEN_CALLS = 2 };

/* The program's return address, from the wrapper of a Fortran binding to that of the C function it calls; else 0. The
 * latter clears it, so an exception that unwinds both leaves nothing behind. */
extern PCNTR_THREAD_LOCAL uintptr_t pcntr_mpi_fortran_caller;

/* Of a call that has missed a fast path. As further arguments these would often need a stack frame. */
extern PCNTR_THREAD_LOCAL struct pcntr_mpi_miss {
    union {
        uintptr_t caller;
        struct pcntr_site *site; /* once it has been found */
    };
    bool came_by_pmpi;
} pcntr_mpi_miss;

/* One binding can call another, and the outermost has the program's address. */
PCNTR_INLINE void pcntr_mpi_begin_fortran(uintptr_t caller)
{
    if (!pcntr_mpi_fortran_caller)
        pcntr_mpi_fortran_caller = caller;
}

PCNTR_INLINE int pcntr_mpi_end_fortran(int result)
{
    pcntr_mpi_fortran_caller = 0;
    return result;
}

PCNTR_INLINE uintptr_t pcntr_mpi_caller_after_miss(void)
{
    return pcntr_mpi_fortran_caller ? pcntr_mpi_fortran_caller : pcntr_mpi_miss.caller;
}

/* NULL if the wrapper is only to forward. */
struct pcntr_thread *pcntr_mpi_enter_slowly(const struct pcntr_call *call, uintptr_t caller);

/* After that. Returns the call's site, whose fast path will forward to `next`. */
struct pcntr_site *pcntr_mpi_site_entered(const struct pcntr_thread *thread, void *next);

/* Whether a call that is no transfer can take the fast path, as far as its thread goes. What watches a thread either
 * ends the readiness of its tallies or has no interest in a call that `needs_tally`. */
PCNTR_INLINE bool pcntr_mpi_is_unhindered(const struct pcntr_thread *thread, bool needs_tally)
{
    return PCNTR_LIKELY(thread->marker & PCNTR_HAS_LEFT) && (needs_tally || PCNTR_LIKELY(!thread->is_watched));
}

#pragma GCC visibility pop

#endif
