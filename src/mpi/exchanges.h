/* The shortcuts of a non-blocking exchange: MPI_Isend and MPI_Irecv put their request in a slot, and MPI_Wait and
 * MPI_Waitall complete it there. */
#ifndef PCNTR_MPI_EXCHANGES_H
#define PCNTR_MPI_EXCHANGES_H

#include "core/shortcut.h"
#include "mpi/library.h"
#include "mpi/queues.h"
#include "mpi/slots.h"
#include "mpi/watch.h"

#pragma GCC visibility push(hidden)

/* The words of a site that posts. Its state is the tally that it used last. */
enum { PCNTR_POST_COMMUNICATOR, PCNTR_POST_DATATYPE, PCNTR_POST_DATATYPE_SIZE };

/* After the general path has posted the message. */
void pcntr_offer_post_shortcut(struct pcntr_site *site, const struct pcntr_mpi_message *message, int64_t count,
                               MPI_Datatype datatype);

#define PCNTR_POST(request, side, handle, rank, tag, count, datatype)                                                  \
    PCNTR_CARRY(request, PCNTR_IMMEDIATE, side, handle, rank, tag, count, datatype);                                   \
    if (!timed && !pcntr_mpi_threads_run_at_once && pcntr_busy_site(thread))                                           \
    pcntr_offer_post_shortcut(pcntr_current_site(thread), &message, count, datatype)

/* Before MPI_Type_free, after which the handle can come back with another size. */
void pcntr_mpi_datatype_going(void);

PCNTR_INLINE bool pcntr_post_is_usual(const struct pcntr_thread *thread, const struct pcntr_site *site, MPI_Comm handle,
                                      MPI_Datatype datatype, const MPI_Request *request)
{
    return thread->marker & PCNTR_HAS_LEFT && site->shortcut.words[PCNTR_POST_COMMUNICATOR] == PCNTR_HANDLE(handle) &&
           site->shortcut.words[PCNTR_POST_DATATYPE] == PCNTR_HANDLE(datatype) &&
           pcntr_slot_of(request)->handle == pcntr_free_slot_handle;
}

/* Whether the site's tally is that of the rank, or now is because the same one came next last time. */
PCNTR_INLINE bool pcntr_post_has_tally(struct pcntr_site *site, enum pcntr_side side, int rank)
{
    const struct pcntr_tally *tally = site->shortcut.state;
    if (PCNTR_LIKELY(tally->rank == rank))
        return true;
    if (tally->successor[side]->rank != rank)
        return false;
    site->shortcut.state = tally->successor[side];
    return true;
}

/* Prepares the slot and looks the tally up. Returns whether the post can take the shortcut, with no tally if it is to
 * MPI_PROC_NULL. */
bool pcntr_post_prepare(struct pcntr_site *site, enum pcntr_side side, MPI_Comm handle, MPI_Datatype datatype, int rank,
                        const MPI_Request *request);

/* Before the call. The slot stays free until that has succeeded. */
PCNTR_INLINE struct pcntr_slot *pcntr_post_begins(struct pcntr_site *site, enum pcntr_side side, int64_t count, int tag,
                                                  const MPI_Request *request)
{
    struct pcntr_slot *slot = pcntr_slot_of(request);
    slot->site = site;
    slot->bytes = (uint64_t)count * site->shortcut.words[PCNTR_POST_DATATYPE_SIZE];
    __atomic_store_n(&slot->side, side, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->tag, tag, __ATOMIC_RELAXED);
    return slot;
}

/* Wakes the tally and reads the queues, as far as each is due. Returns MPI_SUCCESS. */
int pcntr_post_attend(struct pcntr_tally *tally);

/* Returns `result`. */
PCNTR_INLINE int pcntr_post_ends(const struct pcntr_site *site, struct pcntr_slot *slot, enum pcntr_side side,
                                 const MPI_Request *request, int result)
{
    if (PCNTR_UNLIKELY(result != MPI_SUCCESS))
        return result;
    struct pcntr_tally *tally = site->shortcut.state;
    slot->handle = *request;
    PCNTR_STORE(slot->tally, tally);
    pcntr_add(&tally->counts[side].issued, 1);
    uint64_t step = pcntr_take_step(tally->steps[side]);
    __atomic_store_n(&slot->step, step, __ATOMIC_RELAXED);
    if (side == PCNTR_SEND)
        pcntr_tally_sends(tally, step, slot->tag, site);
    if (PCNTR_UNLIKELY(!PCNTR_LOAD(tally->awake) || PCNTR_LOAD(pcntr_mpi_queues_due)))
        return pcntr_post_attend(tally);
    return MPI_SUCCESS;
}

/* The words of a site that waits describe its present call. Its state is what it passes for ignored statuses. */
enum { PCNTR_WAIT_REQUESTS, PCNTR_WAIT_COUNT, PCNTR_WAIT_STATUSES };

enum { PCNTR_MOST_SLOTS_AWAITED = PCNTR_SLOTS / 2 };

/* After a wait on the general path. */
void pcntr_offer_wait_shortcut(struct pcntr_site *site, int count, const MPI_Request *requests,
                               enum pcntr_statuses form);

#define PCNTR_OFFER_WAIT(count, requests, form)                                                                        \
    if (pcntr_slots && !pcntr_mpi_threads_run_at_once && pcntr_busy_site(thread))                                      \
    pcntr_offer_wait_shortcut(pcntr_current_site(thread), result == MPI_SUCCESS ? (count) : 0, requests,               \
                              PCNTR_STATUSES_##form)

/* Whether each request is in its slot, or is null and has a free one. */
PCNTR_INLINE bool pcntr_wait_finds_slots(const struct pcntr_thread *thread, int count, const MPI_Request *requests)
{
    if (!(thread->marker & PCNTR_HAS_LEFT) || (unsigned)count - 1 >= PCNTR_MOST_SLOTS_AWAITED || !requests)
        return false;
    const MPI_Request *end = requests + count;
    do {
        if (PCNTR_UNLIKELY(pcntr_slot_of(requests)->handle != *requests))
            return false;
    } while (++requests != end);
    return true;
}

/* Returns the statuses to pass. */
PCNTR_INLINE pcntr_word pcntr_wait_begins(struct pcntr_site *site, int count, const MPI_Request *requests,
                                          MPI_Status *statuses, enum pcntr_statuses form)
{
    uintptr_t *words = site->shortcut.words;
    __atomic_store_n(&words[PCNTR_WAIT_REQUESTS], (uintptr_t)requests, __ATOMIC_RELAXED);
    __atomic_store_n(&words[PCNTR_WAIT_COUNT], (uintptr_t)count, __ATOMIC_RELAXED);
    return words[PCNTR_WAIT_STATUSES] =
               (uintptr_t)(statuses == pcntr_mpi_ignored(form) ? site->shortcut.state : statuses);
}

/* Settles the requests that are still in their slots, after waking `tally` unless that is NULL. Returns the result. */
int pcntr_wait_settle_rest(struct pcntr_site *site, enum pcntr_statuses form, struct pcntr_tally *tally, int result);

/* Returns the call's result. */
PCNTR_INLINE int pcntr_wait_ends(struct pcntr_site *site, enum pcntr_statuses form, int result)
{
    const MPI_Request *request = (const MPI_Request *)site->shortcut.words[PCNTR_WAIT_REQUESTS];
    const MPI_Request *end = request + (form == PCNTR_STATUSES_ONE ? 1 : site->shortcut.words[PCNTR_WAIT_COUNT]);
    const MPI_Status *status = (const MPI_Status *)site->shortcut.words[PCNTR_WAIT_STATUSES];
    pcntr_add(&pcntr_mpi_request_changes, 1);
    if (PCNTR_UNLIKELY(result != MPI_SUCCESS || (form != PCNTR_STATUSES_ONE && status == MPI_STATUSES_IGNORE)))
        return pcntr_wait_settle_rest(site, form, NULL, result);
    do {
        struct pcntr_slot *slot = pcntr_slot_of(request);
        struct pcntr_tally *tally = slot->tally;
        if (PCNTR_UNLIKELY(!tally)) {
            if (slot->handle)
                pcntr_slot_free(slot);
            continue;
        }
        if (slot->side == PCNTR_SEND) {
            pcntr_slot_complete(slot, PCNTR_SEND, slot->bytes);
        } else if (PCNTR_LIKELY(!pcntr_mpi_known_cancelled(status))) {
            pcntr_add(&tally->tag_sums[PCNTR_RECEIVE], (uint32_t)status->MPI_TAG);
            pcntr_slot_complete(slot, PCNTR_RECEIVE, pcntr_mpi_known_bytes(status));
        } else {
            return pcntr_wait_settle_rest(site, form, NULL, MPI_SUCCESS);
        }
        if (PCNTR_UNLIKELY(!PCNTR_LOAD(tally->awake)))
            return pcntr_wait_settle_rest(site, form, tally, MPI_SUCCESS);
    } while (status++, ++request != end);
    return MPI_SUCCESS;
}

#pragma GCC visibility pop

#endif
