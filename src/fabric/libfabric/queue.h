/* A completion queue. The tap never reads one itself; it looks at the entries that the runtime's reads return. */
#ifndef PCNTR_LIBFABRIC_QUEUE_H
#define PCNTR_LIBFABRIC_QUEUE_H

#include "fabric/libfabric/counter.h"
#include "fabric/sends.h"

extern struct pcntr_sends pcntr_libfabric_sends __attribute__((visibility("hidden")));

struct pcntr_queue {
    PCNTR_TABLE(fi_ops_cq) calls;
    PCNTR_TABLE(fi_ops) base;
    struct fid_cq *fid;
    size_t entry_size; /* as the provider writes entries; 0 if they have no flags */
    bool blurs_atomics;
    bool is_left_narrow; /* it has FI_CQ_FORMAT_CONTEXT, and the safe list forbids widening it */
    bool is_widened;     /* the runtime asked for FI_CQ_FORMAT_CONTEXT; the provider writes FI_CQ_FORMAT_MSG */

    struct pcntr_fabric_account *account; /* the first whose endpoints report here */
    bool is_shared;          /* other accounts' endpoints do too, and an entry does not name its endpoint */
    bool counts_completions; /* that account lacks a counter, so the entries are counted */
    bool counts_sends;       /* a send has asked for an entry here */

    struct pcntr_event_counter *followers;
    uint64_t followed_at; /* how many samples had been taken when the followers were last read */
};

int pcntr_queue_open(struct pcntr_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **fid, void *context);

/* opx gives a queue its table only when an endpoint is enabled, and opx and efa replace it each time that one is. */
void pcntr_queue_wrap_reads(struct pcntr_queue *queue);

/* NULL for anything but a tapped queue. */
struct pcntr_queue *pcntr_queue_of(struct fid *fid);

/* A follower is a counter of the tap's that the collector may not read, since that would drive progress. The runtime's
 * thread reads it instead, just after its own read of the queue has driven the same progress. It does so when that
 * read returned entries, or when a sample has been taken since the last time. */
void pcntr_queue_follow(struct pcntr_queue *queue, struct pcntr_event_counter *counter);
void pcntr_queue_unfollow(struct pcntr_queue *queue, struct pcntr_event_counter *counter);
void pcntr_queue_sample_taken(void);

#endif
