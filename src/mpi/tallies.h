/* The counters of two-sided messages: a tally per thread, communicator and peer. Only its thread counts into one. */
#ifndef PCNTR_MPI_TALLIES_H
#define PCNTR_MPI_TALLIES_H

#include "mpi/channels.h"
#include "mpi/compat.h"
#include "mpi/notes.h"

#pragma GCC visibility push(hidden)

struct pcntr_message_counts {
    uint64_t issued;
    uint64_t completed;
    uint64_t bytes;
};

enum { PCNTR_RECENT_SENDS = 8 };

struct pcntr_tally {
    struct pcntr_message_counts counts[PCNTR_SIDES];
    /* pcntr_no_steps before its first message on that side. That of receives from any source counts those that were
     * posted. */
    struct pcntr_steps *steps[PCNTR_SIDES];
    uintptr_t awake; /* the collector is looking at it; once it has been idle for long, its thread must wake it */
    struct pcntr_tally *next_woken;
    struct pcntr_thread *thread;
    uint32_t communicator;
    int pe;

    /* It is ready for usual messages with this handle and rank while it has issued fewer than `ready_until`. */
    uint64_t ready_until[PCNTR_SIDES];
    MPI_Comm handle;
    int rank;
    bool errors_are_fatal;
    bool is_listed_as_ready;
    struct pcntr_tally *next_ready;
    struct pcntr_tally *successor[PCNTR_SIDES]; /* the one that a site last went on to; never NULL */
    uint64_t key;
    /* These three are for any source. */
    struct pcntr_tally *last_source;
    struct pcntr_steps *wildcards_ended;
    struct pcntr_mpi_communicator *any_source_of;

    /* In a standstill, two PEs' sums tell the tags that were sent and not received. */
    uint64_t tag_sums[PCNTR_SIDES];           /* of the sends issued, and of the receives that got a message */
    uint64_t withdrawn;                       /* the receives that ended without one */
    uint64_t unknown_tags;                    /* those that got one with any tag, and had no status */
    uint32_t recent_tags[PCNTR_RECENT_SENDS]; /* these two by the step, of which another thread may have taken some */
    uint32_t recent_sites[PCNTR_RECENT_SENDS];
    struct pcntr_tally *next_made;

    /* The collector's. */
    struct pcntr_message_counts written[PCNTR_SIDES];
    struct pcntr_tally *next;
    uint64_t asleep_since_ns;
    uint32_t idle_looks;
    bool is_listed;
};

/* Takes a thread's usual messages to and from MPI_PROC_NULL, and is never read. */
struct pcntr_null_tally {
    struct pcntr_tally tally;
    struct pcntr_steps steps;
    struct pcntr_site_payload payload;
};

/* What the metadata keeps of a communicator. */
struct pcntr_communicator_record {
    const char *kind;
    uint64_t key;
    int size;
    uint32_t site;
};

/* Returns the N of its name, comm:N. Tallies are never freed, so past a limit all get 0 and are added up. */
uint32_t pcntr_name_communicator(struct pcntr_communicator_record record);

enum { PCNTR_COMMUNICATOR_NAME_SIZE = sizeof "comm:4294967295" };

/* Returns `name`. */
const char *pcntr_communicator_name(char name[PCNTR_COMMUNICATOR_NAME_SIZE], uint32_t number);

extern struct pcntr_steps pcntr_no_steps;

/* Is ready for nothing. A site points here until it has a tally. */
extern struct pcntr_tally pcntr_no_tally;

/* Stands for the tally of a request that has none. */
extern struct pcntr_tally pcntr_awake_tally;

#define PCNTR_NEW_TALLY .steps = {&pcntr_no_steps, &pcntr_no_steps}, .successor = {&pcntr_no_tally, &pcntr_no_tally}

/* The counter that the tally's messages on that side take their steps on. NULL if it adds up several communicators or
 * peers. */
PCNTR_INLINE struct pcntr_steps *pcntr_tally_steps(struct pcntr_tally *tally, uint64_t communicator_key,
                                                   enum pcntr_side side)
{
    if (tally->pe == PCNTR_NO_PE || !tally->communicator)
        return NULL;
    if (PCNTR_LIKELY(tally->steps[side] != &pcntr_no_steps))
        return tally->steps[side];
    struct pcntr_steps *steps =
        pcntr_channel_counter(communicator_key, pcntr_message_key(communicator_key, tally->pe, side));
    if (steps)
        PCNTR_STORE(tally->steps[side], steps);
    return steps;
}

PCNTR_INLINE void pcntr_tally_sends(struct pcntr_tally *tally, uint64_t step, int tag, const struct pcntr_site *site)
{
    tally->recent_tags[step % PCNTR_RECENT_SENDS] = (uint32_t)tag;
    tally->recent_sites[step % PCNTR_RECENT_SENDS] = site->id;
    pcntr_add(&tally->tag_sums[PCNTR_SEND], (uint32_t)tag);
}

PCNTR_INLINE void pcntr_tally_receives(struct pcntr_tally *tally, int tag)
{
    if (PCNTR_LIKELY(tag >= 0))
        pcntr_add(&tally->tag_sums[PCNTR_RECEIVE], (uint32_t)tag);
    else
        pcntr_add(&tally->unknown_tags, 1);
}

__attribute__((cold)) void pcntr_tally_wake(struct pcntr_tally *tally);

PCNTR_INLINE bool pcntr_tally_sleeps(const struct pcntr_tally *tally)
{
    return PCNTR_UNLIKELY(!pcntr_differs(&tally->awake, false));
}

/* After counting into it. */
PCNTR_INLINE void pcntr_tally_moved(struct pcntr_tally *tally)
{
    if (pcntr_tally_sleeps(tally))
        pcntr_tally_wake(tally);
}

struct pcntr_tally *pcntr_tally_make(struct pcntr_thread *thread, uint32_t communicator, int pe);

PCNTR_INLINE uint64_t pcntr_tally_key(uint32_t communicator, int pe)
{
    return (uint64_t)communicator << 32 | (uint32_t)pe;
}

/* NULL if memory ran out. */
PCNTR_INLINE struct pcntr_tally *pcntr_tally_of(struct pcntr_thread *thread, uint32_t communicator, int pe)
{
    struct pcntr_tally *tally = pcntr_map_get(&pcntr_mpi_of(thread)->tallies, pcntr_tally_key(communicator, pe));
    return PCNTR_LIKELY(tally) ? tally : pcntr_tally_make(thread, communicator, pe);
}

/* Makes it ready on that side for so many messages, or until it falls asleep. Takes the lock. */
void pcntr_tally_make_ready(struct pcntr_tally *tally, enum pcntr_side side, uint64_t messages);

/* Of all tallies. Takes the lock. */
void pcntr_tallies_end_readiness(void);

PCNTR_INLINE bool pcntr_tally_stays_ready(const struct pcntr_tally *tally, enum pcntr_side side)
{
    return PCNTR_LIKELY(tally->counts[side].issued < __atomic_load_n(&tally->ready_until[side], __ATOMIC_RELAXED));
}

PCNTR_INLINE bool pcntr_tally_is_ready(const struct pcntr_tally *tally, enum pcntr_side side, MPI_Comm handle, int rank)
{
    return PCNTR_LIKELY(tally->handle == handle) && PCNTR_LIKELY(tally->rank == rank) &&
           pcntr_tally_stays_ready(tally, side);
}

/* Two can have the same. */
PCNTR_INLINE uint64_t pcntr_ready_key(MPI_Comm handle, int rank)
{
    return PCNTR_HANDLE(handle) ^ (uint64_t)(uint32_t)rank << 40;
}

/* NULL if the thread has none that is. */
PCNTR_INLINE struct pcntr_tally *pcntr_ready_tally(const struct pcntr_thread *thread, enum pcntr_side side,
                                                   MPI_Comm handle, int rank)
{
    struct pcntr_tally *tally = pcntr_map_get(&pcntr_mpi_of(thread)->ready_tallies, pcntr_ready_key(handle, rank));
    return tally && pcntr_tally_is_ready(tally, side, handle, rank) ? tally : NULL;
}

#pragma GCC visibility pop

#endif
