#include "mpi/requests.h"

/* Keeps the handles of matched messages apart from those of requests. */
#define MATCHED(message) (PCNTR_HANDLE(message) ^ UINT64_C(1) << 63)

const MPI_Status pcntr_mpi_no_status;
MPI_Request pcntr_null_request;

static void lock(void)
{
    pcntr_slots_lock(pcntr_mpi_threads_run_at_once);
}

static void unlock(void)
{
    pcntr_slots_unlock(pcntr_mpi_threads_run_at_once);
}

static void fill(struct pcntr_record *record, const struct pcntr_mpi_message *message)
{
    PCNTR_NOTE(record->operation, PCNTR_MESSAGE);
    pcntr_need_write(&record->need, pcntr_mpi_need_of(message));
    record->message = *message;
}

static void expand(struct pcntr_thread *thread, struct pcntr_record *record)
{
    struct pcntr_mpi_message message = pcntr_usual_expand(thread, &record->usual);
    fill(record, &message);
}

void pcntr_mpi_abandon_watch(struct pcntr_thread *thread)
{
    const struct pcntr_watch *watch = pcntr_watch_at(pcntr_mpi_of(thread)->watching);
    lock();
    for (int at = 0; at < watch->count; at++) {
        struct pcntr_record *record =
            pcntr_record_find(PCNTR_HANDLE(pcntr_watch_handles(watch)[at]), &watch->requests[at]);
        if (record && !record->abandoned) {
            record->abandoned = true;
            if (record->operation == PCNTR_USUAL)
                expand(thread, record);
            pcntr_add(&pcntr_mpi_abandoned_requests, 1);
        }
    }
    unlock();
    pcntr_tallies_end_readiness();
    PCNTR_STORE(pcntr_mpi_of(thread)->watching, NULL);
}

static void end_record(struct pcntr_thread *thread, struct pcntr_record *record, const MPI_Status *status,
                       enum pcntr_request_outcome outcome);

/* The library has given the handle to a new request, so an abandoned one that had it is over. */
static __attribute__((cold)) void end_abandoned(uint64_t handle)
{
    for (struct pcntr_record *record;; end_record(pcntr_self, record, NULL, PCNTR_COMPLETED)) {
        lock();
        if (!(record = pcntr_record_abandoned(handle)))
            break;
    }
    unlock();
}

/* Takes the lock. NULL if memory ran out. */
static struct pcntr_record *begin_record(uint64_t handle, const void *variable, enum pcntr_operation operation)
{
    if (PCNTR_UNLIKELY(pcntr_differs(&pcntr_mpi_abandoned_requests, 0)))
        end_abandoned(handle);
    lock();
    return pcntr_record_add(handle, variable, operation);
}

/* The same without a call, or else NULL and without the lock. */
PCNTR_INLINE struct pcntr_record *begin_record_quickly(const MPI_Request *request, enum pcntr_operation operation,
                                                       bool concurrent)
{
    uint64_t handle = PCNTR_HANDLE(*request);
    struct pcntr_slot *slot = pcntr_slot_of(handle);
    if (PCNTR_UNLIKELY(pcntr_differs(&pcntr_mpi_abandoned_requests, 0)) || !pcntr_slots_try_lock(concurrent))
        return NULL;
    if (pcntr_slot_takes_record(slot))
        return pcntr_record_link(slot, handle, request, operation);
    pcntr_slots_unlock(concurrent);
    return NULL;
}

static __attribute__((noinline)) int keep_slowly(struct pcntr_site *site, const struct pcntr_usual_message *message,
                                                 const MPI_Request *request, bool ends_call)
{
    struct pcntr_record *record = begin_record(PCNTR_HANDLE(*request), request, PCNTR_USUAL);
    if (record)
        pcntr_usual_copy(&record->usual, message, message->step);
    if (pcntr_berth_of(request)->handle == PCNTR_UNUSED_BERTH &&
        PCNTR_LOAD(pcntr_notes_of(site)->free_berth) == PCNTR_FREE_BERTH)
        pcntr_berth_use(pcntr_berth_of(request));
    unlock();
    pcntr_tally_moved(message->tally);
    return ends_call ? pcntr_mpi_succeed(site) : MPI_SUCCESS;
}

/* With the lock held. Returns false, and does nothing, if that takes more than a few stores. */
PCNTR_INLINE bool keep(struct pcntr_site *site, const struct pcntr_usual_message *message, const MPI_Request *request,
                       uint64_t step, bool concurrent)
{
    uint64_t handle = PCNTR_HANDLE(*request);
    struct pcntr_berth *berth = pcntr_berth_of(request);
    uintptr_t free = __atomic_load_n(&pcntr_notes_of(site)->free_berth, __ATOMIC_RELAXED);
    if (PCNTR_LIKELY(!pcntr_differs(&berth->handle, free))) {
        berth->site = site;
        if (concurrent)
            berth->variable = request;
        pcntr_usual_copy(&berth->message, message, step);
        PCNTR_STORE(berth->handle, handle);
        return true;
    }
    if (free == PCNTR_FREE_BERTH && berth->handle == PCNTR_UNUSED_BERTH)
        return false;
    struct pcntr_slot *slot = pcntr_slot_of(handle);
    if (slot->handle == PCNTR_FREE_SLOT)
        pcntr_slot_fill(slot, request, message, step);
    else if (pcntr_slot_takes_record(slot))
        pcntr_usual_copy(&pcntr_record_link(slot, handle, request, PCNTR_USUAL)->usual, message, step);
    else
        return false;
    return true;
}

PCNTR_INLINE int post(struct pcntr_site *site, bool ends_call, struct pcntr_usual_message *message,
                      enum pcntr_side side, const MPI_Request *request, bool concurrent)
{
    struct pcntr_tally *tally = message->tally;
    uint64_t step = pcntr_shared_step(tally->steps[side], concurrent);
    pcntr_usual_issue(tally, side, step, message->tag, site);
    bool is_kept = false;
    if (pcntr_slots_try_lock(concurrent)) {
        is_kept = keep(site, message, request, step, concurrent);
        pcntr_slots_unlock(concurrent);
    }
    if (PCNTR_UNLIKELY(!is_kept)) {
        message->step = step;
        return keep_slowly(site, message, request, ends_call);
    }
    if (ends_call)
        return pcntr_succeed_with(site, tally);
    pcntr_tally_moved(tally);
    return MPI_SUCCESS;
}

static __attribute__((noinline, cold)) int fail(const struct pcntr_site *site, int returned)
{
    pcntr_leave(site->thread);
    return returned;
}

static __attribute__((noinline)) int post_concurrently(struct pcntr_site *site, enum pcntr_side side,
                                                       const MPI_Request *request)
{
    if (side == PCNTR_SEND)
        return post(site, true, pcntr_usual_at(site, PCNTR_SEND), PCNTR_SEND, request, true);
    return post(site, true, pcntr_usual_at(site, PCNTR_RECEIVE), PCNTR_RECEIVE, request, true);
}

PCNTR_INLINE int end_post(struct pcntr_site *site, enum pcntr_side side, int returned, const MPI_Request *request)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_result(returned)))
        return fail(site, returned);
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once))
        return post_concurrently(site, side, request);
    return post(site, true, pcntr_usual_at(site, side), side, request, false);
}

int pcntr_send_posted(struct pcntr_site *site, int returned, const MPI_Request *request)
{
    return end_post(site, PCNTR_SEND, returned, request);
}

int pcntr_receive_posted(struct pcntr_site *site, int returned, const MPI_Request *request)
{
    return end_post(site, PCNTR_RECEIVE, returned, request);
}

void pcntr_usual_posted(struct pcntr_site *site, struct pcntr_usual_message *message, const MPI_Request *request)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_threads_run_at_once))
        post(site, false, message, message->kind == PCNTR_SEND ? PCNTR_SEND : PCNTR_RECEIVE, request, true);
    else if (message->kind == PCNTR_SEND)
        post(site, false, message, PCNTR_SEND, request, false);
    else
        post(site, false, message, PCNTR_RECEIVE, request, false);
}

/* A request to MPI_PROC_NULL is kept too. It can share its handle, and its wait would then end another's record. */
static void keep_message(const MPI_Request *request, const struct pcntr_mpi_message *message,
                         const struct pcntr_mpi_message *receive)
{
    struct pcntr_record *record = begin_record(PCNTR_HANDLE(*request), request, PCNTR_NOTHING);
    struct pcntr_record *other_half = record && receive ? pcntr_record_take() : NULL;
    if (record)
        fill(record, message);
    if (other_half) {
        fill(other_half, receive);
        PCNTR_STORE(record->other_half, other_half);
    }
    unlock();
}

void pcntr_mpi_request_carries(struct pcntr_thread *thread, const MPI_Request *request,
                               struct pcntr_mpi_message *message, struct pcntr_mpi_message *receive)
{
    pcntr_mpi_message_begins(thread, message);
    if (receive && !PCNTR_MPI_SETS_ISENDRECV_STATUS)
        receive->as_posted = PCNTR_STATUS_IS_UNSET;
    if (receive)
        pcntr_mpi_message_begins(thread, receive);
    keep_message(request, message, receive);
}

PCNTR_INLINE void fill_ticket(struct pcntr_record *record, struct pcntr_shard *shard, struct pcntr_peer *peer,
                              enum pcntr_direction direction)
{
    PCNTR_NOTE(record->group, shard->group);
    PCNTR_NOTE(record->rank, pcntr_peer_rank(peer));
    record->ticket = pcntr_ticket_of(shard, peer, direction);
}

static __attribute__((noinline)) void keep_ticket_slowly(const MPI_Request *request, struct pcntr_shard *shard,
                                                         struct pcntr_peer *peer, enum pcntr_direction direction)
{
    struct pcntr_record *record = begin_record(PCNTR_HANDLE(*request), request, PCNTR_ONE_SIDED);
    if (record)
        fill_ticket(record, shard, peer, direction);
    unlock();
}

void pcntr_mpi_request_made(const MPI_Request *request, struct pcntr_shard *shard, struct pcntr_peer *peer,
                            enum pcntr_direction direction)
{
    bool concurrent = pcntr_mpi_threads_run_at_once;
    struct pcntr_record *record = begin_record_quickly(request, PCNTR_ONE_SIDED, concurrent);
    if (PCNTR_UNLIKELY(!record)) {
        keep_ticket_slowly(request, shard, peer, direction);
        return;
    }
    fill_ticket(record, shard, peer, direction);
    pcntr_slots_unlock(concurrent);
}

static __attribute__((noinline)) void keep_collective_slowly(const MPI_Request *request,
                                                             const struct pcntr_mpi_collective *collective)
{
    if (!collective->communicator)
        return;
    struct pcntr_record *record = begin_record(PCNTR_HANDLE(*request), request, PCNTR_COLLECTIVE);
    if (record)
        pcntr_need_write(&record->need, collective->need);
    if (record && collective->of_neighbours) {
        pcntr_mpi_communicator_hold(collective->communicator);
        PCNTR_STORE(record->neighbours_of, collective->communicator);
    }
    unlock();
}

void pcntr_mpi_collective_posted(const MPI_Request *request, const struct pcntr_mpi_collective *collective)
{
    bool concurrent = pcntr_mpi_threads_run_at_once;
    struct pcntr_record *record = PCNTR_LIKELY(collective->communicator && !collective->of_neighbours)
                                      ? begin_record_quickly(request, PCNTR_COLLECTIVE, concurrent)
                                      : NULL;
    if (PCNTR_UNLIKELY(!record)) {
        keep_collective_slowly(request, collective);
        return;
    }
    record->need = collective->need;
    pcntr_slots_unlock(concurrent);
}

void pcntr_mpi_local_request_made(const MPI_Request *request)
{
    begin_record(PCNTR_HANDLE(*request), request, PCNTR_NOTHING);
    unlock();
}

void pcntr_mpi_request_cancelled(struct pcntr_thread *thread, const MPI_Request *request)
{
    lock();
    struct pcntr_record *record = pcntr_record_find(PCNTR_HANDLE(*request), request);
    if (record && record->operation == PCNTR_USUAL)
        expand(thread, record);
    if (record && record->operation == PCNTR_MESSAGE)
        record->message.is_cancelled = record->message.side == PCNTR_RECEIVE;
    unlock();
}

bool pcntr_mpi_is_message(const MPI_Request *request)
{
    lock();
    const struct pcntr_record *record = pcntr_record_find(PCNTR_HANDLE(*request), request);
    bool is_message = record && (record->operation == PCNTR_USUAL || record->operation == PCNTR_MESSAGE);
    unlock();
    return is_message;
}

static bool is_timed_receive(const struct pcntr_record *record)
{
    record = record && record->other_half ? record->other_half : record;
    return record && record->operation == PCNTR_MESSAGE && record->message.side == PCNTR_RECEIVE &&
           pcntr_times_step(record->message.step);
}

void pcntr_mpi_time_receives(struct pcntr_thread *thread, int count, const MPI_Request *requests)
{
    bool is_timed = false;
    lock();
    for (int at = 0; at < count && !is_timed; at++)
        is_timed = pcntr_slot_of(PCNTR_HANDLE(requests[at]))->oldest &&
                   is_timed_receive(pcntr_record_find(PCNTR_HANDLE(requests[at]), &requests[at]));
    unlock();
    if (is_timed)
        pcntr_trip_begins(thread);
}

void pcntr_mpi_message_matched(struct pcntr_thread *thread, const MPI_Message *matched, MPI_Comm handle,
                               const MPI_Status *status)
{
    struct pcntr_mpi_message message;
    pcntr_mpi_message_of(&message, PCNTR_RECEIVE, handle, status->MPI_SOURCE, status->MPI_TAG,
                         pcntr_mpi_bytes_received(status));
    message.begins_early = message.counts && pcntr_mpi_errors_are_fatal(handle);
    message.matched = true;
    if (message.counts) {
        struct pcntr_record *record = begin_record(MATCHED(*matched), matched, PCNTR_NOTHING);
        if (record)
            record->message = message;
        unlock();
    }
    if (thread->waits)
        pcntr_mpi_probed(thread, handle, status, true);
}

struct pcntr_mpi_matched pcntr_mpi_matched_find(struct pcntr_thread *thread, const MPI_Message *variable, bool blocks)
{
    struct pcntr_mpi_matched matched = {.handle = variable ? MATCHED(*variable) : 0, .message.matched = true};
    lock();
    const struct pcntr_record *record = variable ? pcntr_record_find(matched.handle, variable) : NULL;
    if (record)
        matched.message = record->message;
    unlock();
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
        pcntr_mpi_request_settle(thread, matched->handle, variable, NULL, PCNTR_FREED);
    if ((request || status) && !message->serial)
        pcntr_mpi_message_begins(thread, message);
    if (request)
        keep_message(request, message, NULL);
    else
        pcntr_mpi_message_ends(thread, message, status);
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
    pcntr_mpi_message_drop(message);
}

static void end_operation(struct pcntr_thread *thread, struct pcntr_record *record, const MPI_Status *status,
                          enum pcntr_request_outcome outcome)
{
    if (record->operation == PCNTR_USUAL)
        record->message = pcntr_usual_expand(thread, &record->usual);
    if (record->operation == PCNTR_USUAL || record->operation == PCNTR_MESSAGE)
        end_message(thread, &record->message, status, outcome);
    else if (record->operation == PCNTR_ONE_SIDED && outcome != PCNTR_FREED)
        pcntr_complete_ticket(&record->ticket);
    struct pcntr_mpi_communicator *held = record->neighbours_of;
    if (held) {
        pcntr_lock();
        PCNTR_STORE(record->neighbours_of, NULL);
        pcntr_unlock();
        pcntr_mpi_communicator_release(held);
    }
}

/* Releases the lock, since the end of a message calls the program's subscribers. */
static void end_record(struct pcntr_thread *thread, struct pcntr_record *record, const MPI_Status *status,
                       enum pcntr_request_outcome outcome)
{
    pcntr_record_unlink(pcntr_slot_of(record->handle), record);
    pcntr_add(&pcntr_mpi_abandoned_requests, -(uint64_t)record->abandoned);
    record->abandoned = false;
    /* Its wait is yet to come, and must not end another's record. */
    if (outcome == PCNTR_SEEN_COMPLETE)
        pcntr_record_add(record->handle, record->variable, PCNTR_NOTHING);
    unlock();
    while (record) {
        struct pcntr_record *other_half = record->other_half;
        end_operation(thread, record, status, outcome);
        PCNTR_STORE(record->other_half, NULL);
        lock();
        pcntr_record_give_back(record);
        unlock();
        record = other_half;
    }
}

void pcntr_mpi_request_settle(struct pcntr_thread *thread, uint64_t handle, const void *variable,
                              const MPI_Status *status, enum pcntr_request_outcome outcome)
{
    lock();
    struct pcntr_record *record = pcntr_record_find(handle, variable);
    if (record)
        end_record(thread, record, status, outcome);
    else
        unlock();
}
