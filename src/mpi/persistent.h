/* What persistent requests stand for. Each start is then a request like any other. */
#ifndef PCNTR_MPI_PERSISTENT_H
#define PCNTR_MPI_PERSISTENT_H

#include "mpi/requests.h"

#pragma GCC visibility push(hidden)

/* Whether the program has made one. */
extern uintptr_t pcntr_mpi_has_persistent;

/* After the call that made it. The first takes the message over. `bytes` is NULL if the size is unknown; it counts at
 * the sites that start the request. */
void pcntr_persistent_message(const MPI_Request *request, const struct pcntr_mpi_message *message);
void pcntr_persistent_collective(const MPI_Request *request, struct pcntr_mpi_collective collective,
                                 const uint64_t *bytes);

/* After MPI_Start. */
void pcntr_persistent_started(struct pcntr_site *site, const MPI_Request *request, bool slow);

/* For a request of any kind. Before MPI_Request_free, since another thread can then get the handle. */
void pcntr_persistent_forget(uint64_t handle);

bool pcntr_is_persistent(uint64_t handle);

/* The same with the lock held. */
bool pcntr_is_persistent_now(uint64_t handle);

#pragma GCC visibility pop

#endif
