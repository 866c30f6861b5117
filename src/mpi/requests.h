/* Ties requests, one-sided and two-sided, to the calls that complete them. */
#ifndef PCNTR_MPI_REQUESTS_H
#define PCNTR_MPI_REQUESTS_H

#include "core/completion.h"
#include "mpi/messages.h"

#pragma GCC visibility push(hidden)

/* How many are known. While there are none, waits and tests cost nothing more. */
extern uint64_t pcntr_mpi_requests_open;

/* Of a one-sided operation. */
void pcntr_mpi_request_made(const MPI_Request *request, struct pcntr_ticket ticket);

enum pcntr_request_kind {
    PCNTR_IMMEDIATE,
    PCNTR_PERSISTENT,
    PCNTR_HALF,       /* the send of an MPI_Isendrecv */
    PCNTR_OTHER_HALF, /* its receive, which comes next */
};

void pcntr_mpi_request_carries(struct pcntr_thread *thread, const MPI_Request *request, enum pcntr_request_kind kind,
                               struct pcntr_mpi_message *message);

#define PCNTR_REQUEST(request, kind, side, handle, rank, tag, count, datatype)                                         \
    do {                                                                                                               \
        struct pcntr_mpi_message message;                                                                              \
        pcntr_mpi_message_describe(&message, side, handle, rank, tag);                                                 \
        message.bytes = pcntr_mpi_bytes(thread, count, datatype);                                                      \
        pcntr_mpi_request_carries(thread, request, kind, &message);                                                    \
    } while (0)

void pcntr_mpi_requests_started(struct pcntr_thread *thread, int count, const MPI_Request *requests);

/* A matched probe leaves its message under a handle, and MPI_Mrecv or MPI_Imrecv takes it from there. */
void pcntr_mpi_message_matched(struct pcntr_thread *thread, const MPI_Message *matched, MPI_Comm handle,
                               const MPI_Status *status);
struct pcntr_mpi_message pcntr_mpi_message_taken(struct pcntr_thread *thread, const MPI_Message *matched);
void pcntr_mpi_request_takes(const MPI_Request *request, const struct pcntr_mpi_message *message);

/* MPI_Request_get_status said so, and left the request alive. */
void pcntr_mpi_request_seen_complete(struct pcntr_thread *thread, MPI_Request request, const MPI_Status *status);

enum { PCNTR_REQUESTS_ON_STACK = 32 };

/* The handles as they were before a call, which sets most that it completes to MPI_REQUEST_NULL. */
struct pcntr_request_watch {
    int count;
    const MPI_Request *requests;
    MPI_Request *before;
    MPI_Status *statuses;
    struct pcntr_scratch *scratch;
    MPI_Request requests_on_stack[PCNTR_REQUESTS_ON_STACK];
    MPI_Status statuses_on_stack[PCNTR_REQUESTS_ON_STACK];
};

/* Returns the statuses to pass: the program's, or others where those are `ignored`. */
MPI_Status *pcntr_mpi_requests_remember(struct pcntr_thread *thread, struct pcntr_request_watch *watch, int count,
                                        const MPI_Request *requests, MPI_Status *statuses, const MPI_Status *ignored);

/* What a call says it has completed: the first `count` requests, or those at `indices`. */
struct pcntr_completed {
    int count; /* negative for none, as MPI_UNDEFINED is */
    const int *indices;
};

/* `completed` is NULL after a call that failed; then the handles tell. */
void pcntr_mpi_requests_settle(struct pcntr_thread *thread, struct pcntr_request_watch *watch,
                               const struct pcntr_completed *completed);

/* A one-sided operation then waits for a flush. A message counts as complete, since nothing will ever say so. */
void pcntr_mpi_request_freed(struct pcntr_thread *thread, MPI_Request request, const MPI_Request *variable);

#define PCNTR_WATCH_REQUESTS(how_many, requests, statuses, ignored)                                                    \
    struct pcntr_request_watch watch;                                                                                  \
    watch.count = 0;                                                                                                   \
    if (PCNTR_LOAD(pcntr_mpi_requests_open))                                                                           \
    (statuses) =                                                                                                       \
        (uintptr_t)pcntr_mpi_requests_remember(thread, &watch, how_many, requests, (MPI_Status *)(statuses), ignored)

#define PCNTR_SETTLE_REQUESTS(how_many, indices)                                                                       \
    if (watch.count)                                                                                                   \
    pcntr_mpi_requests_settle(thread, &watch,                                                                          \
                              result == MPI_SUCCESS ? &(struct pcntr_completed){how_many, indices} : NULL)

#pragma GCC visibility pop

#endif
