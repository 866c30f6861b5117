#include "mpi/requests.h"

#include "base/log.h"
#include "base/memory.h"
#include "mpi/library.h"
#include "mpi/slots.h"

enum operation { ONE_SIDED, MESSAGE, COLLECTIVE, LOCAL };

/* A library can give one handle to every operation that was complete at once. Such requests form a ring, oldest
 * first, and the address of the program's variable tells them apart. */
struct record {
    struct record *next;
    struct record *previous;
    const void *variable;
    enum pcntr_request_kind kind;
    enum operation operation;
    bool active;
    bool abandoned; /* an exception or longjmp left a wait for it, which may have freed it */
    int target;     /* the PE that a one-sided operation is aimed at */
    union {
        struct pcntr_ticket ticket;
        struct pcntr_mpi_lasting_collective collective;
        struct pcntr_mpi_message message;
    };
};

enum { RECORDS_SEARCHED = 16, NEEDS_OF_SOME = 64 };

/* Keeps the handles of matched messages apart from those of requests. */
#define MATCHED(message) (PCNTR_HANDLE(message) ^ UINT64_C(1) << 63)

uint64_t pcntr_mpi_requests_open;
uint64_t pcntr_mpi_request_changes;
const MPI_Status pcntr_mpi_no_status;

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
    pcntr_add(&pcntr_mpi_request_changes, 1);
    return true;
}

static bool is_in_wait(const struct pcntr_thread *thread)
{
    const struct pcntr_request_watch *watch = pcntr_mpi_of(thread)->watch;
    return watch && watch->count;
}

static void end_abandoned(struct pcntr_thread *thread, uint64_t handle);

/* With rings_lock held. NULL if memory ran out. */
PCNTR_INLINE struct record *add_record(uint64_t handle, const struct record *content)
{
    struct record *record = spare_records ? spare_records : pcntr_allocate(sizeof *record);
    if (spare_records)
        spare_records = record->next;
    if (record)
        *record = *content;
    if (record && link_record(handle, record))
        return record;
    pcntr_free(record);
    pcntr_warn_out_of_memory();
    return NULL;
}

/* Returns false if memory ran out. */
static bool keep(uint64_t handle, const struct record *content)
{
    pcntr_mpi_lock(&rings_lock);
    struct record *record = add_record(handle, content);
    bool suspect = record && record->next != record && (record->next->abandoned || is_in_wait(pcntr_self));
    pcntr_mpi_unlock(&rings_lock);
    if (PCNTR_UNLIKELY(suspect))
        end_abandoned(pcntr_self, handle);
    return record;
}

void pcntr_mpi_request_made(const MPI_Request *request, struct pcntr_ticket ticket)
{
    keep(PCNTR_HANDLE(*request),
         &(struct record){.variable = request,
                          .active = true,
                          .target = pcntr_group_pe(ticket.shard->group, pcntr_peer_rank(ticket.peer)),
                          .ticket = ticket});
}

void pcntr_mpi_local_request_made(const MPI_Request *request)
{
    keep(PCNTR_HANDLE(*request), &(struct record){.variable = request, .operation = LOCAL});
}

void pcntr_mpi_collective_requested(struct pcntr_thread *thread, const MPI_Request *request,
                                    enum pcntr_request_kind kind, struct pcntr_mpi_collective call,
                                    const uint64_t *bytes)
{
    if (!call.communicator)
        return;
    struct record record = {.variable = request,
                            .kind = kind,
                            .operation = COLLECTIVE,
                            .active = kind != PCNTR_PERSISTENT,
                            .collective = pcntr_mpi_collective_lasts(call, kind == PCNTR_PERSISTENT, bytes)};
    if (record.active)
        pcntr_mpi_collective_starts(thread, &record.collective);
    if (!keep(PCNTR_HANDLE(*request), &record))
        pcntr_mpi_collective_drop(&record.collective);
}

void pcntr_mpi_request_carries(struct pcntr_thread *thread, const MPI_Request *request, enum pcntr_request_kind kind,
                               struct pcntr_mpi_message *message)
{
    bool active = kind != PCNTR_PERSISTENT;
    if (kind == PCNTR_OTHER_HALF && !PCNTR_MPI_SETS_ISENDRECV_STATUS)
        message->as_posted = PCNTR_STATUS_IS_UNSET;
    if (active)
        pcntr_mpi_message_begins(thread, message);
    /* A request to MPI_PROC_NULL is kept too. It can share its handle, and its wait would then end another's record. */
    keep(PCNTR_HANDLE(*request),
         &(struct record){
             .variable = request, .kind = kind, .operation = MESSAGE, .active = active, .message = *message});
}

static __attribute__((noinline)) struct record *take_from(struct pcntr_slot *slot, uint64_t handle,
                                                          const void *variable)
{
    return add_record(
        handle, &(struct record){
                    .variable = variable, .operation = MESSAGE, .active = true, .message = pcntr_slot_vacate(slot)});
}

void pcntr_mpi_empty_slots(void)
{
    for (struct pcntr_slot *slot; (slot = pcntr_slot_in_use());)
        take_from(slot, PCNTR_HANDLE(slot->handle), NULL);
}

/* The record made for that variable, or else the oldest: programs and Fortran bindings copy handles. A request that is
 * in a slot gets its record now. */
static struct record *find(uint64_t handle, const void *variable)
{
    struct pcntr_slot *slot = pcntr_slot_holding(handle, variable);
    struct record *oldest = slot ? NULL : pcntr_map_get(&rings, handle);
    if (!oldest) {
        slot = slot ? slot : pcntr_slot_search(handle);
        return slot ? take_from(slot, handle, variable) : NULL;
    }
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
        pcntr_add(&pcntr_mpi_request_changes, 1);
        pcntr_mpi_unlock(&rings_lock);
        if (starts && record->operation == COLLECTIVE) {
            record->active = true;
            pcntr_mpi_collective_starts(thread, &record->collective);
        } else if (starts) {
            /* Only after a wait that did not return. */
            if (PCNTR_UNLIKELY(record->active))
                pcntr_mpi_message_ends(thread, &record->message, NULL);
            record->active = true;
            record->message.is_cancelled = false;
            pcntr_mpi_message_begins(thread, &record->message);
        }
    }
}

static void await(struct pcntr_thread *thread, const struct record *record)
{
    if (record->operation == MESSAGE)
        pcntr_mpi_message_awaited(thread, &record->message);
    else if (record->operation == COLLECTIVE)
        pcntr_mpi_collective_awaited(thread, &record->collective.call);
    else if (record->target != PCNTR_NO_PE)
        pcntr_needs_add(&thread->needs, (struct pcntr_need){.peer = record->target, .kind = PCNTR_MAY_NEED_STEP});
}

void pcntr_mpi_requests_awaited(struct pcntr_thread *thread, int count, const MPI_Request *requests, bool needs_all)
{
    MPI_Request null = MPI_REQUEST_NULL;
    pcntr_begin_needs(thread);
    pcntr_mpi_lock(&rings_lock);
    for (int at = 0; at < count; at++) {
        if (requests[at] == null)
            continue;
        if (thread->needs.count > (needs_all ? PCNTR_MOST_NEEDS - 1 : NEEDS_OF_SOME)) {
            pcntr_needs_add_unknown(&thread->needs);
            break;
        }
        const struct pcntr_slot *slot = pcntr_slot_holding(PCNTR_HANDLE(requests[at]), &requests[at]);
        if (slot)
            pcntr_slot_awaited(slot, &thread->needs);
        const struct record *record = slot ? NULL : find(PCNTR_HANDLE(requests[at]), &requests[at]);
        if (!slot && !record)
            pcntr_needs_add_unknown(&thread->needs);
        if (!record || !record->active)
            continue;
        await(thread, record);
        if (record->kind == PCNTR_HALF && record->next != record)
            await(thread, record->next);
    }
    pcntr_mpi_unlock(&rings_lock);
}

void pcntr_mpi_request_cancelled(const MPI_Request *request)
{
    pcntr_mpi_lock(&rings_lock);
    struct record *record = find(PCNTR_HANDLE(*request), request);
    if (record && record->operation == MESSAGE)
        record->message.is_cancelled = record->message.side == PCNTR_RECEIVE;
    pcntr_mpi_unlock(&rings_lock);
}

bool pcntr_mpi_is_immediate_message(const MPI_Request *request)
{
    pcntr_mpi_lock(&rings_lock);
    const struct record *record = find(PCNTR_HANDLE(*request), request);
    bool is_immediate = record && record->operation == MESSAGE && record->kind != PCNTR_PERSISTENT;
    pcntr_mpi_unlock(&rings_lock);
    return is_immediate;
}

void pcntr_mpi_message_matched(struct pcntr_thread *thread, const MPI_Message *matched, MPI_Comm handle,
                               const MPI_Status *status)
{
    struct record record = {.variable = matched};
    pcntr_mpi_message_describe(&record.message, PCNTR_RECEIVE, handle, status->MPI_SOURCE, status->MPI_TAG);
    record.message.begins_early = record.message.counts && pcntr_mpi_errors_are_fatal(handle);
    record.message.matched = true;
    record.message.bytes = pcntr_mpi_bytes_received(status);
    if (record.message.counts)
        keep(MATCHED(*matched), &record);
    if (thread->waits)
        pcntr_mpi_probed(thread, handle, status, true);
}

struct pcntr_mpi_matched pcntr_mpi_matched_find(struct pcntr_thread *thread, const MPI_Message *variable, bool blocks)
{
    struct pcntr_mpi_matched matched = {.handle = variable ? MATCHED(*variable) : 0, .message.matched = true};
    pcntr_mpi_lock(&rings_lock);
    const struct record *record = variable ? find(matched.handle, variable) : NULL;
    if (record)
        matched.message = record->message;
    pcntr_mpi_unlock(&rings_lock);
    if (blocks && matched.message.begins_early)
        pcntr_mpi_message_begins(thread, &matched.message);
    pcntr_begin_needs(thread);
    pcntr_mpi_message_awaited(thread, &matched.message);
    return matched;
}

void pcntr_mpi_matched_settle(struct pcntr_thread *thread, struct pcntr_mpi_matched *matched,
                              const MPI_Message *variable, const MPI_Request *request, const MPI_Status *status)
{
    struct pcntr_mpi_message *message = &matched->message;
    /* After a bad argument the message is still there, and the program can try again. */
    if (message->counts && MATCHED(*variable) != matched->handle)
        pcntr_mpi_request_settle(thread, matched->handle, (const void *)variable, NULL, PCNTR_FREED);
    if ((request || status) && !message->serial)
        pcntr_mpi_message_begins(thread, message);
    if (request)
        keep(PCNTR_HANDLE(*request),
             &(struct record){.variable = request, .operation = MESSAGE, .active = true, .message = *message});
    else
        pcntr_mpi_message_ends(thread, message, status);
}

/* For a request that succeeded. Returns false if it needs a record after all. */
static bool settle_in_slot(struct pcntr_slot *slot, const MPI_Status *status)
{
    struct pcntr_tally *tally = slot->tally;
    bool receives = tally && slot->side == PCNTR_RECEIVE;
    bool asks = receives && status != &pcntr_mpi_no_status;
    if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_END) || (asks && pcntr_mpi_was_cancelled(status)))
        return false;
    if (receives && !asks)
        pcntr_mpi_note_unknown_size(PCNTR_STATUS_IS_IGNORED);
    if (receives)
        pcntr_tally_receives(tally, asks ? status->MPI_TAG : slot->tag);
    pcntr_add(&pcntr_mpi_request_changes, 1);
    if (tally) {
        pcntr_slot_complete(slot, slot->side, asks ? pcntr_mpi_bytes_received(status) : slot->bytes);
        pcntr_tally_moved(tally);
    } else {
        pcntr_slot_free(slot);
    }
    return true;
}

/* A program that cancels a receive and takes no status cannot learn that it was too late, so it is taken to be sure. */
static void end_message(struct pcntr_thread *thread, struct pcntr_mpi_message *message, const MPI_Status *status,
                        enum pcntr_request_outcome outcome)
{
    bool has_no_status = status == &pcntr_mpi_no_status || outcome == PCNTR_FREED;
    if (PCNTR_UNLIKELY(has_no_status) && message->is_cancelled)
        status = NULL;
    else if (PCNTR_UNLIKELY(has_no_status))
        message->as_posted = outcome == PCNTR_FREED ? PCNTR_WAS_FREED : PCNTR_STATUS_IS_IGNORED;
    pcntr_mpi_message_ends(thread, message, status);
}

/* A message ends outside the lock, since that calls the program's subscribers. */
void pcntr_mpi_request_settle(struct pcntr_thread *thread, uint64_t handle, const MPI_Request *variable,
                              const MPI_Status *status, enum pcntr_request_outcome outcome)
{
    struct pcntr_slot *slot = pcntr_slot_holding(handle, variable);
    if (slot && status && outcome == PCNTR_COMPLETED && settle_in_slot(slot, status))
        return;
    struct record *record = NULL;
    do {
        pcntr_mpi_lock(&rings_lock);
        record = record ? record : find(handle, variable);
        struct record was = record ? *record : (struct record){.kind = PCNTR_PERSISTENT};
        bool goes =
            record && outcome != PCNTR_SEEN_COMPLETE && (outcome != PCNTR_COMPLETED || was.kind != PCNTR_PERSISTENT);
        if (record)
            record->active = false;
        pcntr_add(&pcntr_mpi_request_changes, 1);
        if (goes)
            unlink_record(handle, record);
        pcntr_mpi_unlock(&rings_lock);
        if (was.active && was.operation == MESSAGE)
            end_message(thread, &was.message, status, outcome);
        else if (was.active && was.operation == ONE_SIDED && outcome != PCNTR_FREED)
            pcntr_complete_ticket(&was.ticket);
        if (goes && was.operation == MESSAGE)
            pcntr_mpi_message_drop(&was.message);
        else if (goes && was.operation == COLLECTIVE)
            pcntr_mpi_collective_drop(&was.collective);
        record = was.kind == PCNTR_HALF && was.next != record ? was.next : NULL;
    } while (record);
}

void pcntr_mpi_abandon_watch(struct pcntr_thread *thread)
{
    const struct pcntr_request_watch *watch = pcntr_mpi_of(thread)->watch;
    pcntr_mpi_lock(&rings_lock);
    for (int at = 0; at < watch->count; at++) {
        struct record *record = find(PCNTR_HANDLE(watch->before[at]), &watch->requests[at]);
        if (record)
            record->abandoned = true;
    }
    pcntr_mpi_unlock(&rings_lock);
    /* It is not freed: the wait may yet be running, further up the stack, with a callback making this call. */
    pcntr_mpi_of(thread)->watch = NULL;
}

/* The library has given the handle to a new request, so an abandoned one that had it is over. */
static void end_abandoned(struct pcntr_thread *thread, uint64_t handle)
{
    if (is_in_wait(thread))
        pcntr_mpi_abandon_watch(thread);
    for (;;) {
        pcntr_mpi_lock(&rings_lock);
        const struct record *oldest = pcntr_map_get(&rings, handle);
        const void *variable = oldest && oldest->abandoned && oldest->next != oldest ? oldest->variable : NULL;
        pcntr_mpi_unlock(&rings_lock);
        if (!variable)
            return;
        pcntr_mpi_request_settle(thread, handle, variable, NULL, PCNTR_GONE);
    }
}
