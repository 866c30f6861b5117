/* Counts two-sided messages. */
#ifndef PCNTR_MPI_MESSAGES_H
#define PCNTR_MPI_MESSAGES_H

#include "core/events.h"
#include "core/tallies.h"
#include "mpi/communicators.h"

#pragma GCC visibility push(hidden)

/* One send or receive. */
struct pcntr_mpi_message {
    struct pcntr_mpi_communicator *any_source_of; /* held until the message is dropped */
    MPI_Comm handle;
    uint64_t key;
    uint64_t bytes; /* of its buffer */
    uint64_t serial;
    uint64_t posted_ns; /* of a receive, with PCNTR_WAITS */
    uint32_t communicator;
    int pe;
    int tag;
    enum pcntr_side side;
    bool counts;    /* not for MPI_PROC_NULL, or a rank that the library will refuse */
    bool as_posted; /* its status will not say what arrived */
    bool matched;   /* by MPI_Mprobe, which did the waiting */
};

void pcntr_mpi_message_describe(struct pcntr_mpi_message *message, enum pcntr_side side, MPI_Comm handle, int rank,
                                int tag);

/* Every message passes through these two; a persistent one once for each start. `status` is a receive's, or NULL if
 * there is none to be had. */
void pcntr_mpi_message_begins(struct pcntr_thread *thread, struct pcntr_mpi_message *message);
void pcntr_mpi_message_ends(struct pcntr_thread *thread, const struct pcntr_mpi_message *message,
                            const MPI_Status *status);

uint64_t pcntr_mpi_bytes_received(const MPI_Status *status);

PCNTR_INLINE void pcntr_mpi_message_drop(const struct pcntr_mpi_message *message)
{
    if (message->any_source_of)
        pcntr_mpi_communicator_release(message->any_source_of);
}

/* After a probe found a message. With `takes`, the probe has also matched it. Needs `thread->waits`. */
void pcntr_mpi_probed(struct pcntr_thread *thread, MPI_Comm handle, const MPI_Status *status, bool takes);

/* Only the status says who sent how much, so the call gets one even where the program ignores it. */
#define PCNTR_KEEP_STATUS(argument)                                                                                    \
    MPI_Status own_status;                                                                                             \
    if ((MPI_Status *)(argument) == MPI_STATUS_IGNORE)                                                                 \
    (argument) = (uintptr_t)&own_status

/* A blocking call's message is pending while the call lasts. Only a subscriber makes it ask for the size of a datatype
 * that the library has not accepted yet. */
#define PCNTR_BEGIN_MESSAGE(message, side, handle, rank, tag, count, datatype)                                         \
    struct pcntr_mpi_message message;                                                                                  \
    pcntr_mpi_message_describe(&(message), side, handle, rank, tag);                                                   \
    if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_BEGIN))                                                                    \
        (message).bytes = pcntr_mpi_bytes(thread, count, datatype);                                                    \
    pcntr_mpi_message_begins(thread, &(message))

#define PCNTR_END_SEND(message, count, datatype)                                                                       \
    (message).bytes = result == MPI_SUCCESS ? pcntr_mpi_bytes(thread, count, datatype) : 0;                            \
    pcntr_mpi_message_ends(thread, &(message), NULL)

#define PCNTR_END_RECEIVE(message, status)                                                                             \
    pcntr_mpi_message_ends(thread, &(message), result == MPI_SUCCESS ? (status) : NULL);                               \
    pcntr_mpi_message_drop(&(message))

#pragma GCC visibility pop

#endif
