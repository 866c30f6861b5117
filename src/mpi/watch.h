/* Finds out which requests a wait or test has completed, also when it fails. Its site keeps a copy of the handles. */
#ifndef PCNTR_MPI_WATCH_H
#define PCNTR_MPI_WATCH_H

#include "mpi/persistent.h"

#pragma GCC visibility push(hidden)

/* What a call takes: a request and a status, requests and a status, or arrays of both. MPI_Waitall has quirks of its
 * own. */
enum pcntr_form { PCNTR_FORM_ONE, PCNTR_FORM_ANY, PCNTR_FORM_SOME, PCNTR_FORM_ALL, PCNTR_FORM_WAITALL };

/* Once the library is identified. */
void pcntr_mpi_watch_start(void);

/* Whether the call can take the fast path. */
PCNTR_INLINE bool pcntr_watch_fits(const struct pcntr_site *site, int count, const MPI_Request *requests,
                                   enum pcntr_form form)
{
    if (form == PCNTR_FORM_ONE)
        return PCNTR_LIKELY(requests);
    return PCNTR_LIKELY((unsigned)count < pcntr_watch_at(site)->limit) && PCNTR_LIKELY(requests);
}

/* On the slow path: makes room. Returns how many requests can be watched, which is all or none. */
int pcntr_watch_prepare(struct pcntr_site *site, int count, const MPI_Request *requests, enum pcntr_form form);

/* Two at a time, of which the first two can overlap the next. */
PCNTR_INLINE void pcntr_copy_handles(MPI_Request *to, const MPI_Request *from, int count)
{
    ptrdiff_t at = (ptrdiff_t)count - 2;
    PCNTR_OPAQUE(to);
    if (PCNTR_UNLIKELY(at < 0)) {
        if (count)
            *to = *from;
        return;
    }
    for (; at > 0; at -= 2) {
        PCNTR_OPAQUE(at);
        memcpy(to + at, from + at, 2 * sizeof(MPI_Request));
    }
    memcpy(to, from, 2 * sizeof(MPI_Request));
}

/* Before the call. Only a status says who sent how much, so ignored `statuses` are replaced where that is safe. Returns
 * those to pass. */
PCNTR_INLINE pcntr_word pcntr_watch_begins(struct pcntr_thread *thread, struct pcntr_site *site, bool slow,
                                           enum pcntr_form form, int count, const MPI_Request *requests,
                                           MPI_Status *statuses)
{
    struct pcntr_watch *watch = pcntr_watch_at(site);
    if (slow)
        count = pcntr_watch_prepare(site, count, requests, form);
    PCNTR_NOTE(watch->requests, (MPI_Request *)requests);
    if (form == PCNTR_FORM_ONE) {
        PCNTR_NOTE(watch->only, count ? *requests : pcntr_null_request);
    } else {
        PCNTR_NOTE(watch->count, count);
        if (!slow || count)
            pcntr_copy_handles(watch->room->handles, requests, count);
    }
    PCNTR_STORE(pcntr_mpi_of(thread)->watching, site);
    if (form < PCNTR_FORM_SOME) {
        statuses = statuses == MPI_STATUS_IGNORE ? &watch->own_status : statuses;
        PCNTR_OPAQUE(statuses);
    } else if (PCNTR_LIKELY(statuses == MPI_STATUSES_IGNORE)) {
        statuses = watch->own_statuses;
    }
    watch->statuses = statuses;
    return (pcntr_word)statuses;
}

/* Settles whatever the call has completed, which has `returned` and ended with `result`. Returns what it is to return.
 */
int pcntr_watch_ends(struct pcntr_site *site, enum pcntr_form form, enum pcntr_request_outcome outcome, int returned,
                     int result);

/* After an MPI_Waitall that has succeeded: whether it would have failed without pcntr's statuses. See compat.h. */
bool pcntr_watch_hides_error(const struct pcntr_watch *watch);

/* For calls.tbl. */
#define PCNTR_FITS(form, count, requests) pcntr_watch_fits(site, count, requests, PCNTR_FORM_##form)
#define PCNTR_FOUND(flag_or_count) pcntr_watch_at(site)->found = (flag_or_count)
#define PCNTR_INDICES(array) pcntr_watch_at(site)->indices = (array)
#define PCNTR_WATCH(form, count, requests, argument)                                                                   \
    (argument) = pcntr_watch_begins(thread, site, slow, PCNTR_FORM_##form, count, requests, (MPI_Status *)(argument))
#define PCNTR_SETTLE(form, outcome)                                                                                    \
    returned = pcntr_watch_ends(site, PCNTR_FORM_##form, PCNTR_##outcome, returned, result)

#pragma GCC visibility pop

#endif
