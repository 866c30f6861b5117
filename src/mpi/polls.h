/* The shortcuts of tests and probes, for a site that asks the same again and mostly finds nothing. */
#ifndef PCNTR_MPI_POLLS_H
#define PCNTR_MPI_POLLS_H

#include "core/shortcut.h"
#include "mpi/watch.h"

#pragma GCC visibility push(hidden)

/* The words of a site that probes. Its state is the source's tally, or NULL for any source. */
enum { PCNTR_PROBE_COMMUNICATOR, PCNTR_PROBE_SOURCE, PCNTR_PROBE_KEY, PCNTR_PROBE_TAG, PCNTR_PROBE_FLAG };

/* After a probe on the general path has succeeded. */
void pcntr_offer_probe_shortcut(struct pcntr_site *site, MPI_Comm handle, int source);

#define PCNTR_OFFER_PROBE(handle, source)                                                                              \
    if (!timed && pcntr_busy_site(thread))                                                                             \
    pcntr_offer_probe_shortcut(pcntr_current_site(thread), handle, source)

PCNTR_INLINE bool pcntr_probe_repeats(const struct pcntr_site *site, MPI_Comm handle, int source)
{
    return site->shortcut.words[PCNTR_PROBE_COMMUNICATOR] == PCNTR_HANDLE(handle) &&
           (int)site->shortcut.words[PCNTR_PROBE_SOURCE] == source;
}

/* The site keeps the flag's address during the call, which saves a register. */
PCNTR_INLINE void pcntr_probe_begins(struct pcntr_site *site, int tag, const int *flag)
{
    __atomic_store_n(&site->shortcut.words[PCNTR_PROBE_TAG], (uint32_t)tag, __ATOMIC_RELAXED);
    site->shortcut.words[PCNTR_PROBE_FLAG] = (uintptr_t)flag;
}

PCNTR_INLINE void pcntr_probe_ends(struct pcntr_site *site, int result)
{
    if (PCNTR_LIKELY(result == MPI_SUCCESS))
        pcntr_site_polled(site, *(const int *)site->shortcut.words[PCNTR_PROBE_FLAG]);
}

/* The words of a site that tests: the program's array, the first handle in it, and pcntr_mpi_request_changes. */
enum { PCNTR_TEST_REQUESTS, PCNTR_TEST_FIRST_HANDLE, PCNTR_TEST_CHANGES };

enum { PCNTR_MOST_REQUESTS_POLLED = 64 };

/* Its state: the last test on the general path, which completed nothing. */
struct pcntr_poll {
    MPI_Status own_statuses[PCNTR_MOST_REQUESTS_POLLED];
    /* The arguments of the present call. */
    const int *found;
    const int *indices;
    MPI_Status *statuses;

    int count;
    MPI_Request before[PCNTR_MOST_REQUESTS_POLLED];
    struct pcntr_needs needs;
};

void pcntr_offer_test_shortcut(struct pcntr_site *site, const struct pcntr_request_watch *watch, int count,
                               enum pcntr_statuses form);

#define PCNTR_OFFER_TEST(count, form)                                                                                  \
    if (!timed && watch && result == MPI_SUCCESS && pcntr_busy_site(thread))                                           \
    pcntr_offer_test_shortcut(pcntr_current_site(thread), watch, count, PCNTR_STATUSES_##form)

PCNTR_INLINE bool pcntr_test_repeats(const struct pcntr_site *site, const MPI_Request *request)
{
    const uintptr_t *words = site->shortcut.words;
    return words[PCNTR_TEST_REQUESTS] == (uintptr_t)request &&
           words[PCNTR_TEST_FIRST_HANDLE] == PCNTR_HANDLE(*request) &&
           !pcntr_differs(&pcntr_mpi_request_changes, words[PCNTR_TEST_CHANGES]);
}

PCNTR_INLINE bool pcntr_tests_repeat(const struct pcntr_site *site, int count, const MPI_Request *requests)
{
    const struct pcntr_poll *poll = site->shortcut.state;
    if (poll->count != count || !pcntr_test_repeats(site, requests))
        return false;
    for (int at = 1; at < count; at++)
        if (PCNTR_UNLIKELY(poll->before[at] != requests[at]))
            return false;
    return true;
}

/* What a test's `found` says: whether one request has completed, whether all have, or how many. */
enum pcntr_test { PCNTR_TEST_ONE, PCNTR_TEST_ALL, PCNTR_TEST_SOME };

/* Returns the statuses to pass. */
PCNTR_INLINE pcntr_word pcntr_test_begins(const struct pcntr_site *site, enum pcntr_test test, const int *found,
                                          const int *indices, MPI_Status *statuses)
{
    struct pcntr_poll *poll = site->shortcut.state;
    poll->found = found;
    if (indices)
        poll->indices = indices;
    if (statuses == pcntr_mpi_ignored(test == PCNTR_TEST_ONE ? PCNTR_STATUSES_ONE : PCNTR_STATUSES_MANY))
        statuses = poll->own_statuses;
    poll->statuses = statuses;
    return (pcntr_word)statuses;
}

int pcntr_test_settle(struct pcntr_site *site, enum pcntr_test test, int result);

/* Returns `result`. */
PCNTR_INLINE int pcntr_test_ends(struct pcntr_site *site, enum pcntr_test test, int result)
{
    if (PCNTR_UNLIKELY(result != MPI_SUCCESS))
        return pcntr_test_settle(site, test, result);
    const struct pcntr_poll *poll = site->shortcut.state;
    return PCNTR_UNLIKELY(*poll->found) ? pcntr_test_settle(site, test, MPI_SUCCESS) : MPI_SUCCESS;
}

#pragma GCC visibility pop

#endif
