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
    const MPI_Request *variable;
    struct pcntr_ticket ticket;
    bool completed;
};

enum { RECORDS_SEARCHED = 16 };

uint64_t pcntr_mpi_requests_open;

static struct pcntr_map rings; /* by handle */
static struct record *spare_records;
static pthread_mutex_t rings_lock = PTHREAD_MUTEX_INITIALIZER;

/* Any thread can complete any request, so the table is shared. */
static void lock(void)
{
    if (pcntr_mpi_threads_run_at_once)
        pthread_mutex_lock(&rings_lock);
}

static void unlock(void)
{
    if (pcntr_mpi_threads_run_at_once)
        pthread_mutex_unlock(&rings_lock);
}

static bool add(uintptr_t handle, struct record *record)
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

void pcntr_mpi_request_made(const MPI_Request *request, struct pcntr_ticket ticket)
{
    lock();
    struct record *record = spare_records ? spare_records : malloc(sizeof *record);
    if (spare_records)
        spare_records = record->next;
    if (record)
        *record = (struct record){.variable = request, .ticket = ticket};
    if (!record || !add(PCNTR_HANDLE(*request), record)) {
        free(record);
        pcntr_warn_out_of_memory();
    }
    unlock();
}

/* The oldest serves where the program has copied the handle, as the Fortran bindings do. */
static struct record *find(struct record *oldest, const MPI_Request *variable)
{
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

static void complete(struct record *record)
{
    if (!record->completed)
        pcntr_complete_ticket(&record->ticket);
    record->completed = true;
}

static void retire(uintptr_t handle, const MPI_Request *variable, bool completes)
{
    struct record *oldest = pcntr_map_get(&rings, handle);
    if (!oldest)
        return;
    struct record *record = find(oldest, variable);
    if (completes)
        complete(record);
    if (record->next == record)
        pcntr_map_remove(&rings, handle);
    else if (record == oldest)
        pcntr_map_put(&rings, handle, record->next);
    record->previous->next = record->next;
    record->next->previous = record->previous;
    record->next = spare_records;
    spare_records = record;
    pcntr_add(&pcntr_mpi_requests_open, UINT64_MAX);
}

void pcntr_mpi_request_seen_complete(MPI_Request request)
{
    if (!PCNTR_LOAD(pcntr_mpi_requests_open))
        return;
    lock();
    struct record *oldest = pcntr_map_get(&rings, PCNTR_HANDLE(request));
    if (oldest)
        complete(oldest);
    unlock();
}

void pcntr_mpi_requests_remember(struct pcntr_request_watch *watch, int count, const MPI_Request *requests)
{
    if (count <= 0 || !requests)
        return;
    size_t size = (size_t)count * sizeof(MPI_Request);
    watch->before = count <= PCNTR_REQUESTS_ON_STACK ? watch->on_stack : malloc(size);
    if (!watch->before) {
        pcntr_warn_out_of_memory();
        return;
    }
    memcpy(watch->before, requests, size);
    watch->requests = requests;
    watch->count = count;
}

void pcntr_mpi_requests_compare(struct pcntr_request_watch *watch, bool completes)
{
    lock();
    for (int at = 0; at < watch->count; at++)
        if (watch->requests[at] != watch->before[at])
            retire(PCNTR_HANDLE(watch->before[at]), &watch->requests[at], completes);
    unlock();
    if (watch->before != watch->on_stack)
        free(watch->before);
}
