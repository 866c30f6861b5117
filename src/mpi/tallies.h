/* The counters of two-sided messages: a tally per thread, communicator and peer. Only its thread counts into one. */
#ifndef PCNTR_MPI_TALLIES_H
#define PCNTR_MPI_TALLIES_H

#include "mpi/channels.h"
#include "mpi/compat.h"
#include "mpi/thread.h"

#pragma GCC visibility push(hidden)

struct pcntr_message_counts {
    uint64_t issued;
    uint64_t completed;
    uint64_t bytes;
};

enum { PCNTR_RECENT_SENDS = 8 };

struct pcntr_tally {
    struct pcntr_message_counts counts[PCNTR_SIDES];
    bool awake; /* the collector is looking at it; once it has been idle for long, its thread must wake it */
    struct pcntr_tally *next_woken;
    uint32_t communicator;
    int pe;

    struct pcntr_steps *steps[PCNTR_SIDES]; /* NULL before its first message on that side */

    /* In a standstill, two PEs' sums tell the tags that were sent and not received. */
    uint64_t tag_sums[PCNTR_SIDES];           /* of the sends issued, and of the receives that got a message */
    uint64_t withdrawn;                       /* the receives that ended without one */
    uint64_t unknown_tags;                    /* those that got one with any tag, and had no status */
    uint32_t recent_tags[PCNTR_RECENT_SENDS]; /* these two by the step, of which another thread may have taken some */
    uint32_t recent_sites[PCNTR_RECENT_SENDS];
    struct pcntr_tally *next_made;

    /* Set once a shortcut has used it. */
    int rank;
    struct pcntr_tally *successor[PCNTR_SIDES]; /* the one that a site last moved on to, on the same communicator */
    MPI_Comm handle;
    uint64_t key;

    /* The collector's. */
    struct pcntr_message_counts written[PCNTR_SIDES];
    struct pcntr_tally *next;
    uint64_t asleep_since_ns;
    uint32_t idle_looks;
    bool is_listed;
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

/* The counter that the tally's messages on that side take their steps on. NULL if it adds up several communicators. */
PCNTR_INLINE struct pcntr_steps *pcntr_tally_steps(struct pcntr_tally *tally, uint64_t communicator_key,
                                                   enum pcntr_side side)
{
    if (PCNTR_UNLIKELY(!tally->steps[side]) && tally->communicator && tally->pe != PCNTR_NO_PE)
        PCNTR_STORE(tally->steps[side],
                    pcntr_channel_counter(communicator_key, pcntr_message_key(communicator_key, tally->pe, side)));
    return tally->steps[side];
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

void pcntr_tally_wake(struct pcntr_tally *tally);

/* After counting into it. */
PCNTR_INLINE void pcntr_tally_moved(struct pcntr_tally *tally)
{
    if (PCNTR_UNLIKELY(!PCNTR_LOAD(tally->awake)))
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

#pragma GCC visibility pop

#endif
