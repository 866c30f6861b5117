#include "mpi/slots.h"

#include "core/shortcut.h"

struct pcntr_slot *pcntr_slots;
MPI_Request pcntr_free_slot_handle;

/* A search visits only these. */
static struct pcntr_slot *prepared[PCNTR_SLOTS];
static int prepared_count;

void pcntr_slots_start(void)
{
    static struct pcntr_slot slots[PCNTR_SLOTS];
    pcntr_slots = slots;
    pcntr_free_slot_handle = MPI_REQUEST_NULL;
}

void pcntr_slot_prepare(struct pcntr_slot *slot)
{
    if (slot->handle)
        return;
    slot->handle = pcntr_free_slot_handle;
    prepared[prepared_count++] = slot;
}

struct pcntr_slot *pcntr_slot_search(uint64_t handle)
{
    if (handle == PCNTR_HANDLE(pcntr_free_slot_handle))
        return NULL;
    for (int at = 0; at < prepared_count; at++) {
        struct pcntr_slot *slot = prepared[at];
        if (PCNTR_HANDLE(slot->handle) != handle)
            continue;
        if (!slot->site->shortcut.is_declined) {
            slot->site->shortcut.is_declined = true;
            pcntr_close_shortcuts();
        }
        return slot;
    }
    return NULL;
}

struct pcntr_slot *pcntr_slot_in_use(void)
{
    for (int at = 0; at < prepared_count; at++)
        if (prepared[at]->handle != pcntr_free_slot_handle)
            return prepared[at];
    return NULL;
}

struct pcntr_mpi_message pcntr_slot_vacate(struct pcntr_slot *slot)
{
    const struct pcntr_tally *tally = slot->tally;
    pcntr_slot_free(slot);
    if (!tally)
        return (struct pcntr_mpi_message){.rank = MPI_PROC_NULL};
    return (struct pcntr_mpi_message){.handle = tally->handle,
                                      .key = tally->key,
                                      .bytes = slot->bytes,
                                      .serial = pcntr_mpi_next_serial(slot->site->thread),
                                      .step = slot->step,
                                      .payload = slot->site->payload,
                                      .communicator = tally->communicator,
                                      .rank = tally->rank,
                                      .pe = tally->pe,
                                      .tag = slot->tag,
                                      .side = slot->side,
                                      .counts = true};
}
