#include "mpi/exchanges.h"

#include "core/transfer.h"
#include "mpi/handlers.h"

static MPI_Status own_statuses[PCNTR_MOST_SLOTS_AWAITED];
static bool has_derived_datatypes; /* among those that sites remember */

/* A handler that is set meanwhile closes the shortcuts after it has set the flag, and no other thread is in MPI. */
static bool open_shortcut(struct pcntr_site *site)
{
    return pcntr_mpi_statuses_are_known && !pcntr_mpi_has_own_handlers && pcntr_shortcut_open(site);
}

/* NULL unless the tally is this communicator's and this rank's alone, and has taken a step on that side. */
static struct pcntr_tally *tally_for_shortcut(const struct pcntr_thread *thread, enum pcntr_side side, MPI_Comm handle,
                                              int rank)
{
    const struct pcntr_mpi_communicator *communicator = pcntr_mpi_communicator(handle);
    int pe = communicator && communicator->number ? pcntr_mpi_pe_of(communicator, rank) : PCNTR_NO_PE;
    struct pcntr_tally *tally =
        pe == PCNTR_NO_PE ? NULL
                          : pcntr_map_get(&pcntr_mpi_of(thread)->tallies, pcntr_tally_key(communicator->number, pe));
    if (!tally || !tally->steps[side])
        return NULL;
    if (!tally->successor[side]) {
        tally->successor[side] = tally;
        tally->rank = rank;
        tally->handle = handle;
        PCNTR_STORE(tally->key, communicator->key);
    }
    return tally;
}

static bool remember_datatype(struct pcntr_site *site, MPI_Datatype datatype, uint64_t size)
{
    bool is_predefined = site->source_cache[PCNTR_ELEMENT_TYPE] == PCNTR_HANDLE(datatype);
    if (!is_predefined && !PCNTR_MPI_SEES_EVERY_CALL)
        return false;
    if (!is_predefined)
        PCNTR_STORE(has_derived_datatypes, true);
    site->shortcut.words[PCNTR_POST_DATATYPE] = PCNTR_HANDLE(datatype);
    site->shortcut.words[PCNTR_POST_DATATYPE_SIZE] = size;
    return true;
}

void pcntr_mpi_datatype_going(void)
{
    if (!PCNTR_LOAD(has_derived_datatypes))
        return;
    PCNTR_STORE(has_derived_datatypes, false);
    pcntr_close_shortcuts();
}

void pcntr_offer_post_shortcut(struct pcntr_site *site, const struct pcntr_mpi_message *message, int64_t count,
                               MPI_Datatype datatype)
{
    if (!message->step || !message->payload || count <= 0 || pcntr_mpi_has_own_handlers)
        return;
    struct pcntr_tally *tally = tally_for_shortcut(site->thread, message->side, message->handle, message->rank);
    if (!tally || !remember_datatype(site, datatype, message->bytes / (uint64_t)count))
        return;
    site->shortcut.words[PCNTR_POST_COMMUNICATOR] = PCNTR_HANDLE(message->handle);
    site->shortcut.state = tally;
    if (open_shortcut(site) && !pcntr_slots) {
        pcntr_slots_start();
        pcntr_add(&pcntr_mpi_requests_open, 1);
    }
}

bool pcntr_post_prepare(struct pcntr_site *site, enum pcntr_side side, MPI_Comm handle, MPI_Datatype datatype, int rank,
                        const MPI_Request *request)
{
    pcntr_slot_prepare(pcntr_slot_of(request));
    if (!pcntr_post_is_usual(site->thread, site, handle, datatype, request))
        return false;
    if (rank == MPI_PROC_NULL)
        return true;
    struct pcntr_tally *last = site->shortcut.state;
    struct pcntr_tally *tally = tally_for_shortcut(site->thread, side, handle, rank);
    if (tally && tally != last)
        site->shortcut.state = last->successor[side] = tally;
    return tally;
}

int pcntr_post_attend(struct pcntr_tally *tally)
{
    pcntr_tally_moved(tally);
    pcntr_mpi_watch_queues();
    return MPI_SUCCESS;
}

/* Only the addresses of the program's requests are used, so it does no harm if the call has ended. */
static void list_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    uintptr_t requests = PCNTR_LOAD(site->shortcut.words[PCNTR_WAIT_REQUESTS]);
    uintptr_t count = PCNTR_LOAD(site->shortcut.words[PCNTR_WAIT_COUNT]);
    for (uintptr_t at = 0; at < count; at++)
        pcntr_slot_awaited(pcntr_slot_of((const void *)(requests + at * sizeof(MPI_Request))), needs);
}

void pcntr_offer_wait_shortcut(struct pcntr_site *site, int count, const MPI_Request *requests,
                               enum pcntr_statuses form)
{
    if (!open_shortcut(site))
        return;
    site->shortcut.state = pcntr_mpi_supplies_statuses(form) ? own_statuses : pcntr_mpi_ignored(form);
    pcntr_shortcut_lists_needs(site, list_needs);
    /* A request that is always null needs its slot too. */
    for (int at = 0; at < count && count <= PCNTR_MOST_SLOTS_AWAITED; at++)
        pcntr_slot_prepare(pcntr_slot_of(&requests[at]));
}

static int settle_failure(struct pcntr_thread *thread, int count, MPI_Request *requests, MPI_Status *statuses,
                          enum pcntr_statuses form, int result)
{
    MPI_Request before[PCNTR_MOST_SLOTS_AWAITED];
    for (int at = 0; at < count; at++)
        before[at] = pcntr_slot_of(&requests[at])->handle;
    struct pcntr_request_watch *watch = pcntr_mpi_watch_late(thread, count, requests, before, statuses);
    if (!watch)
        return result;
#ifndef PCNTR_MPI_RAISE_REQUEST_ERROR
    if (form == PCNTR_STATUSES_WAITALL && statuses == own_statuses)
        pcntr_mpi_free_remaining(watch, result);
#endif
    pcntr_mpi_watch_settle_error(thread, watch, pcntr_mpi_operation_failed(result, form) ? count : 0, NULL, form,
                                 PCNTR_COMPLETED);
    return result;
}

int pcntr_wait_settle_rest(struct pcntr_site *site, enum pcntr_statuses form, struct pcntr_tally *tally, int result)
{
    MPI_Request *requests = (MPI_Request *)site->shortcut.words[PCNTR_WAIT_REQUESTS];
    int count = (int)site->shortcut.words[PCNTR_WAIT_COUNT];
    MPI_Status *statuses = (MPI_Status *)site->shortcut.words[PCNTR_WAIT_STATUSES];
    if (statuses == pcntr_mpi_ignored(form))
        statuses = NULL;
    if (result != MPI_SUCCESS)
        return settle_failure(site->thread, count, requests, statuses, form, result);
    if (tally)
        pcntr_tally_moved(tally);
    for (int at = 0; at < count; at++) {
        MPI_Request handle = pcntr_slot_of(&requests[at])->handle;
        if (handle != pcntr_free_slot_handle)
            pcntr_mpi_request_settle(site->thread, PCNTR_HANDLE(handle), &requests[at],
                                     statuses ? &statuses[at] : &pcntr_mpi_no_status, PCNTR_COMPLETED);
    }
    return result;
}
