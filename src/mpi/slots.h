/* The tables of pending requests. A usual message waits in a berth, which the address of the program's variable picks.
 * If that is taken, or its site's handles get copied, its handle picks a slot, as for every other request. A slot holds
 * one usual message, or else a ring of records. The collector reads all this without a lock, so no record is freed. */
#ifndef PCNTR_MPI_SLOTS_H
#define PCNTR_MPI_SLOTS_H

#include "core/completion.h"
#include "mpi/spin.h"
#include "mpi/usual.h"

#pragma GCC visibility push(hidden)

enum pcntr_operation { PCNTR_USUAL, PCNTR_MESSAGE, PCNTR_ONE_SIDED, PCNTR_COLLECTIVE, PCNTR_NOTHING };

/* A library can give one handle to every operation that was complete at once. The address of the program's variable
 * then tells them apart. */
struct pcntr_record {
    struct pcntr_record *next;
    struct pcntr_record *previous;
    uint64_t handle;
    const void *variable;
    enum pcntr_operation operation;
    bool abandoned; /* an exception or longjmp left a wait for it, which may have freed it */
    struct pcntr_usual_message usual;
    struct pcntr_need need;          /* of a message or a collective */
    const struct pcntr_group *group; /* of a one-sided operation, with its target */
    int rank;
    struct pcntr_mpi_communicator *neighbours_of; /* held, for a neighbourhood collective; cleared with the lock held */
    struct pcntr_record *other_half;              /* the receive of an MPI_Isendrecv, which is in no ring */
    union {
        struct pcntr_ticket ticket;
        struct pcntr_mpi_message message;
    };
};

/* A search for a copied handle passes over the unused ones. */
enum { PCNTR_BERTHS = 512, PCNTR_UNUSED_BERTH = 0, PCNTR_FREE_BERTH = 1 };

struct pcntr_berth {
    _Alignas(PCNTR_CACHE_LINE) uintptr_t handle; /* of the message, or one of the two above */
    struct pcntr_site *site;                     /* that posted it */
    struct pcntr_usual_message message;
    const void *variable; /* kept only while threads can call at once */
};

extern struct pcntr_berth pcntr_berths[PCNTR_BERTHS];

PCNTR_INLINE struct pcntr_berth *pcntr_berth_of(const void *variable)
{
    /* This is &pcntr_berths[variable / sizeof(MPI_Request) % PCNTR_BERTHS], with one shift less. */
    size_t size = sizeof(struct pcntr_berth);
    char *berth =
        (char *)pcntr_berths + ((uintptr_t)variable * (size / sizeof(MPI_Request)) & (PCNTR_BERTHS - 1) * size);
    PCNTR_OPAQUE(berth);
    return (struct pcntr_berth *)berth;
}

/* Threads' stacks share berths, and one thread can get a handle back while another has yet to count its end. */
PCNTR_INLINE bool pcntr_berth_holds(const struct pcntr_berth *berth, uint64_t handle, const void *variable,
                                    bool concurrent)
{
    return PCNTR_LIKELY(berth->handle == handle) && (!concurrent || PCNTR_LIKELY(berth->variable == variable));
}

enum { PCNTR_SLOT_BITS = 9, PCNTR_FREE_SLOT = 0, PCNTR_HAS_RING = 1 };

struct pcntr_slot {
    _Alignas(PCNTR_CACHE_LINE) uintptr_t handle; /* of the message, or one of the two above */
    const void *variable;
    struct pcntr_usual_message message;
    struct pcntr_record *oldest;
};

extern struct pcntr_slot pcntr_slots[1 << PCNTR_SLOT_BITS];
extern struct pcntr_record *pcntr_spare_records;

PCNTR_INLINE struct pcntr_slot *pcntr_slot_of(uint64_t handle)
{
    struct pcntr_slot *slot = &pcntr_slots[(uint32_t)handle * UINT32_C(0x9e3779b1) >> (32 - PCNTR_SLOT_BITS)];
    PCNTR_OPAQUE(slot);
    return slot;
}

/* Any thread can complete any request. */
extern bool pcntr_slots_are_locked;

#define pcntr_slots_try_lock(concurrent) pcntr_spin_try(&pcntr_slots_are_locked, concurrent)
#define pcntr_slots_lock(concurrent) pcntr_spin_lock(&pcntr_slots_are_locked, concurrent)
#define pcntr_slots_unlock(concurrent) pcntr_spin_unlock(&pcntr_slots_are_locked, concurrent)

/* All but the last of the functions below need that lock. */

PCNTR_INLINE void pcntr_usual_copy(struct pcntr_usual_message *to, const struct pcntr_usual_message *from,
                                   uint64_t step)
{
    memcpy(to, from, offsetof(struct pcntr_usual_message, step));
    PCNTR_NOTE(to->step, step);
}

/* Makes an unused one free. */
void pcntr_berth_use(struct pcntr_berth *berth);

PCNTR_INLINE void pcntr_slot_fill(struct pcntr_slot *slot, const MPI_Request *variable,
                                  const struct pcntr_usual_message *message, uint64_t step)
{
    uint64_t handle = PCNTR_HANDLE(*variable);
    PCNTR_NOTE(slot->variable, (const void *)variable);
    pcntr_usual_copy(&slot->message, message, step);
    PCNTR_STORE(slot->handle, handle);
}

/* One that is in no ring, or NULL if memory ran out. A spare one's `abandoned`, `neighbours_of` and `other_half` are
 * zero. */
struct pcntr_record *pcntr_record_take(void);

PCNTR_INLINE void pcntr_record_give_back(struct pcntr_record *record)
{
    PCNTR_NOTE(record->next, pcntr_spare_records);
    pcntr_spare_records = record;
}

/* Whether pcntr_record_link can be called. */
PCNTR_INLINE bool pcntr_slot_takes_record(const struct pcntr_slot *slot)
{
    return PCNTR_LIKELY(slot->handle <= PCNTR_HAS_RING) && PCNTR_LIKELY(pcntr_spare_records);
}

/* A new record, as the newest of its slot, for the caller to fill. */
PCNTR_INLINE struct pcntr_record *pcntr_record_link(struct pcntr_slot *slot, uint64_t handle, const void *variable,
                                                    enum pcntr_operation operation)
{
    struct pcntr_record *record = pcntr_spare_records;
    pcntr_spare_records = record->next;
    PCNTR_NOTE(record->handle, handle);
    PCNTR_NOTE(record->variable, variable);
    PCNTR_NOTE(record->operation, operation);
    struct pcntr_record *oldest = slot->oldest;
    if (oldest) {
        PCNTR_NOTE(record->next, oldest);
        record->previous = oldest->previous;
        PCNTR_STORE(oldest->previous->next, record);
        oldest->previous = record;
    } else {
        PCNTR_NOTE(record->next, record->previous = record);
        PCNTR_STORE(slot->oldest, record);
        PCNTR_STORE(slot->handle, PCNTR_HAS_RING);
    }
    return record;
}

/* The same for any slot. NULL if memory ran out. */
struct pcntr_record *pcntr_record_add(uint64_t handle, const void *variable, enum pcntr_operation operation);

PCNTR_INLINE void pcntr_record_unlink(struct pcntr_slot *slot, struct pcntr_record *record)
{
    struct pcntr_record *next = record->next;
    if (PCNTR_LIKELY(next == record)) {
        PCNTR_NOTE(slot->oldest, NULL);
        PCNTR_NOTE(slot->handle, PCNTR_FREE_SLOT);
        return;
    }
    if (slot->oldest == record)
        PCNTR_NOTE(slot->oldest, next);
    struct pcntr_record *previous = record->previous;
    PCNTR_NOTE(previous->next, next);
    next->previous = previous;
}

/* The record made for that variable, or else the oldest with the handle: programs and Fortran bindings copy handles. A
 * message in a berth or slot gets its record now. NULL if there is none. */
struct pcntr_record *pcntr_record_find(uint64_t handle, const void *variable);

/* The oldest with that handle that has been abandoned, or NULL. */
struct pcntr_record *pcntr_record_abandoned(uint64_t handle);

/* What pcntr_record_find gives, if it is plainly the oldest of its ring; else NULL. Where the oldest and the newest
 * came through one variable, that tells nothing. */
PCNTR_INLINE struct pcntr_record *pcntr_record_in_front(const struct pcntr_slot *slot, uint64_t handle,
                                                        const void *variable)
{
    struct pcntr_record *oldest = slot->oldest;
    return PCNTR_LIKELY(oldest) && PCNTR_LIKELY(oldest->handle == handle) &&
                   (PCNTR_LIKELY(oldest->variable == variable) || oldest->variable == oldest->previous->variable)
               ? oldest
               : NULL;
}

/* For any thread, without the lock: adds what the request needs. Returns whether it was found. */
bool pcntr_request_awaited(uint64_t handle, const void *variable, struct pcntr_needs *needs);

#pragma GCC visibility pop

#endif
