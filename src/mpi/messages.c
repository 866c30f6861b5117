#include "mpi/messages.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/waits.h"
#include "mpi/queues.h"

static int pe_of(const struct pcntr_mpi_communicator *communicator, int rank)
{
    return rank >= 0 && rank < communicator->peers->size ? pcntr_group_pe(communicator->peers, rank) : PCNTR_NO_PE;
}

void pcntr_mpi_message_describe(struct pcntr_mpi_message *message, enum pcntr_side side, MPI_Comm handle, int rank,
                                int tag)
{
    *message = (struct pcntr_mpi_message){.handle = handle, .tag = tag, .side = side};
    bool any_source = side == PCNTR_RECEIVE && rank == MPI_ANY_SOURCE;
    struct pcntr_mpi_communicator *communicator = rank >= 0 || any_source ? pcntr_mpi_communicator(handle) : NULL;
    if (!communicator || rank >= communicator->peers->size)
        return;
    message->counts = true;
    message->key = communicator->key;
    message->communicator = pcntr_mpi_communicator_number(communicator);
    message->pe = pe_of(communicator, rank);
    if (any_source) {
        message->any_source_of = communicator;
        pcntr_mpi_communicator_hold(communicator);
    }
}

static void record(struct pcntr_thread *thread, struct pcntr_wait_record message)
{
    if (!message.key || message.peer == PCNTR_NO_PE || message.detail < 0)
        return;
    /* A send is recorded before it is made, for the receivers of a PE that never returns from it. */
    if (message.event == PCNTR_ROW_SEND)
        pcntr_waits_note_entry(thread, &message);
    else
        pcntr_waits_note(thread, &message);
}

static void publish(unsigned kind, const struct pcntr_mpi_message *message, int pe, uint64_t bytes)
{
    char name[sizeof "comm:4294967295"];
    snprintf(name, sizeof name, "comm:%" PRIu32, message->communicator);
    pcntr_publish((pcntr_event_t){.kind = kind,
                                  .handle = PCNTR_HANDLE(message->handle),
                                  .context = name,
                                  .what = message->side == PCNTR_SEND ? "send" : "receive",
                                  .peer = pe,
                                  .bytes = bytes,
                                  .request = message->serial});
}

void pcntr_mpi_message_begins(struct pcntr_thread *thread, struct pcntr_mpi_message *message)
{
    struct pcntr_tally *tally = message->counts ? pcntr_tally_of(thread, message->communicator, message->pe) : NULL;
    if (!tally)
        return;
    pcntr_add(&tally->counts[message->side].issued, 1);
    message->serial = (uint64_t)thread->id << 48 | ++thread->messages_begun;
    if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_BEGIN))
        publish(PCNTR_EVENT_REQUEST_BEGIN, message, message->pe, message->bytes);
    pcntr_mpi_watch_queues();
    if (PCNTR_LIKELY(!thread->waits))
        return;
    if (message->side == PCNTR_SEND)
        record(thread, (struct pcntr_wait_record){PCNTR_ROW_SEND, message->key, 0, message->pe, message->tag});
    else
        message->posted_ns = pcntr_now();
}

uint64_t pcntr_mpi_bytes_received(const MPI_Status *status)
{
    MPI_Count size = 0;
    return REAL(Get_elements_x)(status, MPI_BYTE, &size) == MPI_SUCCESS && size > 0 ? (uint64_t)size : 0;
}

/* Then the rest of the status is undefined. */
static bool was_cancelled(const MPI_Status *status)
{
    int cancelled = 0;
    return REAL(Test_cancelled)(status, &cancelled) != MPI_SUCCESS || cancelled;
}

void pcntr_mpi_message_ends(struct pcntr_thread *thread, const struct pcntr_mpi_message *message,
                            const MPI_Status *status)
{
    if (!message->counts)
        return;
    bool received = message->side == PCNTR_RECEIVE && status && (message->as_posted || !was_cancelled(status));
    uint64_t bytes = message->side == PCNTR_SEND || received ? message->bytes : 0;
    int pe = message->pe;
    int tag = message->tag;
    if (received && !message->as_posted) {
        bytes = pcntr_mpi_bytes_received(status);
        pe = message->any_source_of ? pe_of(message->any_source_of, status->MPI_SOURCE) : pe;
        tag = status->MPI_TAG;
    }
    struct pcntr_tally *tally = pcntr_tally_of(thread, message->communicator, pe);
    if (tally) {
        pcntr_add(&tally->counts[message->side].completed, 1);
        pcntr_add(&tally->counts[message->side].bytes, bytes);
    }
    if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_END))
        publish(PCNTR_EVENT_REQUEST_END, message, pe, bytes);
    if (PCNTR_UNLIKELY(thread->waits) && received && !message->matched)
        record(thread, (struct pcntr_wait_record){PCNTR_ROW_RECEIVE, message->key, message->posted_ns, pe, tag});
}

void pcntr_mpi_probed(struct pcntr_thread *thread, MPI_Comm handle, const MPI_Status *status, bool takes)
{
    const struct pcntr_mpi_communicator *communicator = pcntr_mpi_communicator(handle);
    if (communicator)
        record(thread,
               (struct pcntr_wait_record){takes ? PCNTR_ROW_RECEIVE : PCNTR_ROW_PROBE, communicator->key, pcntr_now(),
                                          pe_of(communicator, status->MPI_SOURCE), status->MPI_TAG});
}
