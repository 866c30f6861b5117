/* Ties requests, one-sided, two-sided and collective, to the calls that complete them. */
#ifndef PCNTR_MPI_REQUESTS_H
#define PCNTR_MPI_REQUESTS_H

#include "core/completion.h"
#include "mpi/collectives.h"
#include "mpi/messages.h"

#pragma GCC visibility push(hidden)

/* How many are in the table, and 1 more once slots are in use. While there are none, waits and tests cost nothing more.
 */
extern uint64_t pcntr_mpi_requests_open;

/* Raised whenever one is started or ended, or enters the table. */
extern uint64_t pcntr_mpi_request_changes;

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

/* Declares `message`, for what comes after it. */
#define PCNTR_CARRY(request, kind, side, handle, rank, tag, count, datatype)                                           \
    struct pcntr_mpi_message message;                                                                                  \
    pcntr_mpi_message_describe(&message, side, handle, rank, tag);                                                     \
    message.bytes = pcntr_mpi_bytes(thread, count, datatype);                                                          \
    pcntr_mpi_request_carries(thread, request, kind, &message)

#define PCNTR_REQUEST(...)                                                                                             \
    do {                                                                                                               \
        PCNTR_CARRY(__VA_ARGS__);                                                                                      \
    } while (0)

/* `bytes` is NULL if the size is unknown. That of a persistent collective counts at the sites that start it. */
void pcntr_mpi_collective_requested(struct pcntr_thread *thread, const MPI_Request *request,
                                    enum pcntr_request_kind kind, struct pcntr_mpi_collective call,
                                    const uint64_t *bytes);

/* Of one that needs no other rank. */
void pcntr_mpi_local_request_made(const MPI_Request *request);

/* Before a wait or test: makes the thread's needs those of the requests. A call that does not need all is repeated for
 * each that completes, so it notes only the first ones. */
void pcntr_mpi_requests_awaited(struct pcntr_thread *thread, int count, const MPI_Request *requests, bool needs_all);

/* After MPI_Cancel. */
void pcntr_mpi_request_cancelled(const MPI_Request *request);

void pcntr_mpi_requests_started(struct pcntr_thread *thread, int count, const MPI_Request *requests);

/* Moves the requests that are in slots to the table, before threads may call at once. */
void pcntr_mpi_empty_slots(void);

/* Whether it is a send or receive that is not persistent. */
bool pcntr_mpi_is_immediate_message(const MPI_Request *request);

/* A matched probe leaves its message under a handle, and MPI_Mrecv or MPI_Imrecv takes it from there. */
void pcntr_mpi_message_matched(struct pcntr_thread *thread, const MPI_Message *matched, MPI_Comm handle,
                               const MPI_Status *status);

struct pcntr_mpi_matched {
    uint64_t handle;
    struct pcntr_mpi_message message;
};

/* Before and after those two. `request` is MPI_Imrecv's and `status` MPI_Mrecv's; after an error both are NULL. */
struct pcntr_mpi_matched pcntr_mpi_matched_find(struct pcntr_thread *thread, const MPI_Message *variable, bool blocks);
void pcntr_mpi_matched_settle(struct pcntr_thread *thread, struct pcntr_mpi_matched *matched,
                              const MPI_Message *variable, const MPI_Request *request, const MPI_Status *status);

enum pcntr_request_outcome {
    PCNTR_SEEN_COMPLETE, /* by MPI_Request_get_status, which leaves the request alive */
    PCNTR_COMPLETED,     /* a persistent request lives on */
    PCNTR_GONE,          /* completed with an error, and freed even if persistent */
    PCNTR_FREED,         /* a message counts as complete, since nothing will say so; a put or get waits for a flush */
};

/* For a receive that succeeded without a status. It counts the source and size that were posted. */
extern const MPI_Status pcntr_mpi_no_status;

/* Counts the end of the operation. `variable` is where the program kept the handle, and `status` NULL after an error.
 */
void pcntr_mpi_request_settle(struct pcntr_thread *thread, uint64_t handle, const MPI_Request *variable,
                              const MPI_Status *status, enum pcntr_request_outcome outcome);

#define PCNTR_SETTLE_REQUEST(request, variable, status, outcome)                                                       \
    if (PCNTR_LOAD(pcntr_mpi_requests_open))                                                                           \
    pcntr_mpi_request_settle(thread, PCNTR_HANDLE(request), variable, status, outcome)

/* What a thread keeps of the wait or test that it is in, which sets most handles it completes to MPI_REQUEST_NULL. */
struct pcntr_request_watch {
    int count; /* 0 between calls */
    int capacity;
    MPI_Request *requests; /* the program's */
    uint64_t changes;      /* pcntr_mpi_request_changes when their needs were noted */
    MPI_Request *before;   /* a copy of them */
    MPI_Status *statuses;  /* the program's, those below, or NULL */
    MPI_Status own_statuses[];
};

/* For a thread whose last wait or test has not returned, because an error handler threw an exception or jumped. */
void pcntr_mpi_abandon_watch(struct pcntr_thread *thread);

#pragma GCC visibility pop

#endif
