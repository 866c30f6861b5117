#include "mpi/requests.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "mpi/runtime.h"

/* A library can give one handle to every operation that was complete at once. Such requests form a ring, oldest
 * first, and the address of the program's variable tells them apart. */
struct record {
    struct record *next;
    struct record *previous;
    const void *variable;
    enum pcntr_request_kind kind;
    bool two_sided;
    bool active;
    union {
        struct pcntr_ticket ticket;
        struct pcntr_mpi_message message;
    };
};

/* Room for the handles and statuses of a call with many requests. */
struct pcntr_scratch {
    int capacity;
    MPI_Status statuses[];
};

enum { RECORDS_SEARCHED = 16 };

/* Keeps the handles of matched messages apart from those of requests. */
#define MATCHED(message) (PCNTR_HANDLE(message) ^ UINT64_C(1) << 63)

uint64_t pcntr_mpi_requests_open;

static struct pcntr_map rings; /* by handle */
static struct record *spare_records;
/* Any thread can complete any request, so the table is shared. */
static pthread_mutex_t rings_lock = PTHREAD_MUTEX_INITIALIZER;

static bool link_record(uint64_t handle, struct record *record)
{
    struct record *oldest = pcntr_map_get(&rings, handle);
    if (!oldest && !pcntr_map_put(&rings, handle, record))
        return false;
    record->next = oldest ? oldest : record;
    record->previous = oldest ? oldest->previous : record;
    record->previous->next = record->next->previous = record;
    pcntr_add(&pcntr_mpi_requests_open, 1);
    return true;
}

static void keep(uint64_t handle, const struct record *content)
{
    pcntr_mpi_lock(&rings_lock);
    struct record *record = spare_records ? spare_records : malloc(sizeof *record);
    if (spare_records)
        spare_records = record->next;
    if (record)
        *record = *content;
    if (!record || !link_record(handle, record)) {
        free(record);
        pcntr_warn_out_of_memory();
    }
    pcntr_mpi_unlock(&rings_lock);
}

void pcntr_mpi_request_made(const MPI_Request *request, struct pcntr_ticket ticket)
{
    keep(PCNTR_HANDLE(*request), &(struct record){.variable = request, .active = true, .ticket = ticket});
}

void pcntr_mpi_request_carries(struct pcntr_thread *thread, const MPI_Request *request, enum pcntr_request_kind kind,
                               struct pcntr_mpi_message *message)
{
    bool active = kind != PCNTR_PERSISTENT;
#ifndef OPEN_MPI
    /* MPICH leaves the status of an MPI_Isendrecv unset. */
    message->as_posted = kind == PCNTR_OTHER_HALF;
#endif
    if (active)
        pcntr_mpi_message_begins(thread, message);
    /* One that counts nothing is kept too, or its wait would take another's record from a shared handle. */
    keep(PCNTR_HANDLE(*request),
         &(struct record){.variable = request, .kind = kind, .two_sided = true, .active = active, .message = *message});
}

/* The oldest serves where the program has copied the handle, as the Fortran bindings do. */
static struct record *find(uint64_t handle, const void *variable)
{
    struct record *oldest = pcntr_map_get(&rings, handle);
    if (!oldest)
        return NULL;
    struct record *forwards = oldest;
    struct record *backwards = oldest->previous;
    for (int step = 0; step < RECORDS_SEARCHED; step++, forwards = forwards->next, backwards = backwards->previous) {
        if (forwards->variable == variable)
            return forwards;
        if (backwards->variable == variable)
            return backwards;
        if (forwards == backwards)
            break;
    }
    return oldest;
}

static void unlink_record(uint64_t handle, struct record *record)
{
    if (record->next == record)
        pcntr_map_remove(&rings, handle);
    else if (record == pcntr_map_get(&rings, handle))
        pcntr_map_put(&rings, handle, record->next);
    record->previous->next = record->next;
    record->next->previous = record->previous;
    record->next = spare_records;
    spare_records = record;
    pcntr_add(&pcntr_mpi_requests_open, UINT64_MAX);
}

void pcntr_mpi_requests_started(struct pcntr_thread *thread, int count, const MPI_Request *requests)
{
    for (int at = 0; at < count; at++) {
        pcntr_mpi_lock(&rings_lock);
        struct record *record = find(PCNTR_HANDLE(requests[at]), &requests[at]);
        bool starts = record && record->kind == PCNTR_PERSISTENT;
        pcntr_mpi_unlock(&rings_lock);
        if (starts) {
            record->active = true;
            pcntr_mpi_message_begins(thread, &record->message);
        }
    }
}

void pcntr_mpi_message_matched(struct pcntr_thread *thread, const MPI_Message *matched, MPI_Comm handle,
                               const MPI_Status *status)
{
    struct record record = {.variable = matched};
    pcntr_mpi_message_describe(&record.message, PCNTR_RECEIVE, handle, status->MPI_SOURCE, status->MPI_TAG);
    record.message.matched = true;
    record.message.bytes = pcntr_mpi_bytes_received(status);
    if (record.message.counts)
        keep(MATCHED(*matched), &record);
    if (thread->waits)
        pcntr_mpi_probed(thread, handle, status, true);
}

struct pcntr_mpi_message pcntr_mpi_message_taken(struct pcntr_thread *thread, const MPI_Message *matched)
{
    struct pcntr_mpi_message message = {.counts = false};
    pcntr_mpi_lock(&rings_lock);
    struct record *record = matched ? find(MATCHED(*matched), matched) : NULL;
    if (record) {
        message = record->message;
        unlink_record(MATCHED(*matched), record);
    }
    pcntr_mpi_unlock(&rings_lock);
    pcntr_mpi_message_begins(thread, &message);
    return message;
}

void pcntr_mpi_request_takes(const MPI_Request *request, const struct pcntr_mpi_message *message)
{
    keep(PCNTR_HANDLE(*request),
         &(struct record){.variable = request, .two_sided = true, .active = true, .message = *message});
}

enum outcome { SEEN_COMPLETE, COMPLETED, GONE_WITH_ERROR, FREED };

/* Messages end outside the lock, since subscribers hear of it. */
static void settle(struct pcntr_thread *thread, MPI_Request request, const MPI_Request *variable,
                   const MPI_Status *status, enum outcome outcome)
{
    struct record *record = NULL;
    do {
        pcntr_mpi_lock(&rings_lock);
        record = record ? record : find(PCNTR_HANDLE(request), variable);
        struct record was = record ? *record : (struct record){.kind = PCNTR_PERSISTENT};
        bool goes = record && outcome != SEEN_COMPLETE && (outcome != COMPLETED || was.kind != PCNTR_PERSISTENT);
        if (record)
            record->active = false;
        if (goes)
            unlink_record(PCNTR_HANDLE(request), record);
        pcntr_mpi_unlock(&rings_lock);
        if (was.active && was.two_sided)
            pcntr_mpi_message_ends(thread, &was.message, status);
        else if (was.active && outcome != FREED)
            pcntr_complete_ticket(&was.ticket);
        if (goes && was.two_sided)
            pcntr_mpi_message_drop(&was.message);
        record = was.kind == PCNTR_HALF && was.next != record ? was.next : NULL;
    } while (record);
}

void pcntr_mpi_request_seen_complete(struct pcntr_thread *thread, MPI_Request request, const MPI_Status *status)
{
    if (PCNTR_LOAD(pcntr_mpi_requests_open))
        settle(thread, request, NULL, status, SEEN_COMPLETE);
}

void pcntr_mpi_request_freed(struct pcntr_thread *thread, MPI_Request request, const MPI_Request *variable)
{
    if (PCNTR_LOAD(pcntr_mpi_requests_open))
        settle(thread, request, variable, NULL, FREED);
}

/* The thread gets it back afterwards, so that a call from a callback cannot move it meanwhile. */
static struct pcntr_scratch *borrow_scratch(struct pcntr_thread *thread, int count)
{
    struct pcntr_scratch *scratch = thread->scratch;
    thread->scratch = NULL;
    if (scratch && scratch->capacity >= count)
        return scratch;
    free(scratch);
    /* An even capacity keeps the handles after the statuses aligned. */
    size_t capacity = (size_t)count + (size_t)count % 2;
    scratch = malloc(sizeof *scratch + capacity * (sizeof(MPI_Status) + sizeof(MPI_Request)));
    if (scratch)
        scratch->capacity = (int)capacity;
    else
        pcntr_warn_out_of_memory();
    return scratch;
}

MPI_Status *pcntr_mpi_requests_remember(struct pcntr_thread *thread, struct pcntr_request_watch *watch, int count,
                                        const MPI_Request *requests, MPI_Status *statuses, const MPI_Status *ignored)
{
    if (count <= 0 || !requests)
        return statuses;
    watch->scratch = NULL;
    watch->before = watch->requests_on_stack;
    watch->statuses = watch->statuses_on_stack;
    if (count > PCNTR_REQUESTS_ON_STACK) {
        watch->scratch = borrow_scratch(thread, count);
        if (!watch->scratch)
            return statuses;
        watch->statuses = watch->scratch->statuses;
        watch->before = (MPI_Request *)(watch->statuses + watch->scratch->capacity);
    }
    memcpy(watch->before, requests, (size_t)count * sizeof(MPI_Request));
    if (statuses != ignored)
        watch->statuses = statuses;
    watch->requests = requests;
    watch->count = count;
    return watch->statuses;
}

void pcntr_mpi_requests_settle(struct pcntr_thread *thread, struct pcntr_request_watch *watch,
                               const struct pcntr_completed *completed)
{
    for (int done = 0; completed && done < completed->count; done++) {
        int at = completed->indices ? completed->indices[done] : done;
        if (at >= 0 && at < watch->count)
            settle(thread, watch->before[at], &watch->requests[at], &watch->statuses[done], COMPLETED);
    }
    for (int at = 0; !completed && at < watch->count; at++)
        if (watch->requests[at] != watch->before[at])
            settle(thread, watch->before[at], &watch->requests[at], NULL, GONE_WITH_ERROR);
    if (watch->scratch) {
        free(thread->scratch);
        thread->scratch = watch->scratch;
    }
}
