/* The tap's record of an endpoint, a scalable endpoint or one of a scalable endpoint's contexts. */
#ifndef PCNTR_LIBFABRIC_ENDPOINT_H
#define PCNTR_LIBFABRIC_ENDPOINT_H

#include "fabric/libfabric/queue.h"

enum { PCNTR_OWN_COUNTERS = 4 };

struct pcntr_endpoint {
    /* Read for every operation. */
    struct pcntr_sums *sums; /* its account's, once it has issued an operation */
    bool is_selective;       /* its queue gets only the entries that are asked for */
    bool is_silent;          /* and the calls that take no flags ask for no entry */
    PCNTR_TABLE(fi_ops_rma) rma;
    PCNTR_TABLE(fi_ops_atomic) atomic;
    PCNTR_TABLE(fi_ops_msg) msg;
    PCNTR_TABLE(fi_ops_tagged) tagged;

    PCNTR_TABLE(fi_ops) base;
    PCNTR_TABLE(fi_ops_ep) calls;
    struct fid_ep *fid;
    struct pcntr_domain *domain;
    uint64_t capabilities;
    uint64_t operation_flags;
    int handles; /* psm2 and psm3 hand out one object as a transmit and a receive context, and each is closed */
    bool is_enabled;
    bool is_unsettled;       /* it is counted in its domain's `unsettled` */
    uint64_t counted_events; /* the events that a counter is bound to, the runtime's or the tap's */
    struct pcntr_event_counter *counters[PCNTR_DIRECTIONS];
    struct pcntr_queue *queue; /* reports the completions of a direction that has no counter */
    struct pcntr_queue *receive_queue;
    struct pcntr_event_counter *own[PCNTR_OWN_COUNTERS];
    struct pcntr_event_counter *follower; /* the one of `own` that follows the receive queue */
    struct pcntr_libfabric_account *account;
    struct pcntr_endpoint *next; /* in the account */
};

/* False for one that sends and receives only messages. */
static inline bool pcntr_endpoint_has_transfers(const struct pcntr_endpoint *endpoint)
{
    return !endpoint->capabilities || endpoint->capabilities & (FI_RMA | FI_ATOMIC);
}

bool pcntr_endpoint_issues(const struct pcntr_endpoint *endpoint);
bool pcntr_endpoint_is_target(const struct pcntr_endpoint *endpoint);
bool pcntr_endpoint_has_tables(const struct pcntr_endpoint *endpoint); /* of reads, writes and atomics */

/* Takes the lock. The collector must not read the counters of an endpoint that is not enabled yet, since that drives
 * progress on it. */
void pcntr_endpoint_unsettle(struct pcntr_endpoint *endpoint, bool unsettled);

/* Makes the counts lower bounds if the provider has replaced one of the tap's tables unseen. Lock held. */
void pcntr_endpoint_check_tables(const struct pcntr_endpoint *endpoint);

#endif
