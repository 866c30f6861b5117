/* The fast path of messages and probes. A message is usual if its thread has a tally that is ready for its communicator
 * and rank, and knows the size of its datatype. Whatever is rare sends it to the slow path, which makes the tally
 * ready. */
#ifndef PCNTR_MPI_USUAL_H
#define PCNTR_MPI_USUAL_H

#include "mpi/handlers.h"
#include "mpi/library.h"
#include "mpi/messages.h"
#include "mpi/queues.h"

#pragma GCC visibility push(hidden)

/* The site's latest on that side. */
PCNTR_INLINE struct pcntr_usual_message *pcntr_usual_at(const struct pcntr_site *site, enum pcntr_side side)
{
    return &pcntr_notes_of(site)->messages[side];
}

/* Once for each site of a call with messages. */
void pcntr_usual_site_begins(struct pcntr_site *site);

/* Returns whether the thread has a tally that is ready, and makes it the site's. */
PCNTR_INLINE bool pcntr_usual_search(struct pcntr_site *site, enum pcntr_side side, MPI_Comm handle, int rank,
                                     bool probes)
{
    struct pcntr_usual_message *message = pcntr_usual_at(site, side);
    struct pcntr_tally *last = message->tally;
    struct pcntr_null_tally *null = pcntr_mpi_of(site->thread)->null_tally;
    if (PCNTR_UNLIKELY(rank == MPI_PROC_NULL) && null) {
        null->tally.handle = handle;
        message->payload = &null->payload;
        message->kind = (int)side;
        PCNTR_STORE(message->tally, &null->tally);
        return true;
    }
    struct pcntr_tally *tally = pcntr_ready_tally(site->thread, side, handle, rank);
    if (PCNTR_UNLIKELY(!tally || (!probes && !site->payload)))
        return false;
    /* Going on to a successor changes nothing else. */
    if (PCNTR_LIKELY((last->rank | rank) >= 0))
        last->successor[side] = tally;
    message->payload = site->payload;
    if (side == PCNTR_RECEIVE)
        message->kind = rank == MPI_ANY_SOURCE ? PCNTR_FROM_ANY_SOURCE : PCNTR_RECEIVE;
    PCNTR_STORE(message->tally, tally);
    return true;
}

/* The same for the site's own, or the one that came next last time. */
PCNTR_INLINE bool pcntr_usual_has_tally(struct pcntr_site *site, bool searches, enum pcntr_side side, MPI_Comm handle,
                                        int rank, int tag, bool probes)
{
    struct pcntr_usual_message *message = pcntr_usual_at(site, side);
    PCNTR_NOTE(message->tag, tag);
    if (pcntr_tally_is_ready(message->tally, side, handle, rank))
        return true;
    if (searches)
        return pcntr_usual_search(site, side, handle, rank, probes);
    struct pcntr_tally *successor = message->tally->successor[side];
    if (!pcntr_tally_is_ready(successor, side, handle, rank))
        return false;
    PCNTR_STORE(message->tally, successor);
    return true;
}

/* For the conditions in calls.tbl. A receive that blocks needs no size, since its status has it. */
#define PCNTR_WITH(side, handle, rank, tag, count, datatype)                                                           \
    (pcntr_usual_has_tally(site, searches, side, handle, rank, tag, false) &&                                          \
     pcntr_mpi_knows_bytes(site, searches, count, datatype, &pcntr_usual_at(site, side)->bytes))
#define PCNTR_TO(handle, rank, tag, count, datatype) PCNTR_WITH(PCNTR_SEND, handle, rank, tag, count, datatype)
#define PCNTR_FROM(handle, rank, tag) pcntr_usual_has_tally(site, searches, PCNTR_RECEIVE, handle, rank, tag, false)
#define PCNTR_PROBING(handle, rank, tag) pcntr_usual_has_tally(site, searches, PCNTR_RECEIVE, handle, rank, tag, true)
#define PCNTR_NO_READING_DUE !pcntr_mpi_queues_are_due()

/* Returns the number of the step. */
PCNTR_INLINE uint64_t pcntr_shared_step(struct pcntr_steps *steps, bool concurrent)
{
    return PCNTR_UNLIKELY(concurrent) ? __atomic_add_fetch(&steps->count, 1, __ATOMIC_RELAXED) : pcntr_take_step(steps);
}

PCNTR_INLINE void pcntr_usual_issue(struct pcntr_tally *tally, enum pcntr_side side, uint64_t step, int tag,
                                    const struct pcntr_site *site)
{
    pcntr_add(&tally->counts[side].issued, 1);
    if (side == PCNTR_SEND)
        pcntr_tally_sends(tally, step, tag, site);
}

/* These three count the end of a message, and return the tally that has moved. */
PCNTR_INLINE struct pcntr_tally *pcntr_usual_count(struct pcntr_tally *tally, struct pcntr_site_payload *payload,
                                                   enum pcntr_side side, uint64_t bytes, bool concurrent)
{
    pcntr_add(&tally->counts[side].completed, 1);
    pcntr_add(&tally->counts[side].bytes, bytes);
    pcntr_payload_add(payload, bytes, concurrent);
    return tally;
}

PCNTR_INLINE struct pcntr_tally *pcntr_usual_received(struct pcntr_tally *tally, struct pcntr_site_payload *payload,
                                                      const MPI_Status *status, bool concurrent)
{
    pcntr_add(&tally->tag_sums[PCNTR_RECEIVE], (uint32_t)status->MPI_TAG);
    return pcntr_usual_count(tally, payload, PCNTR_RECEIVE, pcntr_mpi_known_bytes(status), concurrent);
}

/* This one returns NULL, and does nothing, unless the source is the same as last time, or it `searches` and finds it.
 */
PCNTR_INLINE struct pcntr_tally *pcntr_usual_received_from_any(const struct pcntr_usual_message *message,
                                                               const MPI_Status *status, bool searches, bool concurrent)
{
    struct pcntr_tally *any = message->tally;
    struct pcntr_tally *source = any->last_source;
    if (PCNTR_UNLIKELY(source->rank != status->MPI_SOURCE)) {
        if (!searches)
            return NULL;
        source =
            pcntr_map_get(&pcntr_mpi_of(any->thread)->ready_tallies, pcntr_ready_key(any->handle, status->MPI_SOURCE));
        if (!source || source->communicator != any->communicator || source->rank != status->MPI_SOURCE ||
            source->steps[PCNTR_RECEIVE] == &pcntr_no_steps)
            return NULL;
        any->last_source = source;
    }
    struct pcntr_steps *steps = source->steps[PCNTR_RECEIVE];
    if (PCNTR_UNLIKELY(pcntr_may_span_hosts) && pcntr_times_step(PCNTR_LOAD(steps->count) + 1))
        return NULL;
    pcntr_shared_step(any->wildcards_ended, concurrent);
    pcntr_shared_step(steps, concurrent);
    return pcntr_usual_received(source, message->payload, status, concurrent);
}

/* As the slow path has it, once it has begun. The result must be dropped. */
struct pcntr_mpi_message pcntr_usual_expand(struct pcntr_thread *thread, const struct pcntr_usual_message *message);

/* Any thread. */
void pcntr_usual_awaited(const struct pcntr_usual_message *message, struct pcntr_needs *needs);

/* Before a blocking call. As on the slow path, its message is pending meanwhile unless the call could fail and return.
 */
PCNTR_INLINE void pcntr_usual_begins(struct pcntr_site *site, enum pcntr_side side)
{
    struct pcntr_usual_message *message = pcntr_usual_at(site, side);
    struct pcntr_tally *tally = message->tally;
    uint64_t step = pcntr_shared_step(tally->steps[side], pcntr_mpi_threads_run_at_once);
    PCNTR_NOTE(message->step, step);
    if (PCNTR_LIKELY(tally->errors_are_fatal))
        pcntr_usual_issue(tally, side, step, message->tag, site);
}

/* The same for a receive. Returns the status to pass. */
PCNTR_INLINE pcntr_word pcntr_receive_begins(struct pcntr_site *site, const MPI_Status *status)
{
    struct pcntr_mpi_site *notes = pcntr_notes_of(site);
    pcntr_usual_begins(site, PCNTR_RECEIVE);
    notes->status = PCNTR_LIKELY(status == MPI_STATUS_IGNORE) ? &notes->own_status : status;
    return (pcntr_word)notes->status;
}

/* Each of these ends the call, and gives back what it has `returned`. As functions of their own they have all the
 * scratch registers, and the wrapper jumps to them. */
int pcntr_send_ends(struct pcntr_site *site, int returned);
int pcntr_receive_ends(struct pcntr_site *site, int returned);
int pcntr_sendrecv_ends(struct pcntr_site *site, int returned);

PCNTR_INLINE int pcntr_probe_ends(struct pcntr_site *site, int returned)
{
    if (PCNTR_LIKELY(pcntr_mpi_result(returned) == MPI_SUCCESS))
        pcntr_site_polled(site, *pcntr_notes_of(site)->found);
    pcntr_leave(site->thread);
    return returned;
}

/* Wakes the tally, and ends a call that has succeeded. */
__attribute__((cold)) int pcntr_succeed_waking(const struct pcntr_site *site, struct pcntr_tally *tally);

PCNTR_INLINE int pcntr_succeed_with(const struct pcntr_site *site, struct pcntr_tally *moved)
{
    return pcntr_tally_sleeps(moved) ? pcntr_succeed_waking(site, moved) : pcntr_mpi_succeed(site);
}

/* After a call on the slow path, so that the next like it can be usual. */
void pcntr_usual_prepare(struct pcntr_site *site, enum pcntr_side side, MPI_Comm handle, int rank);

/* The same after a probe, whose need outlasts it. */
void pcntr_usual_prepare_probe(struct pcntr_site *site, MPI_Comm handle, int rank, int tag);

#pragma GCC visibility pop

#endif
