/* The tap's record of each of UCX's endpoints and workers, found by its address without a lock. A record is never
 * freed: when UCX makes another object at the same address, that takes the record over. */
#ifndef PCNTR_UCX_HANDLES_H
#define PCNTR_UCX_HANDLES_H

#include "fabric/ucx/worker.h"

/* The way from an endpoint or worker to a share of its counts. Whoever may count into the share may count here. */
struct pcntr_ucx_route {
    struct pcntr_ucx_favour favour;
    /* The address, once all that a wrapper would check is known to hold: for sends in the second, else the first. */
    uintptr_t armed_for[2];
    struct pcntr_ucx_share *share;
    uint64_t epoch; /* the share's, at its latest read or write. 0 before the first */
    uint64_t writes;
    uint64_t writes_before_epoch;
    uint64_t claimed; /* `writes` at the endpoint's latest flush */
    const void *address;
    struct pcntr_ucx_handle *handle;
    struct pcntr_ucx_route *next; /* of the handle's */
};

struct pcntr_ucx_handle {
    struct pcntr_ucx_route route;    /* to the worker's first share. The threads' routes to theirs follow it */
    struct pcntr_ucx_worker *worker; /* NULL if it is not tapped */
    uint64_t peer;                   /* the id of the worker at the other end */
    int lanes;                       /* the number of its set of lanes, until it has been used; else 0 */
};

/* Routes by their address. An empty cell holds a route without one. */
struct pcntr_ucx_table {
    size_t mask;
    size_t size;
    struct pcntr_ucx_table *outgrown; /* kept, since another thread may be reading it */
    struct pcntr_ucx_route *cells[];
};

extern struct pcntr_ucx_handle pcntr_ucx_no_handle __attribute__((visibility("hidden")));
extern struct pcntr_ucx_table pcntr_ucx_empty_table __attribute__((visibility("hidden")));

/* The first route of every handle. */
extern struct pcntr_ucx_table *pcntr_ucx_handles __attribute__((visibility("hidden")));

PCNTR_INLINE size_t pcntr_ucx_home(const struct pcntr_ucx_table *table, const void *address)
{
    return (uint32_t)((uint32_t)(uintptr_t)address * 0x9e3779b1U) >> 10 & table->mask;
}

/* An empty one if the table has none. */
struct pcntr_ucx_route *pcntr_ucx_table_get(const struct pcntr_ucx_table *table, const void *address);

/* Adds the route, or replaces the one of its address. False if memory ran out, which replacing never does. */
bool pcntr_ucx_table_put(struct pcntr_ucx_table **table, struct pcntr_ucx_route *route);

void pcntr_ucx_table_free(struct pcntr_ucx_table *table);

/* An empty record if there is none. */
struct pcntr_ucx_handle *pcntr_ucx_handle_of(const void *address);

/* Makes one if there is none. NULL if memory ran out. Lock held. */
struct pcntr_ucx_handle *pcntr_ucx_handle_make(const void *address);

#endif
