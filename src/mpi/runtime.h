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

/* The return address of a call that has missed its fast path. As a further argument it would often need a stack frame.
 */
extern PCNTR_THREAD_LOCAL uintptr_t pcntr_mpi_missed_caller;

/* One binding can call another, and the outermost has the program's address. */
PCNTR_INLINE void pcntr_mpi_begin_fortran(uintptr_t caller)
{
    if (!pcntr_mpi_fortran_caller)
        pcntr_mpi_fortran_caller = caller;
}

/* NULL if the wrapper is only to forward. */
struct pcntr_thread *pcntr_mpi_enter_slowly(const struct pcntr_call *call, uintptr_t caller);

PCNTR_INLINE struct pcntr_thread *pcntr_mpi_enter(const struct pcntr_call *call, uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_enter_fast(call->id, caller);
    return PCNTR_LIKELY(thread) ? thread : pcntr_mpi_enter_slowly(call, caller);
}

#pragma GCC visibility pop

#endif
