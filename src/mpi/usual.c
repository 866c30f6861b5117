#include "mpi/usual.h"

static void add_need(const struct pcntr_tally *tally, enum pcntr_side side, uint64_t step, int tag,
                     struct pcntr_needs *needs)
{
    uint64_t key = PCNTR_LOAD(tally->key);
    if (key)
        pcntr_needs_add(needs, tally->pe == PCNTR_NO_PE ? pcntr_wildcard_need(key, tag)
                                                        : pcntr_message_need(key, tally->pe, side, step, tag));
}

void pcntr_usual_awaited(const struct pcntr_usual_message *message, struct pcntr_needs *needs)
{
    const struct pcntr_tally *tally = PCNTR_LOAD(message->tally);
    if (tally)
        add_need(tally, PCNTR_LOAD(message->kind) == PCNTR_SEND ? PCNTR_SEND : PCNTR_RECEIVE, PCNTR_LOAD(message->step),
                 PCNTR_LOAD(message->tag), needs);
}

static void list_message_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    for (int side = 0; side < PCNTR_SIDES; side++)
        pcntr_usual_awaited(pcntr_usual_at(site, side), needs);
}

static void list_probe_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    const struct pcntr_usual_message *probe = pcntr_usual_at(site, PCNTR_RECEIVE);
    const struct pcntr_tally *tally = PCNTR_LOAD(probe->tally);
    const struct pcntr_steps *received = PCNTR_LOAD(tally->steps[PCNTR_RECEIVE]);
    add_need(tally, PCNTR_RECEIVE, PCNTR_LOAD(received->count) + 1, PCNTR_LOAD(probe->tag), needs);
}

void pcntr_usual_site_begins(struct pcntr_site *site)
{
    for (int side = 0; side < PCNTR_SIDES; side++)
        *pcntr_usual_at(site, side) = (struct pcntr_usual_message){&pcntr_no_tally, .kind = side};
}

struct pcntr_mpi_message pcntr_usual_expand(struct pcntr_thread *thread, const struct pcntr_usual_message *message)
{
    struct pcntr_tally *tally = message->tally;
    struct pcntr_mpi_communicator *any_source_of = message->kind == PCNTR_FROM_ANY_SOURCE ? tally->any_source_of : NULL;
    if (tally->rank == MPI_PROC_NULL)
        return (struct pcntr_mpi_message){.rank = MPI_PROC_NULL};
    if (any_source_of)
        pcntr_mpi_communicator_hold(any_source_of);
    return (struct pcntr_mpi_message){.any_source_of = any_source_of,
                                      .handle = tally->handle,
                                      .key = tally->key,
                                      .bytes = message->bytes,
                                      .serial = pcntr_mpi_next_serial(thread),
                                      .step = any_source_of ? 0 : message->step,
                                      .payload = message->payload,
                                      .tally = tally->thread == thread ? tally : NULL,
                                      .communicator = tally->communicator,
                                      .rank = tally->rank,
                                      .pe = tally->pe,
                                      .tag = message->tag,
                                      .side = message->kind == PCNTR_SEND ? PCNTR_SEND : PCNTR_RECEIVE,
                                      .counts = true};
}

__attribute__((noinline)) int pcntr_succeed_waking(const struct pcntr_site *site, struct pcntr_tally *tally)
{
    pcntr_tally_wake(tally);
    return pcntr_mpi_succeed(site);
}

/* `status` is NULL after an error. */
static void end_slowly(struct pcntr_site *site, enum pcntr_side side, const MPI_Status *status)
{
    const struct pcntr_usual_message *usual = pcntr_usual_at(site, side);
    struct pcntr_mpi_message message = pcntr_usual_expand(site->thread, usual);
    message.bytes = 0;
    if (!status && !usual->tally->errors_are_fatal)
        message.serial = 0;
    pcntr_mpi_message_ends(site->thread, &message, status);
    pcntr_mpi_message_drop(&message);
}

static __attribute__((noinline, cold)) int fail(struct pcntr_site *site, int returned)
{
    if (pcntr_call_has(site->call, PCNTR_CALL_SENDS))
        end_slowly(site, PCNTR_SEND, NULL);
    if (pcntr_call_has(site->call, PCNTR_CALL_RECEIVES))
        end_slowly(site, PCNTR_RECEIVE, NULL);
    pcntr_leave(site->thread);
    return returned;
}

PCNTR_INLINE void issue_late(const struct pcntr_site *site, enum pcntr_side side)
{
    const struct pcntr_usual_message *message = pcntr_usual_at(site, side);
    if (PCNTR_UNLIKELY(!message->tally->errors_are_fatal))
        pcntr_usual_issue(message->tally, side, message->step, message->tag, site);
}

PCNTR_INLINE struct pcntr_tally *count_send(const struct pcntr_site *site)
{
    const struct pcntr_usual_message *message = pcntr_usual_at(site, PCNTR_SEND);
    struct pcntr_tally *tally = message->tally;
    issue_late(site, PCNTR_SEND);
    return pcntr_usual_count(tally, message->payload, PCNTR_SEND, message->bytes, false);
}

static __attribute__((noinline)) int end_wildcard(struct pcntr_site *site)
{
    const struct pcntr_usual_message *message = pcntr_usual_at(site, PCNTR_RECEIVE);
    pcntr_tally_moved(message->tally);
    struct pcntr_tally *source =
        pcntr_usual_received_from_any(message, pcntr_notes_of(site)->status, true, pcntr_mpi_threads_run_at_once);
    if (source)
        return pcntr_succeed_with(site, source);
    end_slowly(site, PCNTR_RECEIVE, pcntr_notes_of(site)->status);
    return pcntr_mpi_succeed(site);
}

PCNTR_INLINE int end_receive(struct pcntr_site *site)
{
    const struct pcntr_usual_message *message = pcntr_usual_at(site, PCNTR_RECEIVE);
    struct pcntr_tally *tally = message->tally;
    issue_late(site, PCNTR_RECEIVE);
    if (PCNTR_UNLIKELY(message->kind != PCNTR_RECEIVE))
        return end_wildcard(site);
    return pcntr_succeed_with(site, pcntr_usual_received(tally, message->payload, pcntr_notes_of(site)->status, false));
}

static __attribute__((noinline, cold)) int end_receive_waking(struct pcntr_site *site, struct pcntr_tally *tally)
{
    pcntr_tally_wake(tally);
    return end_receive(site);
}

int pcntr_send_ends(struct pcntr_site *site, int returned)
{
    return PCNTR_UNLIKELY(pcntr_mpi_result(returned)) ? fail(site, returned)
                                                      : pcntr_succeed_with(site, count_send(site));
}

int pcntr_receive_ends(struct pcntr_site *site, int returned)
{
    return PCNTR_UNLIKELY(pcntr_mpi_result(returned)) ? fail(site, returned) : end_receive(site);
}

int pcntr_sendrecv_ends(struct pcntr_site *site, int returned)
{
    if (PCNTR_UNLIKELY(pcntr_mpi_result(returned)))
        return fail(site, returned);
    struct pcntr_tally *sender = count_send(site);
    return pcntr_tally_sleeps(sender) ? end_receive_waking(site, sender) : end_receive(site);
}

void pcntr_usual_prepare(struct pcntr_site *site, enum pcntr_side side, MPI_Comm handle, int rank)
{
    pcntr_mpi_ready_tally(site->thread, side, handle, rank);
    if (pcntr_call_has(site->call, PCNTR_CALL_NONBLOCKING))
        return;
    PCNTR_STORE(site->list_needs, list_message_needs);
    pcntr_needs_clear(&site->thread->needs, NULL);
}

void pcntr_usual_prepare_probe(struct pcntr_site *site, MPI_Comm handle, int rank, int tag)
{
    PCNTR_STORE(site->list_needs, list_probe_needs);
    pcntr_mpi_ready_tally(site->thread, PCNTR_RECEIVE, handle, rank);
    if (pcntr_usual_has_tally(site, true, PCNTR_RECEIVE, handle, rank, tag, true))
        pcntr_needs_clear(&site->thread->needs, NULL);
}
