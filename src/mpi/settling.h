/* The end of a wait or test on the fast path. Each function gives back what the call has `returned`. */
#ifndef PCNTR_MPI_SETTLING_H
#define PCNTR_MPI_SETTLING_H

#include "mpi/watch.h"

#pragma GCC visibility push(hidden)

/* For a call that has completed what its form says, or has failed. */
int pcntr_settle_ONE(struct pcntr_site *site, int returned);
int pcntr_settle_ANY(struct pcntr_site *site, int returned);
int pcntr_settle_SOME(struct pcntr_site *site, int returned);
int pcntr_settle_ALL(struct pcntr_site *site, int returned);
int pcntr_settle_WAITALL(struct pcntr_site *site, int returned);

/* After MPI_Request_free, on either path. */
void pcntr_settle_freed(struct pcntr_site *site, bool slow, uint64_t handle, const MPI_Request *variable);

PCNTR_INLINE int pcntr_test_ends(struct pcntr_site *site, int returned, int (*settle)(struct pcntr_site *, int))
{
    if (PCNTR_UNLIKELY(pcntr_mpi_has_failed(returned)))
        return settle(site, returned);
    if (*pcntr_watch_at(site)->found) {
        pcntr_site_polled(site, true);
        return settle(site, MPI_SUCCESS);
    }
    struct pcntr_thread *thread = site->thread;
    PCNTR_STORE(pcntr_mpi_of(thread)->watching, NULL);
    pcntr_leave(thread);
    return MPI_SUCCESS;
}

#pragma GCC visibility pop

#endif
