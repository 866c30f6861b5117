/* A completion queue. The tap never reads one; it sees what the runtime's reads return. */
#ifndef PCNTR_FABRIC_QUEUE_H
#define PCNTR_FABRIC_QUEUE_H

#include "fabric/counter.h"

#pragma GCC visibility push(hidden)

struct pcntr_queue {
    PCNTR_TABLE(fi_ops_cq) calls;
    PCNTR_TABLE(fi_ops) base;
    size_t entry_size; /* as the provider writes them; 0 where they do not say what completed */
    bool blurs_atomics;
    bool is_widened; /* the runtime asked for bare contexts, and gets them cut out of those entries */

    struct pcntr_account *account; /* the first whose endpoints report here */
    bool is_shared;                /* others do too, and an entry does not name its endpoint */
    bool counts_completions;       /* that account has no counter for them */

    struct pcntr_event_counter *followers;
    uint64_t followed_at; /* how many samples had been taken then */
};

int pcntr_queue_open(struct pcntr_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **fid, void *context);

/* NULL for anything but a tapped queue. */
struct pcntr_queue *pcntr_queue_of(struct fid *fid);

/* For a counter of ours that only the runtime's thread may read: that thread does, just after a read of the queue that
 * drove the same progress, if the read brought anything or a sample was taken since the last time. */
void pcntr_queue_follow(struct pcntr_queue *queue, struct pcntr_event_counter *counter);
void pcntr_queue_unfollow(struct pcntr_queue *queue, struct pcntr_event_counter *counter);
void pcntr_queue_sample_taken(void);

#pragma GCC visibility pop

#endif
