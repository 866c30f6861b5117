/* What the MPI wrappers keep for each thread. When the thread exits, the next new one takes it over. */
#ifndef PCNTR_MPI_THREAD_H
#define PCNTR_MPI_THREAD_H

#include "core/thread.h"

struct pcntr_mpi_thread {
    struct pcntr_map tallies; /* by communicator and peer */
    struct pcntr_request_watch *watch;
    uint64_t messages_begun;
};

/* It exists once the thread has entered an MPI call. */
PCNTR_INLINE struct pcntr_mpi_thread *pcntr_mpi_of(const struct pcntr_thread *thread)
{
    return thread->source_state;
}

/* Identifies a message to subscribers. It is never 0. */
PCNTR_INLINE uint64_t pcntr_mpi_next_serial(const struct pcntr_thread *thread)
{
    return (uint64_t)thread->id << 48 | ++pcntr_mpi_of(thread)->messages_begun;
}

PCNTR_INLINE bool pcntr_mpi_began(const struct pcntr_thread *thread, uint64_t serial)
{
    return serial >> 48 == thread->id;
}

/* Begins the list of what the present call needs from other PEs. */
PCNTR_INLINE void pcntr_begin_needs(struct pcntr_thread *thread)
{
    pcntr_needs_clear(&thread->needs, pcntr_marked_site(thread->marker));
}

#endif
