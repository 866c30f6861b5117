/* The counters of two-sided messages: a tally per thread, communicator and peer. Only its thread counts into one. */
#ifndef PCNTR_TALLIES_H
#define PCNTR_TALLIES_H

#include "core/thread.h"

enum pcntr_side { PCNTR_SEND, PCNTR_RECEIVE, PCNTR_SIDES };

struct pcntr_message_counts {
    uint64_t issued;
    uint64_t completed;
    uint64_t bytes;
};

struct pcntr_tally {
    struct pcntr_message_counts counts[PCNTR_SIDES];
    struct pcntr_tally *next;
    uint32_t communicator;
    int pe;
    struct pcntr_message_counts written[PCNTR_SIDES]; /* the collector's */
};

/* What the metadata keeps of a communicator. */
struct pcntr_communicator_record {
    const char *kind;
    uint64_t key;
    int size;
    uint32_t site;
};

/* The number in its name. Tallies are never freed, so the later ones all get 0 and are added up. */
uint32_t pcntr_name_communicator(struct pcntr_communicator_record record);

struct pcntr_tally *pcntr_tally_make(struct pcntr_thread *thread, uint32_t communicator, int pe);

PCNTR_INLINE uint64_t pcntr_tally_key(uint32_t communicator, int pe)
{
    return (uint64_t)communicator << 32 | (uint32_t)pe;
}

/* NULL if memory ran out. */
PCNTR_INLINE struct pcntr_tally *pcntr_tally_of(struct pcntr_thread *thread, uint32_t communicator, int pe)
{
    struct pcntr_tally *tally = pcntr_map_get(&thread->tallies, pcntr_tally_key(communicator, pe));
    return PCNTR_LIKELY(tally) ? tally : pcntr_tally_make(thread, communicator, pe);
}

#endif
