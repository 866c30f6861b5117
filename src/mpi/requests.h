/* Ties requests, one-sided, two-sided and collective, to the calls that complete them. */
#ifndef PCNTR_MPI_REQUESTS_H
#define PCNTR_MPI_REQUESTS_H

#include "mpi/collectives.h"
#include "mpi/slots.h"

#pragma GCC visibility push(hidden)

/* These end a call that has posted its site's usual message, and give back what it has `returned`. */
int pcntr_send_posted(struct pcntr_site *site, int returned, const MPI_Request *request);
int pcntr_receive_posted(struct pcntr_site *site, int returned, const MPI_Request *request);

/* The same for any, in a call that has succeeded and goes on. */
void pcntr_usual_posted(struct pcntr_site *site, struct pcntr_usual_message *message, const MPI_Request *request);

/* On the slow path: begins the message, and takes it over. `receive` is NULL but for an MPI_Isendrecv. */
void pcntr_mpi_request_carries(struct pcntr_thread *thread, const MPI_Request *request,
                               struct pcntr_mpi_message *message, struct pcntr_mpi_message *receive);

/* After the call has succeeded. */
#define PCNTR_MESSAGE(side, handle, rank, tag, count, datatype)                                                        \
    pcntr_mpi_message_of(&(struct pcntr_mpi_message){0}, side, handle, rank, tag,                                      \
                         pcntr_mpi_ask_bytes(site, count, datatype))

#define PCNTR_POST(request, side, handle, rank, tag, count, datatype)                                                  \
    pcntr_mpi_request_carries(thread, request, PCNTR_MESSAGE(side, handle, rank, tag, count, datatype), NULL);         \
    pcntr_usual_prepare(site, side, handle, rank)

/* Of a one-sided operation that has just been counted. */
void pcntr_mpi_request_made(const MPI_Request *request, struct pcntr_shard *shard, struct pcntr_peer *peer,
                            enum pcntr_direction direction);

/* Of a collective that has begun. */
void pcntr_mpi_collective_posted(const MPI_Request *request, const struct pcntr_mpi_collective *collective);

/* Of one that needs no other rank. */
void pcntr_mpi_local_request_made(const MPI_Request *request);

/* After MPI_Cancel. */
void pcntr_mpi_request_cancelled(struct pcntr_thread *thread, const MPI_Request *request);

/* Whether it is a pending send or receive. */
bool pcntr_mpi_is_message(const MPI_Request *request);

/* Before a wait or test, in a job on several hosts: notes the time if a receive among them is to be timed. */
void pcntr_mpi_time_receives(struct pcntr_thread *thread, int count, const MPI_Request *requests);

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
    PCNTR_COMPLETED,
    PCNTR_FREED, /* a message counts as complete, since nothing will say so; a put or get waits for a flush */
};

/* For a receive that succeeded without a status. It counts the source and size that were posted. */
extern const MPI_Status pcntr_mpi_no_status;

/* Counts the end of the operation. `variable` is where the program kept the handle, and `status` NULL after an error.
 */
void pcntr_mpi_request_settle(struct pcntr_thread *thread, uint64_t handle, const void *variable,
                              const MPI_Status *status, enum pcntr_request_outcome outcome);

/* For a thread whose last wait or test has not returned, because an error handler threw an exception or jumped. */
void pcntr_mpi_abandon_watch(struct pcntr_thread *thread);

/* MPI_REQUEST_NULL, once the library is up. */
extern MPI_Request pcntr_null_request;

#pragma GCC visibility pop

#endif
