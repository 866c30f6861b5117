#include "mpi/watch.h"

#include <limits.h>

#include "base/log.h"
#include "base/memory.h"
#include "mpi/completed.h"
#include "mpi/handlers.h"
#include "mpi/library.h"

enum { NEEDS_OF_SOME = 64 };

/* By the standard, asking for statuses changes nothing else about a call. That holds for a single one, but libraries
 * treat an ignored array in code of its own, where errors can come out differently. */
static bool supplies_arrays;

static bool has_own_statuses(const struct pcntr_watch *watch)
{
    return watch->room && watch->statuses == watch->room->statuses;
}

#ifdef PCNTR_MPI_RAISE_REQUEST_ERROR
static int (*raise_error)(int count, MPI_Request *requests, const char *call);

bool pcntr_watch_hides_error(const struct pcntr_watch *watch)
{
    for (int at = 0, count = has_own_statuses(watch) ? watch->count : 0; at < count; at++)
        if (PCNTR_UNLIKELY(watch->statuses[at].MPI_ERROR != MPI_SUCCESS))
            return true;
    return false;
}
#else
bool pcntr_watch_hides_error(__attribute__((unused)) const struct pcntr_watch *watch)
{
    return false;
}

static void free_remaining(struct pcntr_watch *watch, int error)
{
    if (!has_own_statuses(watch) || !PCNTR_MPI_WAITALL_FREES_ALL(pcntr_mpi_library) ||
        pcntr_mpi_error_class(error) != MPI_ERR_IN_STATUS)
        return;
    pcntr_mpi_hides_errors = true;
    for (int at = 0; at < watch->count; at++) {
        MPI_Request *request = &watch->requests[at];
        MPI_Status *status = &watch->statuses[at];
        int complete = 0;
        if (*request == MPI_REQUEST_NULL || !pcntr_mpi_is_message(request) ||
            pcntr_is_persistent(PCNTR_HANDLE(*request)))
            continue;
        int result = pcntr_mpi_result(REAL(Request_get_status)(*request, &complete, status));
        status->MPI_ERROR = result == MPI_SUCCESS && complete ? MPI_SUCCESS : MPI_ERR_OTHER;
        pcntr_mpi_result(REAL(Request_free)(request));
    }
    pcntr_mpi_hides_errors = false;
}
#endif

void pcntr_mpi_watch_start(void)
{
    pcntr_null_request = MPI_REQUEST_NULL;
    supplies_arrays = pcntr_is_safe(PCNTR_SAFE_SUPPLY_STATUSES, pcntr_mpi_library);
#ifdef PCNTR_MPI_RAISE_REQUEST_ERROR
    raise_error = supplies_arrays ? PCNTR_MPI_RAISE_REQUEST_ERROR : NULL;
    supplies_arrays = raise_error;
#endif
}

/* Whether the collector has read the handles of one call, whose requests are all pending. */
static bool is_unsettled(const struct pcntr_site *site, uint64_t calls)
{
    const struct pcntr_thread *thread = site->thread;
    bool found_nothing = pcntr_call_has(site->call, PCNTR_CALL_POLLS) && PCNTR_LOAD(site->last_found) < calls &&
                         PCNTR_LOAD(thread->marker) != (uintptr_t)site;
    return (found_nothing || PCNTR_LOAD(pcntr_mpi_of(thread)->watching) == site) && pcntr_site_calls(site) == calls;
}

static void list_needs(const struct pcntr_site *site, struct pcntr_needs *needs, uint32_t most)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    uint64_t calls = pcntr_site_calls(site);
    bool was_unsettled = is_unsettled(site, calls);
    const struct pcntr_room *room = PCNTR_LOAD(watch->room);
    const MPI_Request *handles = room ? room->handles : &watch->only;
    uintptr_t variables = (uintptr_t)PCNTR_LOAD(watch->requests);
    uint64_t count = pcntr_min((unsigned)PCNTR_LOAD(watch->count), room ? (unsigned)room->capacity : 1);
    for (uint64_t at = 0; at < count; at++) {
        uint64_t handle = PCNTR_HANDLE(PCNTR_LOAD(handles[at]));
        if (handle == PCNTR_HANDLE(pcntr_null_request))
            continue;
        if (needs->count > most) {
            pcntr_needs_add_unknown(needs);
            break;
        }
        if (!pcntr_request_awaited(handle, (const void *)(variables + at * sizeof(MPI_Request)), needs) &&
            !pcntr_is_persistent_now(handle) && was_unsettled && is_unsettled(site, calls))
            pcntr_needs_add_unknown(needs);
    }
}

static void list_all_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    list_needs(site, needs, PCNTR_MOST_NEEDS - 1);
}

/* A call that does not need all is repeated for each that completes. */
static void list_first_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    list_needs(site, needs, NEEDS_OF_SOME);
}

/* A callback's call gets another than the call that it is inside. NULL if memory ran out. */
static struct pcntr_room *room_for(const struct pcntr_site *site, int count, enum pcntr_form form)
{
    struct pcntr_mpi_thread *own = pcntr_mpi_of(site->thread);
    uint64_t key = pcntr_hash(pcntr_hash(site->call->id, own->callbacks), site->address);
    struct pcntr_room *room = pcntr_map_get(&own->rooms, key);
    if (room && room->capacity >= count)
        return room;
    /* An even capacity keeps the statuses aligned. */
    size_t capacity =
        pcntr_min(pcntr_max((size_t)count + (size_t)count % 2, room ? 2 * (size_t)room->capacity : 2), INT_MAX - 1);
    room = pcntr_allocate(sizeof *room +
                          capacity * (sizeof(MPI_Request) + (form == PCNTR_FORM_ANY ? 0 : sizeof(MPI_Status))));
    if (!room || !pcntr_map_put(&own->rooms, key, room)) {
        pcntr_free(room);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    *room = (struct pcntr_room){(int)capacity, (MPI_Status *)(room->handles + capacity)};
    return room;
}

int pcntr_watch_prepare(struct pcntr_site *site, int count, const MPI_Request *requests, enum pcntr_form form)
{
    struct pcntr_watch *watch = pcntr_watch_at(site);
    struct pcntr_thread *thread = site->thread;
    bool is_valid = count >= 0 && count < INT_MAX && (requests || !count);
    PCNTR_STORE(site->list_needs, form == PCNTR_FORM_WAITALL ? list_all_needs : list_first_needs);
    pcntr_needs_clear(&thread->needs, NULL);
    if (form == PCNTR_FORM_ONE) {
        PCNTR_STORE(watch->count, 1);
    } else {
        struct pcntr_room *room = is_valid ? room_for(site, count, form) : NULL;
        bool supplies = room && supplies_arrays &&
                        (form != PCNTR_FORM_WAITALL || PCNTR_MPI_WAITALL_TAKES_STATUSES(pcntr_mpi_library));
        is_valid = room;
        PCNTR_STORE(watch->room, room);
        watch->limit = room ? (unsigned)room->capacity + 1 : 0;
        watch->own_statuses = supplies ? room->statuses : MPI_STATUSES_IGNORE;
    }
    if (!is_valid) {
        pcntr_begin_needs(thread);
        pcntr_needs_add_unknown(&thread->needs);
    } else if (pcntr_may_span_hosts) {
        pcntr_mpi_time_receives(thread, count, requests);
    }
    return is_valid ? count : 0;
}

static const MPI_Status *statuses_of(const struct pcntr_watch *watch)
{
    return watch->statuses == MPI_STATUSES_IGNORE ? NULL : watch->statuses;
}

static void settle(struct pcntr_site *site, int count, enum pcntr_request_outcome outcome)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    const MPI_Request *before = pcntr_watch_handles(watch);
    for (int done = 0; done < count; done++) {
        int at = watch->indices ? watch->indices[done] : done;
        const MPI_Status *status = statuses_of(watch) ? &watch->statuses[done] : &pcntr_mpi_no_status;
        if (at < 0 || at >= watch->count)
            continue;
        if (outcome == PCNTR_COMPLETED && !site->thread->waits && !pcntr_is_wanted(PCNTR_EVENT_REQUEST_END))
            pcntr_settle(site, PCNTR_HANDLE(before[at]), &watch->requests[at], status, statuses_of(watch),
                         pcntr_mpi_threads_run_at_once);
        else
            pcntr_mpi_request_settle(site->thread, PCNTR_HANDLE(before[at]), &watch->requests[at], status, outcome);
    }
}

/* Whether the error is that of an operation, and not of an argument, so that the call has set its outputs. */
static bool operation_failed(int error, enum pcntr_form form)
{
    int class = pcntr_mpi_error_class(error);
    if (form >= PCNTR_FORM_SOME)
        return class == MPI_ERR_IN_STATUS;
    /* After any other error only a changed handle tells. */
    return class == MPI_ERR_TRUNCATE;
}

/* The library frees a request that has failed, even a persistent one. */
static void settle_at(struct pcntr_site *site, int at, const MPI_Status *status, enum pcntr_request_outcome outcome)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    MPI_Request *before = &pcntr_watch_handles(watch)[at];
    bool is_gone = watch->requests[at] != *before;
    pcntr_mpi_request_settle(site->thread, PCNTR_HANDLE(*before), &watch->requests[at], status,
                             is_gone ? PCNTR_COMPLETED : outcome);
    if (is_gone)
        pcntr_persistent_forget(PCNTR_HANDLE(*before));
    PCNTR_NOTE(*before, watch->requests[at]);
}

static void settle_error(struct pcntr_site *site, int count, enum pcntr_form form, enum pcntr_request_outcome outcome)
{
    const struct pcntr_watch *watch = pcntr_watch_at(site);
    bool has_array = form >= PCNTR_FORM_SOME;
    int watched = watch->requests ? watch->count : 0;
    for (int done = 0; done < count && done < watched && statuses_of(watch); done++) {
        int at = watch->indices ? watch->indices[done] : done;
        int error = has_array ? watch->statuses[done].MPI_ERROR : MPI_ERR_TRUNCATE;
        if (at >= 0 && at < watched && !(error && pcntr_mpi_error_class(error) == MPI_ERR_PENDING))
            settle_at(site, at, error ? NULL : &watch->statuses[done], outcome);
    }
    for (int at = 0; at < watched; at++)
        if (watch->requests[at] != pcntr_watch_handles(watch)[at])
            settle_at(site, at, NULL, outcome);
}

static int how_many_completed(const struct pcntr_watch *watch, enum pcntr_form form, int result)
{
    if (result != MPI_SUCCESS && !operation_failed(result, form))
        return 0;
    if (form == PCNTR_FORM_SOME)
        return *watch->found;
    if (form > PCNTR_FORM_SOME)
        return result != MPI_SUCCESS || !watch->found || *watch->found ? watch->count : 0;
    return !watch->found || *watch->found;
}

int pcntr_watch_ends(struct pcntr_site *site, enum pcntr_form form, enum pcntr_request_outcome outcome, int returned,
                     int result)
{
    struct pcntr_watch *watch = pcntr_watch_at(site);
    /* The library is to do what it would have done besides, had it been given no statuses. */
#ifdef PCNTR_MPI_RAISE_REQUEST_ERROR
    if (form == PCNTR_FORM_WAITALL && result == MPI_SUCCESS && pcntr_watch_hides_error(watch))
        returned = result = raise_error(watch->count, watch->requests, "MPI_Waitall") ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
#else
    if (form == PCNTR_FORM_WAITALL && result != MPI_SUCCESS)
        free_remaining(watch, result);
#endif
    PCNTR_STORE(pcntr_mpi_of(site->thread)->watching, NULL);
    if (result == MPI_SUCCESS)
        settle(site, how_many_completed(watch, form, result), outcome);
    else
        settle_error(site, how_many_completed(watch, form, result), form, outcome);
    return returned;
}
