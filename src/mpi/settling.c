#include "mpi/settling.h"

#include "mpi/completed.h"

__attribute__((noinline)) int pcntr_settle_slowly(struct pcntr_site *site, int returned, enum pcntr_form form)
{
    returned = pcntr_watch_ends(site, form, PCNTR_COMPLETED, returned, pcntr_mpi_result(returned));
    pcntr_leave(site->thread);
    return returned;
}

PCNTR_INLINE void stop_watching(const struct pcntr_site *site)
{
    PCNTR_STORE(pcntr_mpi_of(site->thread)->watching, NULL);
}

static __attribute__((noinline)) int settle_any_one(struct pcntr_site *site, uint64_t handle,
                                                    const MPI_Request *variable)
{
    pcntr_settle(site, handle, variable, pcntr_watch_at(site)->statuses, true, pcntr_mpi_threads_run_at_once);
    return pcntr_mpi_succeed(site);
}

/* With the lock held, which it releases. */
PCNTR_INLINE int settle_ticket(struct pcntr_site *site, struct pcntr_slot *slot, struct pcntr_record *record,
                               bool concurrent)
{
    pcntr_record_unlink(slot, record);
    pcntr_record_give_back(record);
    pcntr_count_ticket(&record->ticket, concurrent);
    pcntr_slots_unlock(concurrent);
    return pcntr_mpi_succeed(site);
}

/* NULL unless the request is a one-sided one that the above can take. */
PCNTR_INLINE struct pcntr_record *find_ticket(const struct pcntr_slot *slot, uint64_t handle,
                                              const MPI_Request *variable)
{
    struct pcntr_record *record = pcntr_record_in_front(slot, handle, variable);
    return record && record->operation == PCNTR_ONE_SIDED && PCNTR_LIKELY(!record->abandoned) &&
                   pcntr_ticket_is_fresh(&record->ticket)
               ? record
               : NULL;
}

/* The lock is held. */
static __attribute__((noinline)) int settle_in_slot_concurrently(struct pcntr_site *site, uint64_t handle,
                                                                 const MPI_Request *variable)
{
    struct pcntr_slot *slot = pcntr_slot_of(handle);
    struct pcntr_record *record = find_ticket(slot, handle, variable);
    if (record)
        return settle_ticket(site, slot, record, true);
    pcntr_slots_unlock(true);
    return settle_any_one(site, handle, variable);
}

/* These make no call that returns, and so need no stack frame. */
static __attribute__((noinline)) int settle_concurrently(struct pcntr_site *site, uint64_t handle,
                                                         const MPI_Request *variable)
{
    struct pcntr_berth *berth = pcntr_berth_of(variable);
    if (!pcntr_slots_try_lock(true))
        return settle_any_one(site, handle, variable);
    if (!pcntr_berth_holds(berth, handle, variable, true))
        return settle_in_slot_concurrently(site, handle, variable);
    struct pcntr_tally *moved = pcntr_count_in_berth(site, berth, pcntr_watch_at(site)->statuses, true, false, true);
    pcntr_slots_unlock(true);
    return PCNTR_LIKELY(moved) ? pcntr_succeed_with(site, moved) : settle_any_one(site, handle, variable);
}

static __attribute__((noinline)) int settle_in_slot(struct pcntr_site *site, uint64_t handle,
                                                    const MPI_Request *variable)
{
    struct pcntr_slot *slot = pcntr_slot_of(handle);
    struct pcntr_record *record = find_ticket(slot, handle, variable);
    if (record)
        return settle_ticket(site, slot, record, false);
    struct pcntr_tally *moved =
        pcntr_count_in_slot(site, handle, variable, pcntr_watch_at(site)->statuses, true, false, false);
    return PCNTR_LIKELY(moved) ? pcntr_succeed_with(site, moved) : settle_any_one(site, handle, variable);
}

/* Taking the handle from the berth leaves the caller one more register. */
static __attribute__((noinline)) int settle_unusual_berth(struct pcntr_site *site, const MPI_Request *variable)
{
    return settle_any_one(site, pcntr_berth_of(variable)->handle, variable);
}

PCNTR_INLINE int settle_one(struct pcntr_site *site, uint64_t handle, const MPI_Request *variable)
{
    struct pcntr_berth *berth = pcntr_berth_of(variable);
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once))
        return settle_concurrently(site, handle, variable);
    if (PCNTR_UNLIKELY(berth->handle != handle))
        return settle_in_slot(site, handle, variable);
    struct pcntr_tally *moved = pcntr_count_in_berth(site, berth, pcntr_watch_at(site)->statuses, true, false, false);
    return PCNTR_LIKELY(moved) ? pcntr_succeed_with(site, moved) : settle_unusual_berth(site, variable);
}

PCNTR_INLINE int settle_at(struct pcntr_site *site, size_t at)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    return settle_one(site, PCNTR_HANDLE(watch->room->handles[at]), &watch->requests[at]);
}

int pcntr_settle_ONE(struct pcntr_site *site)
{
    stop_watching(site);
    return settle_one(site, PCNTR_HANDLE(pcntr_watch_at(site)->only), pcntr_watch_at(site)->requests);
}

int pcntr_settle_ANY(struct pcntr_site *site)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    stop_watching(site);
    size_t at = (unsigned)*watch->indices;
    return PCNTR_LIKELY(at < (unsigned)watch->count) ? settle_at(site, at) : pcntr_mpi_succeed(site);
}

static __attribute__((noinline)) int settle_several(struct pcntr_site *site)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    const MPI_Request *before = watch->room->handles;
    for (int done = 0; done < *watch->found; done++)
        pcntr_settle(site, PCNTR_HANDLE(before[watch->indices[done]]), &watch->requests[watch->indices[done]],
                     &watch->statuses[done], true, pcntr_mpi_threads_run_at_once);
    return pcntr_mpi_succeed(site);
}

int pcntr_settle_SOME(struct pcntr_site *site)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    if (PCNTR_UNLIKELY(watch->statuses == MPI_STATUSES_IGNORE))
        return pcntr_settle_slowly(site, MPI_SUCCESS, PCNTR_FORM_SOME);
    stop_watching(site);
    if (*watch->found != 1)
        return settle_several(site);
    return settle_at(site, (unsigned)*watch->indices);
}

PCNTR_INLINE void settle_from(struct pcntr_site *site, ptrdiff_t first, bool has_statuses, bool concurrent)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    const MPI_Request *before = watch->room->handles + first, *end = watch->room->handles + watch->count;
    const MPI_Status *status = has_statuses ? watch->statuses + first : &pcntr_mpi_no_status;
    for (const MPI_Request *variable = watch->requests + first; before != end;
         before++, variable++, status += has_statuses)
        pcntr_settle(site, PCNTR_HANDLE(*before), variable, status, has_statuses, concurrent);
}

static __attribute__((noinline)) int settle_rest(struct pcntr_site *site, const MPI_Request *variable)
{
    ptrdiff_t first = variable - pcntr_watch_at(site)->requests;
    if (pcntr_watch_at(site)->statuses == MPI_STATUSES_IGNORE)
        settle_from(site, first, false, pcntr_mpi_threads_run_at_once);
    else if (pcntr_mpi_threads_run_at_once)
        settle_from(site, first, true, true);
    else
        settle_from(site, first, true, false);
    return pcntr_mpi_succeed(site);
}

static __attribute__((noinline, cold)) int settle_rest_waking(struct pcntr_site *site, const MPI_Request *variable,
                                                              struct pcntr_tally *tally)
{
    pcntr_tally_wake(tally);
    return settle_rest(site, variable);
}

/* Returns the first request that is left: one that is not a plain message in its berth, or the one after that whose
 * tally `sleeps`. */
PCNTR_INLINE const MPI_Request *settle_in_berths(struct pcntr_site *site, const MPI_Request *end,
                                                 struct pcntr_tally **sleeps, bool concurrent)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    const MPI_Request *variable = watch->requests, *before = watch->room->handles;
    for (const MPI_Status *status = watch->statuses; variable != end; status++, before++) {
        struct pcntr_berth *berth = pcntr_berth_of(variable);
        const struct pcntr_usual_message *message = &berth->message;
        struct pcntr_tally *tally = message->tally;
        if (!pcntr_berth_holds(berth, PCNTR_HANDLE(*before), variable, concurrent) ||
            (concurrent && PCNTR_UNLIKELY(tally->thread != site->thread)))
            break;
        if (message->kind == PCNTR_SEND)
            pcntr_usual_count(tally, message->payload, PCNTR_SEND, message->bytes, concurrent);
        else if (PCNTR_LIKELY(message->kind == PCNTR_RECEIVE) && PCNTR_LIKELY(!pcntr_mpi_known_cancelled(status)))
            pcntr_usual_received(tally, message->payload, status, concurrent);
        else
            break;
        PCNTR_NOTE(berth->handle, PCNTR_FREE_BERTH);
        variable++;
        if (pcntr_tally_sleeps(tally)) {
            *sleeps = tally;
            break;
        }
    }
    return variable;
}

PCNTR_INLINE int settle_all_as(struct pcntr_site *site, bool concurrent)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    const MPI_Request *end = watch->requests + (unsigned)watch->count;
    struct pcntr_tally *sleeps = NULL;
    if (PCNTR_UNLIKELY(watch->statuses == MPI_STATUSES_IGNORE) || !pcntr_slots_try_lock(concurrent))
        return settle_rest(site, watch->requests);
    const MPI_Request *left = settle_in_berths(site, end, &sleeps, concurrent);
    pcntr_slots_unlock(concurrent);
    if (PCNTR_UNLIKELY(sleeps))
        return settle_rest_waking(site, left, sleeps);
    return PCNTR_LIKELY(left == end) ? pcntr_mpi_succeed(site) : settle_rest(site, left);
}

static __attribute__((noinline)) int settle_all_concurrently(struct pcntr_site *site)
{
    return settle_all_as(site, true);
}

PCNTR_INLINE int settle_all(struct pcntr_site *site)
{
    stop_watching(site);
    return PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once) ? settle_all_concurrently(site) : settle_all_as(site, false);
}

int pcntr_settle_ALL(struct pcntr_site *site)
{
    return settle_all(site);
}

static __attribute__((noinline)) int settle_with_persistent(struct pcntr_site *site)
{
    return pcntr_watch_hides_error(pcntr_watch_at(site)) ? pcntr_settle_slowly(site, MPI_SUCCESS, PCNTR_FORM_WAITALL)
                                                         : pcntr_settle_ALL(site);
}

int pcntr_settle_WAITALL(struct pcntr_site *site)
{
    return PCNTR_UNLIKELY(pcntr_differs(&pcntr_mpi_has_persistent, false)) ? settle_with_persistent(site)
                                                                           : settle_all(site);
}

void pcntr_settle_freed(struct pcntr_site *site, bool slow, uint64_t handle, const MPI_Request *variable)
{
    struct pcntr_berth *berth = pcntr_berth_of(variable);
    if (!slow && !pcntr_mpi_threads_run_at_once && berth->handle == handle && berth->message.kind == PCNTR_SEND)
        pcntr_tally_moved(pcntr_count_in_berth(site, berth, NULL, false, false, false));
    else
        pcntr_mpi_request_settle(site->thread, handle, variable, NULL, PCNTR_FREED);
}
