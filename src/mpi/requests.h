/* Ties the requests of one-sided operations to the calls that complete them. */
#ifndef PCNTR_MPI_REQUESTS_H
#define PCNTR_MPI_REQUESTS_H

#include "core/completion.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* How many are outstanding. While there are none, waits and tests cost nothing more. */
extern uint64_t pcntr_mpi_requests_open;

void pcntr_mpi_request_made(const MPI_Request *request, struct pcntr_ticket ticket);

/* MPI_Request_get_status said so, and left the request alive. */
void pcntr_mpi_request_seen_complete(MPI_Request request);

enum { PCNTR_REQUESTS_ON_STACK = 32 };

/* The handles as they were before a call, which sets those that it completes to MPI_REQUEST_NULL. */
struct pcntr_request_watch {
    int count;
    const MPI_Request *requests;
    MPI_Request *before;
    MPI_Request on_stack[PCNTR_REQUESTS_ON_STACK];
};

void pcntr_mpi_requests_remember(struct pcntr_request_watch *watch, int count, const MPI_Request *requests);
void pcntr_mpi_requests_compare(struct pcntr_request_watch *watch, bool completes);

#define PCNTR_WATCH_REQUESTS(how_many, requests)                                                                       \
    struct pcntr_request_watch watch;                                                                                  \
    watch.count = 0;                                                                                                   \
    if (PCNTR_LOAD(pcntr_mpi_requests_open))                                                                           \
    pcntr_mpi_requests_remember(&watch, how_many, requests)

/* Without `completes`, the requests were only freed, and their operations wait for a flush. */
PCNTR_INLINE void pcntr_mpi_requests_settle(struct pcntr_request_watch *watch, bool completes)
{
    if (watch->count)
        pcntr_mpi_requests_compare(watch, completes);
}

#pragma GCC visibility pop

#endif
