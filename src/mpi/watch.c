#include "mpi/watch.h"

#include "base/log.h"
#include "base/memory.h"
#include "mpi/handlers.h"
#include "mpi/library.h"

/* By the standard, asking for statuses changes nothing else about a call. That holds for a single one, but libraries
 * treat an ignored array in code of its own, where errors can come out differently. */
static bool supplies_arrays;

#ifdef PCNTR_MPI_RAISE_REQUEST_ERROR
static int (*raise_error)(int count, MPI_Request *requests, const char *call);

int pcntr_mpi_raise_hidden_error(const struct pcntr_request_watch *watch)
{
    for (int at = 0; at < watch->count; at++)
        if (PCNTR_UNLIKELY(watch->own_statuses[at].MPI_ERROR != MPI_SUCCESS))
            return raise_error(watch->count, watch->requests, "MPI_Waitall") ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
    return MPI_SUCCESS;
}
#else
void pcntr_mpi_free_remaining(struct pcntr_request_watch *watch, int error)
{
    if (!PCNTR_MPI_WAITALL_FREES_ALL(pcntr_mpi_library) || pcntr_mpi_error_class(error) != MPI_ERR_IN_STATUS)
        return;
    pcntr_mpi_hides_errors = true;
    for (int at = 0; at < watch->count; at++) {
        MPI_Request *request = &watch->requests[at];
        MPI_Status *status = &watch->statuses[at];
        int complete = 0;
        if (*request == MPI_REQUEST_NULL || !pcntr_mpi_is_immediate_message(request))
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
    supplies_arrays = pcntr_is_safe(PCNTR_SAFE_SUPPLY_STATUSES, pcntr_mpi_library);
#ifdef PCNTR_MPI_RAISE_REQUEST_ERROR
    raise_error = supplies_arrays ? PCNTR_MPI_RAISE_REQUEST_ERROR : NULL;
    supplies_arrays = raise_error;
#endif
}

static __attribute__((noinline)) struct pcntr_request_watch *renew(struct pcntr_thread *thread, int count)
{
    struct pcntr_request_watch *watch = pcntr_mpi_of(thread)->watch;
    if (watch && watch->count)
        pcntr_mpi_abandon_watch(thread);
    else
        pcntr_free(watch);
    /* An even capacity keeps the handles after the statuses aligned. */
    size_t capacity = (size_t)count + (size_t)count % 2;
    pcntr_mpi_of(thread)->watch = watch =
        pcntr_allocate(sizeof *watch + capacity * (sizeof(MPI_Status) + sizeof(MPI_Request)));
    if (watch)
        *watch =
            (struct pcntr_request_watch){.capacity = count, .before = (MPI_Request *)(watch->own_statuses + capacity)};
    else
        pcntr_warn_out_of_memory();
    return watch;
}

bool pcntr_mpi_supplies_statuses(enum pcntr_statuses form)
{
    return form == PCNTR_STATUSES_ONE ||
           (supplies_arrays && (form == PCNTR_STATUSES_MANY || PCNTR_MPI_WAITALL_TAKES_STATUSES(pcntr_mpi_library)));
}

struct pcntr_request_watch *pcntr_mpi_watch(struct pcntr_thread *thread, int count, const MPI_Request *requests,
                                            MPI_Status *statuses, enum pcntr_statuses form)
{
    struct pcntr_request_watch *watch = pcntr_mpi_of(thread)->watch;
    if (count <= 0 || !requests)
        return NULL;
    if (PCNTR_UNLIKELY(!watch || watch->count || watch->capacity < count))
        watch = renew(thread, count);
    if (!watch)
        return NULL;
    if (statuses == pcntr_mpi_ignored(form))
        statuses = pcntr_mpi_supplies_statuses(form) ? watch->own_statuses : NULL;
    /* A loop of tests notes the needs once. A site can test several requests in turn through one variable. */
    uint64_t changes = PCNTR_LOAD(pcntr_mpi_request_changes);
    if (changes != watch->changes || thread->needs.site != pcntr_marked_site(thread->marker) ||
        requests != watch->requests || requests[0] != watch->before[0])
        pcntr_mpi_requests_awaited(thread, count, requests, form == PCNTR_STATUSES_WAITALL);
    watch->changes = changes;
    watch->statuses = statuses;
    watch->requests = (MPI_Request *)requests;
    watch->count = count;
    memcpy(watch->before, requests, (size_t)count * sizeof(MPI_Request));
    return watch;
}

struct pcntr_request_watch *pcntr_mpi_watch_late(struct pcntr_thread *thread, int count, MPI_Request *requests,
                                                 const MPI_Request *before, MPI_Status *statuses)
{
    struct pcntr_request_watch *watch = pcntr_mpi_of(thread)->watch;
    if (!watch || watch->count || watch->capacity < count)
        watch = renew(thread, count);
    if (!watch)
        return NULL;
    watch->statuses = statuses;
    watch->requests = requests;
    watch->count = count;
    memcpy(watch->before, before, (size_t)count * sizeof(MPI_Request));
    return watch;
}

void pcntr_mpi_watch_settle(struct pcntr_thread *thread, struct pcntr_request_watch *watch, int count,
                            const int *indices, enum pcntr_request_outcome outcome)
{
    for (int done = 0; done < count; done++) {
        int at = indices ? indices[done] : done;
        if (at >= 0 && at < watch->count)
            pcntr_mpi_request_settle(thread, PCNTR_HANDLE(watch->before[at]), &watch->requests[at],
                                     watch->statuses ? &watch->statuses[done] : &pcntr_mpi_no_status, outcome);
    }
    watch->count = 0;
}

bool pcntr_mpi_operation_failed(int error, enum pcntr_statuses form)
{
    int class = pcntr_mpi_error_class(error);
    if (form != PCNTR_STATUSES_ONE)
        return class == MPI_ERR_IN_STATUS;
    /* After any other error only a changed handle tells. */
    return class == MPI_ERR_TRUNCATE;
}

void pcntr_mpi_watch_settle_error(struct pcntr_thread *thread, struct pcntr_request_watch *watch, int count,
                                  const int *indices, enum pcntr_statuses form, enum pcntr_request_outcome outcome)
{
    for (int done = 0; done < count && done < watch->count && watch->statuses; done++) {
        int at = indices ? indices[done] : done;
        int error = form != PCNTR_STATUSES_ONE ? watch->statuses[done].MPI_ERROR : MPI_ERR_TRUNCATE;
        if (at < 0 || at >= watch->count || (error && pcntr_mpi_error_class(error) == MPI_ERR_PENDING))
            continue;
        pcntr_mpi_request_settle(thread, PCNTR_HANDLE(watch->before[at]), &watch->requests[at],
                                 error ? NULL : &watch->statuses[done],
                                 watch->requests[at] != watch->before[at] ? PCNTR_GONE : outcome);
        watch->before[at] = watch->requests[at];
    }
    for (int at = 0; at < watch->count; at++)
        if (watch->requests[at] != watch->before[at])
            pcntr_mpi_request_settle(thread, PCNTR_HANDLE(watch->before[at]), &watch->requests[at], NULL, PCNTR_GONE);
    watch->count = 0;
}
