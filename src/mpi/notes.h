/* What the MPI wrappers keep in each thread and site. A wrapper leaves its arguments in its site, which spares it the
 * registers, and from which the collector works out what a call waits for. */
#ifndef PCNTR_MPI_NOTES_H
#define PCNTR_MPI_NOTES_H

#include "core/thread.h"
#include "mpi/channels.h"
#include "mpi/compat.h"
#include "mpi/memo.h"

#pragma GCC visibility push(hidden)

/* When a thread exits, the next new one takes this over. */
struct __attribute__((may_alias)) pcntr_mpi_thread {
    struct pcntr_site *watching; /* the site of the wait or test that it is in, or that never returned */
    struct pcntr_memo communicators;
    struct pcntr_memo sizes;        /* of datatypes */
    struct pcntr_map ready_tallies; /* by communicator's handle and rank */
    struct pcntr_null_tally *null_tally;
    struct pcntr_map tallies; /* by communicator's number and peer */
    struct pcntr_map rooms;   /* by return address, so that the phases share them */
    uint64_t messages_begun;
    uint32_t callbacks; /* how many it is in */
};

/* The kinds of a usual message. The first two are the sides. */
enum { PCNTR_FROM_ANY_SOURCE = PCNTR_SIDES };

/* A message for which a tally was ready; see messages.h. */
struct pcntr_usual_message {
    struct pcntr_tally *tally;
    struct pcntr_site_payload *payload; /* of the site that began it */
    uint64_t bytes;                     /* of its buffer */
    int tag;
    int kind;
    uint64_t step;
};

/* For copies of the handles that a wait or test is given, and for as many statuses. Never freed. */
struct pcntr_room {
    int capacity;
    MPI_Status *statuses;
    MPI_Request handles[];
};

/* A wait or test, which sets most handles that it completes to MPI_REQUEST_NULL; see watch.h. */
struct __attribute__((may_alias)) pcntr_watch {
    MPI_Request *requests; /* the program's */
    MPI_Status *statuses;  /* what the library was given */
    const int *found;      /* its flag or count, if it has one */
    const int *indices;
    int count;
    unsigned limit; /* the room takes fewer than this */
    struct pcntr_room *room;
    MPI_Status *own_statuses; /* what to pass where the program ignores an array */
    MPI_Request only;         /* the handle of a call that takes one */
    MPI_Status own_status;
};

PCNTR_INLINE MPI_Request *pcntr_watch_handles(const struct pcntr_watch *watch)
{
    return watch->room ? watch->room->handles : (MPI_Request *)&watch->only;
}

struct __attribute__((may_alias)) pcntr_mpi_site {
    void *next; /* the function that the wrapper forwards to */
    union {
        struct pcntr_watch watch;
        struct {
            struct pcntr_mpi_communicator *communicator; /* of a collective, as long as the generation lasts */
            uintptr_t generation;
            MPI_Comm handle;
        };
        struct {
            uint64_t window_key; /* of the lock that a call on one rank may need; 0 for none */
            int locked_pe;
            bool is_exclusive;
            struct pcntr_context *window; /* these two of the present call; see usual_windows.h */
            struct pcntr_partner *target;
        };
        struct {
            struct pcntr_usual_message messages[PCNTR_SIDES];
            union {
                const MPI_Status *status;
                const int *found;
            };
            MPI_Status own_status;
            /* What a berth must hold for the site to take it. None does, once the program has copied its handles. */
            uintptr_t free_berth;
        };
    };
    struct pcntr_site *next_with_datatype; /* see datatypes.c */
    bool has_derived_datatype;
};

_Static_assert(sizeof(struct pcntr_mpi_thread) <= PCNTR_THREAD_NOTE_WORDS * sizeof(uintptr_t), "no room in a thread");
_Static_assert(sizeof(struct pcntr_mpi_site) <= PCNTR_SITE_NOTE_WORDS * sizeof(uintptr_t), "no room in a site");

PCNTR_INLINE struct pcntr_mpi_thread *pcntr_mpi_of(const struct pcntr_thread *thread)
{
    return (struct pcntr_mpi_thread *)thread->source_notes;
}

PCNTR_INLINE struct pcntr_mpi_site *pcntr_notes_of(const struct pcntr_site *site)
{
    return (struct pcntr_mpi_site *)site->source_notes;
}

PCNTR_INLINE struct pcntr_watch *pcntr_watch_at(const struct pcntr_site *site)
{
    return &pcntr_notes_of(site)->watch;
}

/* Ends a call that has succeeded on a fast path, and returns its result. */
PCNTR_INLINE int pcntr_mpi_succeed(const struct pcntr_site *site)
{
    pcntr_leave(site->thread);
    return MPI_SUCCESS;
}

/* For what the collector reads while the call lasts. */
#define PCNTR_NOTE(cell, value) __atomic_store_n(&(cell), (value), __ATOMIC_RELAXED)

/* Identifies a message to subscribers. It is never 0. */
PCNTR_INLINE uint64_t pcntr_mpi_next_serial(const struct pcntr_thread *thread)
{
    return (uint64_t)thread->id << 48 | ++pcntr_mpi_of(thread)->messages_begun;
}

PCNTR_INLINE bool pcntr_mpi_began(const struct pcntr_thread *thread, uint64_t serial)
{
    return serial >> 48 == thread->id;
}

/* Begins the list of what the present call needs from other PEs. */
PCNTR_INLINE void pcntr_begin_needs(struct pcntr_thread *thread)
{
    pcntr_needs_clear(&thread->needs, pcntr_marked_site(thread->marker));
}

#pragma GCC visibility pop

#endif
