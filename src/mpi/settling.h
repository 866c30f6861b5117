/* The end of a wait or test on the fast path. Each function returns the call's result. */
#ifndef PCNTR_MPI_SETTLING_H
#define PCNTR_MPI_SETTLING_H

#include "mpi/watch.h"

#pragma GCC visibility push(hidden)

/* For a call that has succeeded, and has completed what its form says. */
int pcntr_settle_ONE(struct pcntr_site *site);
int pcntr_settle_ANY(struct pcntr_site *site);
int pcntr_settle_SOME(struct pcntr_site *site);
int pcntr_settle_ALL(struct pcntr_site *site);
int pcntr_settle_WAITALL(struct pcntr_site *site);

/* For any call. */
__attribute__((cold)) int pcntr_settle_slowly(struct pcntr_site *site, int returned, enum pcntr_form form);

/* After MPI_Request_free, on either path. */
void pcntr_settle_freed(struct pcntr_site *site, bool slow, uint64_t handle, const MPI_Request *variable);

PCNTR_INLINE int pcntr_test_ends(struct pcntr_site *site, int (*settle)(struct pcntr_site *))
{
    if (*pcntr_watch_at(site)->found) {
        pcntr_site_polled(site, true);
        return settle(site);
    }
    struct pcntr_thread *thread = site->thread;
    PCNTR_STORE(pcntr_mpi_of(thread)->watching, NULL);
    pcntr_leave(thread);
    return MPI_SUCCESS;
}

/* For calls.tbl. */
#define PCNTR_UNLESS_FAILED(form, end)                                                                                 \
    (PCNTR_UNLIKELY(pcntr_mpi_has_failed(returned)) ? pcntr_settle_slowly(site, returned, PCNTR_FORM_##form) : (end))
#define PCNTR_WAIT_ENDS(form) PCNTR_UNLESS_FAILED(form, pcntr_settle_##form(site))
#define PCNTR_TEST_ENDS(form) PCNTR_UNLESS_FAILED(form, pcntr_test_ends(site, pcntr_settle_##form))

#pragma GCC visibility pop

#endif
