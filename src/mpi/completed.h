/* Counts a request that has completed, without the slow path where that can be. */
#ifndef PCNTR_MPI_COMPLETED_H
#define PCNTR_MPI_COMPLETED_H

#include "mpi/requests.h"

#pragma GCC visibility push(hidden)

/* Returns the tally that has moved. NULL, and nothing is done, if the message takes the slow path. */
PCNTR_INLINE struct pcntr_tally *pcntr_count_message(const struct pcntr_site *site,
                                                     const struct pcntr_usual_message *message,
                                                     const MPI_Status *status, bool has_status, bool searches,
                                                     bool concurrent)
{
    struct pcntr_tally *tally = message->tally;
    if (!tally)
        __builtin_unreachable();
    if (concurrent && PCNTR_UNLIKELY(tally->thread != site->thread))
        return NULL;
    if (message->kind == PCNTR_SEND)
        return pcntr_usual_count(tally, message->payload, PCNTR_SEND, message->bytes, concurrent);
    if (!has_status) {
        if (message->kind != PCNTR_RECEIVE || !PCNTR_LOAD(pcntr_mpi_has_unknown_sizes[PCNTR_STATUS_IS_IGNORED]))
            return NULL;
        pcntr_tally_receives(tally, message->tag);
        return pcntr_usual_count(tally, message->payload, PCNTR_RECEIVE, message->bytes, concurrent);
    }
    if (PCNTR_UNLIKELY(pcntr_mpi_known_cancelled(status)))
        return NULL;
    if (PCNTR_LIKELY(message->kind == PCNTR_RECEIVE))
        return pcntr_usual_received(tally, message->payload, status, concurrent);
    return pcntr_usual_received_from_any(message, status, searches, concurrent);
}

PCNTR_INLINE void pcntr_count_sole_ticket(const struct pcntr_ticket *ticket, enum pcntr_direction direction)
{
    struct pcntr_peer *peer = ticket->peer;
    struct pcntr_shard *shard = ticket->shard;
    if (peer->flushes == ticket->flushes && peer->traffic[direction].operations != peer->completed[direction]) {
        pcntr_note_sole_peak(shard, direction, pcntr_shard_issued(shard, direction));
        pcntr_add(&peer->completed[direction], 1);
        pcntr_add(&shard->completed[direction], 1);
    }
}

/* For one that is fresh. */
PCNTR_INLINE void pcntr_count_ticket(const struct pcntr_ticket *ticket, bool concurrent)
{
    if (concurrent)
        pcntr_complete_fresh_ticket(ticket);
    else if (PCNTR_LIKELY(ticket->direction == PCNTR_READ))
        pcntr_count_sole_ticket(ticket, PCNTR_READ);
    else
        pcntr_count_sole_ticket(ticket, PCNTR_WRITE);
}

/* With the slots' lock held, as for the next two. */
PCNTR_INLINE struct pcntr_tally *pcntr_count_in_berth(const struct pcntr_site *site, struct pcntr_berth *berth,
                                                      const MPI_Status *status, bool has_status, bool searches,
                                                      bool concurrent)
{
    struct pcntr_tally *moved = pcntr_count_message(site, &berth->message, status, has_status, searches, concurrent);
    if (PCNTR_LIKELY(moved))
        PCNTR_NOTE(berth->handle, PCNTR_FREE_BERTH);
    return moved;
}

PCNTR_INLINE struct pcntr_tally *pcntr_count_in_slot(const struct pcntr_site *site, uint64_t handle,
                                                     const void *variable, const MPI_Status *status, bool has_status,
                                                     bool searches, bool concurrent)
{
    struct pcntr_slot *slot = pcntr_slot_of(handle);
    struct pcntr_tally *moved = &pcntr_awake_tally;
    if (slot->handle == handle) {
        moved = pcntr_count_message(site, &slot->message, status, has_status, searches, concurrent);
        if (PCNTR_LIKELY(moved))
            PCNTR_NOTE(slot->handle, PCNTR_FREE_SLOT);
        return moved;
    }
    struct pcntr_record *record = pcntr_record_in_front(slot, handle, variable);
    if (!record)
        return handle == PCNTR_HANDLE(pcntr_null_request) ? moved : NULL;
    if (record->operation == PCNTR_USUAL)
        moved = pcntr_count_message(site, &record->usual, status, has_status, searches, concurrent);
    else if (PCNTR_UNLIKELY(record->abandoned) ||
             (record->operation == PCNTR_ONE_SIDED ? !pcntr_ticket_is_fresh(&record->ticket)
                                                   : record->operation == PCNTR_MESSAGE || record->neighbours_of))
        return NULL;
    else if (record->operation == PCNTR_ONE_SIDED)
        pcntr_count_ticket(&record->ticket, concurrent);
    if (PCNTR_LIKELY(moved)) {
        pcntr_record_unlink(slot, record);
        pcntr_record_give_back(record);
    }
    return moved;
}

PCNTR_INLINE struct pcntr_tally *pcntr_count_request(const struct pcntr_site *site, uint64_t handle,
                                                     const void *variable, const MPI_Status *status, bool has_status,
                                                     bool concurrent)
{
    struct pcntr_berth *berth = pcntr_berth_of(variable);
    return pcntr_berth_holds(berth, handle, variable, concurrent)
               ? pcntr_count_in_berth(site, berth, status, has_status, true, concurrent)
               : pcntr_count_in_slot(site, handle, variable, status, has_status, true, concurrent);
}

/* `status` is pcntr_mpi_no_status unless it `has_status`. */
PCNTR_INLINE void pcntr_settle(struct pcntr_site *site, uint64_t handle, const void *variable, const MPI_Status *status,
                               bool has_status, bool concurrent)
{
    pcntr_slots_lock(concurrent);
    struct pcntr_tally *moved = pcntr_count_request(site, handle, variable, status, has_status, concurrent);
    pcntr_slots_unlock(concurrent);
    if (PCNTR_LIKELY(moved))
        pcntr_tally_moved(moved);
    else
        pcntr_mpi_request_settle(site->thread, handle, variable, status, PCNTR_COMPLETED);
}

#pragma GCC visibility pop

#endif
