/* A send or receive that was posted on the shortcut waits in a slot, and not in the table of requests. The address of
 * the program's request variable picks the slot, so an array of requests has a row of them. Whatever else needs such a
 * request moves it to the table first. Slots are not used under MPI_THREAD_MULTIPLE, and so need no lock. */
#ifndef PCNTR_MPI_SLOTS_H
#define PCNTR_MPI_SLOTS_H

#include "mpi/messages.h"

#pragma GCC visibility push(hidden)

enum { PCNTR_SLOTS = 512 };

struct pcntr_slot {
    _Alignas(PCNTR_CACHE_LINE) MPI_Request handle; /* MPI_REQUEST_NULL while it is free, and 0 until it is prepared */
    struct pcntr_tally *tally;                     /* NULL while it is free, and for a message to MPI_PROC_NULL */
    struct pcntr_site *site;                       /* that posted it */
    uint64_t step;
    uint64_t bytes; /* of its buffer */
    enum pcntr_side side;
    int tag;
};

/* NULL, and 0 in place of MPI_REQUEST_NULL, until slots are in use. */
extern struct pcntr_slot *pcntr_slots;
extern MPI_Request pcntr_free_slot_handle;

void pcntr_slots_start(void);

PCNTR_INLINE struct pcntr_slot *pcntr_slot_of(const void *variable)
{
    /* This is pcntr_slots[variable / sizeof(MPI_Request) % PCNTR_SLOTS], with one shift less. */
    size_t size = sizeof(struct pcntr_slot);
    return (struct pcntr_slot *)((char *)pcntr_slots +
                                 ((uintptr_t)variable * (size / sizeof(MPI_Request)) & (PCNTR_SLOTS - 1) * size));
}

/* Makes it ready for use, unless it is. */
void pcntr_slot_prepare(struct pcntr_slot *slot);

/* The variable's slot if it holds that request; else NULL. */
PCNTR_INLINE struct pcntr_slot *pcntr_slot_holding(uint64_t handle, const void *variable)
{
    if (!pcntr_slots || !handle || handle == PCNTR_HANDLE(pcntr_free_slot_handle))
        return NULL;
    struct pcntr_slot *slot = pcntr_slot_of(variable);
    return PCNTR_HANDLE(slot->handle) == handle ? slot : NULL;
}

/* Searches all for a request whose handle the program has copied. The site that posted it gives up its shortcut. */
struct pcntr_slot *pcntr_slot_search(uint64_t handle);

/* Any that holds a request, or NULL. */
struct pcntr_slot *pcntr_slot_in_use(void);

/* Frees the slot, and returns its message for the table. */
struct pcntr_mpi_message pcntr_slot_vacate(struct pcntr_slot *slot);

/* Any thread. */
PCNTR_INLINE void pcntr_slot_awaited(const struct pcntr_slot *slot, struct pcntr_needs *needs)
{
    const struct pcntr_tally *tally = PCNTR_LOAD(slot->tally);
    if (tally)
        pcntr_needs_add(needs, pcntr_message_need(tally->key, tally->pe, PCNTR_LOAD(slot->side), PCNTR_LOAD(slot->step),
                                                  PCNTR_LOAD(slot->tag)));
}

PCNTR_INLINE void pcntr_slot_free(struct pcntr_slot *slot)
{
    slot->handle = pcntr_free_slot_handle;
    __atomic_store_n(&slot->tally, NULL, __ATOMIC_RELAXED);
}

/* Counts the end of a message that succeeded, and frees the slot. pcntr_tally_moved must follow. */
PCNTR_INLINE void pcntr_slot_complete(struct pcntr_slot *slot, enum pcntr_side side, uint64_t bytes)
{
    struct pcntr_tally *tally = slot->tally;
    struct pcntr_site_payload *payload = slot->site->payload;
    pcntr_add(&tally->counts[side].completed, 1);
    pcntr_add(&tally->counts[side].bytes, bytes);
    pcntr_add(&payload->bytes, bytes);
    pcntr_add(&payload->sizes[pcntr_size_bin(bytes)], 1);
    pcntr_slot_free(slot);
}

#pragma GCC visibility pop

#endif
