/* An endpoint, or a scalable endpoint or one of its contexts. */
#ifndef PCNTR_FABRIC_ENDPOINT_H
#define PCNTR_FABRIC_ENDPOINT_H

#include "fabric/account.h"

#pragma GCC visibility push(hidden)

enum { PCNTR_OWN_COUNTERS = 4 };

struct pcntr_endpoint {
    /* The counting path's. */
    struct pcntr_sums *sums; /* its account's, once it has issued an operation */
    bool is_selective;       /* its queue gets only the entries that are asked for */
    bool is_silent;          /* the calls that take no flags ask for none */
    PCNTR_TABLE(fi_ops_rma) rma;
    PCNTR_TABLE(fi_ops_atomic) atomic;

    PCNTR_TABLE(fi_ops) base;
    PCNTR_TABLE(fi_ops_ep) calls;
    struct fid_ep *fid;
    struct pcntr_domain *domain;
    uint64_t capabilities;
    uint64_t operation_flags;
    bool is_enabled;
    bool is_unsettled;
    uint64_t counted_events; /* those that have a counter, whoever bound it */
    struct pcntr_route_back route;
    struct pcntr_queue *receive_queue;
    struct pcntr_event_counter *own[PCNTR_OWN_COUNTERS];
    struct pcntr_event_counter *follower; /* the one of those that follows the receive queue */
    struct pcntr_account *account;
};

void pcntr_endpoint_tap(struct pcntr_domain *domain, struct fid_ep *fid, uint64_t capabilities,
                        uint64_t operation_flags);

/* Before its first operation. Takes the lock. */
void pcntr_endpoint_first_use(struct pcntr_endpoint *endpoint);

/* Wraps the tables of reads, writes and atomics, which some providers replace when the endpoint is enabled. */
void pcntr_transfers_tap(struct pcntr_endpoint *endpoint);

#pragma GCC visibility pop

#endif
