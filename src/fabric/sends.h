/* Messages at the fabric layer: the sends of all taps, added up into the `sends` table. */
#ifndef PCNTR_FABRIC_SENDS_H
#define PCNTR_FABRIC_SENDS_H

#include "fabric/sums.h"

/* One tap's share. It lasts as long as the process, and any thread may count into it. */
struct pcntr_sends {
    struct pcntr_sums sums;
    bool misses_completions;
    struct pcntr_sends *next;
    bool has_joined;
};

/* Further calls do nothing. Lock held. */
void pcntr_sends_join(struct pcntr_sends *sends);

/* `bytes` may be PCNTR_UNKNOWN. */
PCNTR_INLINE void pcntr_sends_issued(struct pcntr_sends *sends, uint64_t bytes)
{
    if (PCNTR_LIKELY(bytes != PCNTR_UNKNOWN))
        pcntr_sums_add(&sends->sums, PCNTR_SUM_BYTES, bytes);
    else
        pcntr_sums_add(&sends->sums, PCNTR_SUM_UNSIZED, 1);
    pcntr_sums_add(&sends->sums, PCNTR_SUM_ISSUED, 1);
}

PCNTR_INLINE void pcntr_sends_completed(struct pcntr_sends *sends, uint64_t count)
{
    pcntr_sums_add(&sends->sums, PCNTR_SUM_DONE, count);
}

/* The tap will not see some send complete, so the count of completed sends is unknown from now on. */
static inline void pcntr_sends_miss_completions(struct pcntr_sends *sends)
{
    PCNTR_STORE(sends->misses_completions, true);
}

#endif
