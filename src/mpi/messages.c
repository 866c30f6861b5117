#include "mpi/messages.h"

#include "base/memory.h"
#include "mpi/library.h"
#include "mpi/queues.h"
#include "waits/waits.h"

uint64_t pcntr_mpi_abandoned_requests;

PCNTR_INLINE struct pcntr_mpi_communicator *describe(struct pcntr_mpi_message *message, enum pcntr_side side,
                                                     MPI_Comm handle, int rank, int tag,
                                                     struct pcntr_mpi_communicator *(*find)(MPI_Comm))
{
    *message = (struct pcntr_mpi_message){.handle = handle, .rank = rank, .tag = tag, .side = side};
    bool any_source = side == PCNTR_RECEIVE && rank == MPI_ANY_SOURCE;
    struct pcntr_mpi_communicator *communicator = rank >= 0 || any_source ? find(handle) : NULL;
    if (!communicator || rank >= communicator->peers->size)
        return NULL;
    message->counts = true;
    message->key = communicator->key;
    message->communicator = pcntr_mpi_communicator_number(communicator);
    message->pe = pcntr_mpi_pe_of(communicator, rank);
    if (any_source) {
        message->any_source_of = communicator;
        pcntr_mpi_communicator_hold(communicator);
    }
    return communicator;
}

struct pcntr_mpi_message *pcntr_mpi_message_of(struct pcntr_mpi_message *message, enum pcntr_side side, MPI_Comm handle,
                                               int rank, int tag, uint64_t bytes)
{
    describe(message, side, handle, rank, tag, pcntr_mpi_communicator);
    message->bytes = bytes;
    return message;
}

bool pcntr_mpi_message_describe_early(struct pcntr_mpi_message *message, enum pcntr_side side, MPI_Comm handle,
                                      int rank, int tag)
{
    const struct pcntr_mpi_communicator *communicator =
        describe(message, side, handle, rank, tag, pcntr_mpi_known_communicator);
    return communicator && PCNTR_LOAD(communicator->errors_are_fatal);
}

static bool can_be_matched(const struct pcntr_wait_record *record)
{
    return record->key && record->peer != PCNTR_NO_PE && record->detail >= 0;
}

static void record_beginning(struct pcntr_thread *thread, struct pcntr_mpi_message *message)
{
    const struct pcntr_site *site = pcntr_current_site(thread);
    struct pcntr_wait_record record = {PCNTR_ROW_SEND, message->key, 0, message->pe, message->tag};
    __atomic_fetch_add(&pcntr_waits_messages, 1, __ATOMIC_RELAXED);
    message->posted_site = site ? site->id : 0;
    message->posted_ns = message->side == PCNTR_SEND ? thread->waits->call.from_ns : pcntr_now();
    /* A send is recorded at once, so that its receiver can be matched even if it never returns. */
    if (message->side == PCNTR_SEND && can_be_matched(&record))
        pcntr_waits_note_entry(thread, &record);
}

static void record_end(struct pcntr_thread *thread, const struct pcntr_mpi_message *message, bool received, int pe,
                       int tag)
{
    struct pcntr_span call = thread->waits->call;
    struct pcntr_span posted = {message->posted_ns, message->posted_ns, message->posted_site};
    struct pcntr_wait_record record = {received ? PCNTR_ROW_RECEIVE : PCNTR_ROW_SENT, message->key,
                                       received ? message->posted_ns : 0, pe, tag};
    bool was_held_up = message->side == PCNTR_SEND && call.until_ns >= message->posted_ns + PCNTR_NOTABLE_NS;
    __atomic_fetch_sub(&pcntr_waits_messages, 1, __ATOMIC_RELAXED);
    if (((received && !message->matched) || was_held_up) && can_be_matched(&record))
        pcntr_waits_note_span(thread, &record, call, &posted);
}

static void publish(unsigned kind, const struct pcntr_mpi_message *message, int pe, uint64_t bytes)
{
    char name[PCNTR_COMMUNICATOR_NAME_SIZE];
    pcntr_publish((pcntr_event_t){.kind = kind,
                                  .handle = PCNTR_HANDLE(message->handle),
                                  .context = pcntr_communicator_name(name, message->communicator),
                                  .what = message->side == PCNTR_SEND ? "send" : "receive",
                                  .peer = pe,
                                  .bytes = bytes,
                                  .request = message->serial});
}

/* `tally` is that of the message's peer. Returns the number of the step, or 0 if that is unknown. */
PCNTR_INLINE uint64_t take_step(struct pcntr_tally *tally, uint64_t key, enum pcntr_side side)
{
    struct pcntr_steps *steps = pcntr_tally_steps(tally, key, side);
    if (PCNTR_UNLIKELY(!steps))
        return tally->pe == PCNTR_NO_PE ? 0 : pcntr_channel_add(key, pcntr_message_key(key, tally->pe, side), 1);
    return pcntr_mpi_threads_run_at_once ? __atomic_add_fetch(&steps->count, 1, __ATOMIC_RELAXED)
                                         : pcntr_take_step(steps);
}

static void count_wildcard(const struct pcntr_mpi_message *message, enum pcntr_wildcards which)
{
    pcntr_channel_add(message->key, pcntr_wildcards_key(message->key, which), 1);
}

PCNTR_INLINE void post(struct pcntr_tally *tally, struct pcntr_mpi_message *message)
{
    if (message->any_source_of)
        count_wildcard(message, PCNTR_WILDCARDS_POSTED);
    else
        message->step = take_step(tally, message->key, message->side);
}

/* A message that failed or was cancelled takes no step of its peer's. */
static void withdraw(const struct pcntr_mpi_message *message)
{
    if (message->step)
        pcntr_channel_add(message->key, pcntr_message_key(message->key, message->pe, message->side), -1);
}

void pcntr_mpi_message_steps_early(struct pcntr_thread *thread, struct pcntr_mpi_message *message)
{
    struct pcntr_tally *tally = message->counts ? pcntr_tally_of(thread, message->communicator, message->pe) : NULL;
    if (tally)
        post(tally, message);
    message->stepped_early = true;
}

struct pcntr_need pcntr_mpi_need_of(const struct pcntr_mpi_message *message)
{
    if (message->step)
        return pcntr_message_need(message->key, message->pe, message->side, message->step, message->tag);
    if (message->any_source_of)
        return pcntr_wildcard_need(message->key, message->tag);
    if (message->matched && message->counts)
        return (struct pcntr_need){.peer = message->pe, .kind = PCNTR_MAY_NEED_STEP};
    return (struct pcntr_need){.peer = PCNTR_NO_PE,
                               .kind = message->rank == MPI_PROC_NULL ? PCNTR_NEED_KINDS : PCNTR_NEEDS_UNKNOWN};
}

void pcntr_mpi_message_awaited(struct pcntr_thread *thread, const struct pcntr_mpi_message *message)
{
    struct pcntr_need need = pcntr_mpi_need_of(message);
    if (message->side == PCNTR_RECEIVE && pcntr_times_step(message->step))
        pcntr_trip_begins(thread);
    if (need.kind != PCNTR_NEED_KINDS)
        pcntr_needs_add(&thread->needs, need);
}

static bool count_wildcards_in(struct pcntr_tally *tally, struct pcntr_mpi_communicator *communicator)
{
    uint64_t key = communicator->key;
    struct pcntr_steps *posted = pcntr_channel_counter(key, pcntr_wildcards_key(key, PCNTR_WILDCARDS_POSTED));
    tally->wildcards_ended = pcntr_channel_counter(key, pcntr_wildcards_key(key, PCNTR_WILDCARDS_ENDED));
    if (!posted || !tally->wildcards_ended)
        return false;
    tally->any_source_of = communicator;
    tally->last_source = &pcntr_no_tally;
    PCNTR_STORE(communicator->has_usual_wildcards, true);
    PCNTR_STORE(tally->steps[PCNTR_RECEIVE], posted);
    return true;
}

static void make_null_tally(struct pcntr_thread *thread)
{
    struct pcntr_null_tally *null = pcntr_allocate(sizeof *null);
    if (!null)
        return;
    null->tally = (struct pcntr_tally){.steps = {&null->steps, &null->steps},
                                       .successor = {&pcntr_no_tally, &pcntr_no_tally},
                                       .awake = true,
                                       .thread = thread,
                                       .ready_until = {UINT64_MAX, UINT64_MAX},
                                       .rank = MPI_PROC_NULL};
    pcntr_mpi_of(thread)->null_tally = null;
}

struct pcntr_tally *pcntr_mpi_ready_tally(struct pcntr_thread *thread, enum pcntr_side side, MPI_Comm handle, int rank)
{
    struct pcntr_tally *tally = pcntr_ready_tally(thread, side, handle, rank);
    if (tally || thread->waits || !pcntr_mpi_statuses_are_known || pcntr_mpi_runs_destructors() ||
        PCNTR_LOAD(pcntr_mpi_abandoned_requests) ||
        pcntr_is_wanted(PCNTR_EVENT_REQUEST_BEGIN | PCNTR_EVENT_REQUEST_END))
        return tally;
    if (rank == MPI_PROC_NULL && !pcntr_mpi_of(thread)->null_tally)
        make_null_tally(thread);
    bool any_source = side == PCNTR_RECEIVE && rank == MPI_ANY_SOURCE;
    struct pcntr_mpi_communicator *communicator = rank >= 0 || any_source ? pcntr_mpi_known_communicator(handle) : NULL;
    int pe = communicator ? pcntr_mpi_pe_of(communicator, rank) : PCNTR_NO_PE;
    if (!communicator || !communicator->key || (pe == PCNTR_NO_PE && !any_source))
        return NULL;
    uint32_t number = pcntr_mpi_communicator_number(communicator);
    tally = number ? pcntr_tally_of(thread, number, pe) : NULL;
    if (!tally || !tally->communicator ||
        !(any_source ? count_wildcards_in(tally, communicator) : !!pcntr_tally_steps(tally, communicator->key, side)) ||
        !pcntr_map_put(&pcntr_mpi_of(thread)->ready_tallies, pcntr_ready_key(handle, rank), tally))
        return NULL;
    if (!tally->key) {
        tally->handle = handle;
        tally->rank = rank;
        PCNTR_STORE(tally->key, communicator->key);
    }
    tally->errors_are_fatal = PCNTR_LOAD(communicator->errors_are_fatal);
    uint64_t taken = PCNTR_LOAD(tally->steps[side]->count);
    pcntr_tally_make_ready(tally, side, any_source ? UINT64_MAX : pcntr_next_timed_step(taken) - 1 - taken);
    return tally;
}

void pcntr_mpi_probe_begins(struct pcntr_thread *thread, MPI_Comm handle, int rank, int tag)
{
    struct pcntr_mpi_message message;
    pcntr_begin_needs(thread);
    if (describe(&message, PCNTR_RECEIVE, handle, rank, tag, pcntr_mpi_known_communicator) && message.pe != PCNTR_NO_PE)
        message.step = pcntr_channel_add(message.key, pcntr_message_key(message.key, message.pe, PCNTR_RECEIVE), 0);
    pcntr_mpi_message_awaited(thread, &message);
    pcntr_mpi_message_drop(&message);
}

/* Tags can reorder messages, and then the two ends do not pair. */
static uint64_t trip_id(uint64_t key, int sender, int receiver, uint64_t step, int tag)
{
    uint64_t channel = pcntr_hash(pcntr_hash(key, 0), (uint64_t)sender << 32 | (uint32_t)receiver);
    return pcntr_hash(pcntr_hash(channel, (uint32_t)tag), step) >> 16;
}

static __attribute__((noinline)) void time_send(const struct pcntr_thread *thread,
                                                const struct pcntr_mpi_message *message)
{
    const struct pcntr_site *site = pcntr_current_site(thread);
    bool is_sent =
        message->stepped_early || !site || pcntr_call_has(site->call, PCNTR_CALL_LOCAL | PCNTR_CALL_NONBLOCKING);
    pcntr_note_send(trip_id(message->key, pcntr_process.pe, message->pe, message->step, message->tag),
                    is_sent ? pcntr_trip_began_ns(thread) : pcntr_now());
}

void pcntr_mpi_message_begins(struct pcntr_thread *thread, struct pcntr_mpi_message *message)
{
    struct pcntr_tally *tally = message->counts ? pcntr_tally_of(thread, message->communicator, message->pe) : NULL;
    if (!tally)
        return;
    pcntr_add(&tally->counts[message->side].issued, 1);
    pcntr_tally_moved(tally);
    if (!message->stepped_early)
        post(tally, message);
    if (message->side == PCNTR_SEND)
        pcntr_tally_sends(tally, message->step, message->tag, pcntr_marked_site(thread->marker));
    message->payload = pcntr_payload_of(pcntr_marked_site(thread->marker));
    message->serial = pcntr_mpi_next_serial(thread);
    message->tally = tally;
    if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_BEGIN))
        publish(PCNTR_EVENT_REQUEST_BEGIN, message, message->pe, message->bytes);
    pcntr_mpi_watch_queues();
    if (pcntr_times_step(message->step) && message->side == PCNTR_SEND)
        time_send(thread, message);
    if (PCNTR_UNLIKELY(thread->waits))
        record_beginning(thread, message);
}

void pcntr_mpi_message_begins_late(struct pcntr_thread *thread, struct pcntr_mpi_message *message, uint64_t bytes)
{
    uint64_t posted_ns = message->posted_ns;
    if (!message->counts && !message->matched)
        describe(message, message->side, message->handle, message->rank, message->tag, pcntr_mpi_communicator);
    message->bytes = bytes;
    pcntr_mpi_message_begins(thread, message);
    if (message->side == PCNTR_RECEIVE)
        message->posted_ns = posted_ns;
}

void pcntr_mpi_message_ends(struct pcntr_thread *thread, const struct pcntr_mpi_message *message,
                            const MPI_Status *status)
{
    if (message->any_source_of)
        count_wildcard(message, PCNTR_WILDCARDS_ENDED);
    if (!message->serial) {
        withdraw(message);
        return;
    }
    bool received =
        message->side == PCNTR_RECEIVE && status && (message->as_posted || !pcntr_mpi_was_cancelled(status));
    bool has_size = message->side == PCNTR_SEND || received || message->as_posted == PCNTR_WAS_FREED;
    uint64_t bytes = has_size ? message->bytes : 0;
    int pe = message->pe;
    int tag = message->tag;
    if (received && !message->as_posted) {
        bytes = pcntr_mpi_bytes_received(status);
        pe = message->any_source_of ? pcntr_mpi_pe_of(message->any_source_of, status->MPI_SOURCE) : pe;
        tag = status->MPI_TAG;
    } else if (message->side == PCNTR_RECEIVE && has_size) {
        pcntr_mpi_note_unknown_size(message->as_posted);
        if (message->any_source_of)
            count_wildcard(message, PCNTR_WILDCARDS_LOST);
    }
    bool has_tally = message->tally && pe == message->pe && pcntr_mpi_began(thread, message->serial);
    struct pcntr_tally *tally = has_tally ? message->tally : pcntr_tally_of(thread, message->communicator, pe);
    uint64_t step = message->step;
    if (tally) {
        pcntr_add(&tally->counts[message->side].completed, 1);
        pcntr_add(&tally->counts[message->side].bytes, bytes);
        if (PCNTR_UNLIKELY(!has_size))
            pcntr_add(&tally->withdrawn, 1);
        else if (message->side == PCNTR_RECEIVE)
            pcntr_tally_receives(tally, tag);
        pcntr_tally_moved(tally);
        if (message->any_source_of)
            step = take_step(tally, message->key, PCNTR_RECEIVE);
        if (message->any_source_of && step && received && !message->as_posted &&
            pcntr_mpi_known_communicator(message->handle) == message->any_source_of)
            pcntr_mpi_ready_tally(thread, PCNTR_RECEIVE, message->handle, status->MPI_SOURCE);
    }
    if (pcntr_times_step(step) && received)
        pcntr_note_receive(thread, trip_id(message->key, pe, pcntr_process.pe, step, tag), bytes);
    if (has_size)
        pcntr_payload_count(message->payload, bytes, pcntr_mpi_threads_run_at_once);
    else
        withdraw(message);
    if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_END))
        publish(PCNTR_EVENT_REQUEST_END, message, pe, bytes);
    if (PCNTR_UNLIKELY(thread->waits))
        record_end(thread, message, received, pe, tag);
}

void pcntr_mpi_probed(struct pcntr_thread *thread, MPI_Comm handle, const MPI_Status *status, bool takes)
{
    const struct pcntr_mpi_communicator *communicator = pcntr_mpi_communicator(handle);
    if (!communicator)
        return;
    struct pcntr_wait_record record = {takes ? PCNTR_ROW_RECEIVE : PCNTR_ROW_PROBE, communicator->key, pcntr_now(),
                                       pcntr_mpi_pe_of(communicator, status->MPI_SOURCE), status->MPI_TAG};
    struct pcntr_span call = thread->waits->call;
    if (can_be_matched(&record))
        pcntr_waits_note_span(thread, &record, call, &(struct pcntr_span){call.from_ns, call.from_ns, call.site});
}
