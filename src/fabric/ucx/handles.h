/* The tap's record of each of UCX's endpoints and workers, found by its address without a lock. A record is never
 * freed: when UCX makes another object at the same address, that takes the record over. */
#ifndef PCNTR_UCX_HANDLES_H
#define PCNTR_UCX_HANDLES_H

#include "fabric/tap.h"

struct pcntr_ucx_worker;

struct pcntr_ucx_handle {
    const void *address;
    struct pcntr_ucx_worker *quick;  /* `worker`, if its puts and gets may take the fast path; else NULL */
    uint64_t epoch;                  /* the worker's, when this endpoint was last used. 0 if it never was */
    uint64_t unflushed;              /* its writes in that epoch that no flush has claimed */
    struct pcntr_ucx_worker *worker; /* NULL if it is not tapped */
    uint64_t peer;                   /* the id of the worker at the other end */
    int lanes;                       /* the number of its set of lanes, until it has been used; else 0 */
};

struct pcntr_ucx_handles {
    size_t mask;
    struct pcntr_ucx_handle **cells;
    struct pcntr_ucx_handles *outgrown; /* kept, since another thread may be reading it */
};

extern struct pcntr_ucx_handles *pcntr_ucx_handles __attribute__((visibility("hidden")));

PCNTR_INLINE size_t pcntr_ucx_home(const struct pcntr_ucx_handles *table, const void *address)
{
    return (uint32_t)((uint32_t)(uintptr_t)address * 0x9e3779b1U) >> 10 & table->mask;
}

/* An empty record if there is none. */
PCNTR_INLINE struct pcntr_ucx_handle *pcntr_ucx_handle_of(const void *address)
{
    const struct pcntr_ucx_handles *table = PCNTR_LOAD(pcntr_ucx_handles);
    for (size_t at = pcntr_ucx_home(table, address);; at = (at + 1) & table->mask) {
        struct pcntr_ucx_handle *handle = PCNTR_LOAD(table->cells[at]);
        if (PCNTR_LIKELY(handle->address == address) || !handle->address)
            return handle;
    }
}

/* Makes this the record of its address. False if memory ran out. Lock held, as for the next. */
bool pcntr_ucx_handle_set(struct pcntr_ucx_handle record);

void pcntr_ucx_handles_forget(const struct pcntr_ucx_worker *worker);

#endif
