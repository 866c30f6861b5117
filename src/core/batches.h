/* A batch is what one site issues between two synchronizations of its thread. Some batches are followed to their end
 * and on to the call that completes them. While one is, the thread is watched, so the fast paths know nothing of it. */
#ifndef PCNTR_BATCHES_H
#define PCNTR_BATCHES_H

#include "core/completion.h"
#include "core/thread.h"

enum { PCNTR_MOST_COMPLETERS = 8 };

/* Each batch that was measured stands for the site's operations since the one before. */
struct pcntr_batch_totals {
    uint64_t operations;
    uint64_t batches;
    uint64_t peer_batches; /* counting those to each peer apart */
};

struct pcntr_batches {
    struct pcntr_batch_totals totals;
    struct pcntr_completer {
        const struct pcntr_site *site;
        uint64_t operations;
    } completers[PCNTR_MOST_COMPLETERS];

    /* In the site's calls. */
    uint64_t at_sync;     /* at the last synchronization that was seen */
    uint64_t before_open; /* before the first operation that was seen of the open batch */
    uint64_t resting_until;
    uint64_t uncredited; /* to a completer */
    uint32_t batches_left;
    uint32_t syncs_left; /* in which to look for the completer */
    bool is_open;
    bool is_listed;

    /* That first operation, and the counts just after it. */
    struct pcntr_ticket first;
    uint64_t peer_operations;
    uint64_t shard_operations;
    uint64_t deferred;

    struct pcntr_site *site;
    struct pcntr_batches *next;
};

void pcntr_batch_open(struct pcntr_site *site, struct pcntr_peer *peer, enum pcntr_direction direction);

/* After a transfer has been counted on the slow path. */
PCNTR_INLINE void pcntr_batch_extend(struct pcntr_site *site, struct pcntr_peer *peer, enum pcntr_direction direction)
{
    const struct pcntr_batches *own = site->transfers->batches;
    if (!own || (!own->is_open && site->granted - (uint64_t)site->countdown > own->resting_until))
        pcntr_batch_open(site, peer, direction);
}

void pcntr_batches_end(struct pcntr_thread *thread);

/* After a watched thread has left a call that synchronizes. */
PCNTR_INLINE void pcntr_batches_synchronized(struct pcntr_thread *thread)
{
    if (thread->batches)
        pcntr_batches_end(thread);
}

/* With the open batch as if it ended now. Any thread. */
struct pcntr_batch_totals pcntr_batch_totals_of(const struct pcntr_batches *own);

#endif
