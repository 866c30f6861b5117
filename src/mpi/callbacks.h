/* The calls that the program makes from inside another: in an attribute's destructor, an error handler or the like.
 * They count like any other, while the outer call is set aside. */
#ifndef PCNTR_MPI_CALLBACKS_H
#define PCNTR_MPI_CALLBACKS_H

#include "core/entry.h"

#pragma GCC visibility push(hidden)

/* Once the library is up. */
void pcntr_mpi_callbacks_start(void);

/* For a call that pcntr_enter has turned away. NULL unless it is a callback's. */
struct pcntr_thread *pcntr_mpi_enter_from_callback(const struct pcntr_call *call, uintptr_t caller);

void pcntr_mpi_resume_outer_call(struct pcntr_thread *thread);

/* After pcntr_leave, on every path that a watched thread takes. */
PCNTR_INLINE void pcntr_mpi_return_to_callback(struct pcntr_thread *thread)
{
    if (PCNTR_UNLIKELY(thread->outer_call))
        pcntr_mpi_resume_outer_call(thread);
}

#pragma GCC visibility pop

#endif
