/* The tap's record of a domain, with what the mode and the safe list allow it to do there. */
#ifndef PCNTR_LIBFABRIC_DOMAIN_H
#define PCNTR_LIBFABRIC_DOMAIN_H

#include "fabric/libfabric/provider.h"

/* Never freed, since counters that the runtime did not close still point to it. */
struct pcntr_domain {
    PCNTR_TABLE(fi_ops) base;
    PCNTR_TABLE(fi_ops_domain) calls;
    PCNTR_TABLE(fi_ops_mr) registration;
    PCNTR_TABLE(fi_ops) region; /* shared by the memory regions that may get a counter */
    struct fid_domain *fid;
    struct pcntr_provider provider;
    uintptr_t code_start, code_end; /* the library that holds the provider */

    bool may_enter; /* the mode lets the tap make calls of its own */
    bool may_read;  /* it may read a counter in the runtime's thread when the runtime has not asked */
    bool may_split; /* it may move reads to a hooked counter of its own, which passes them on to the runtime's */
    bool may_sum;   /* it may move them to an unhooked one, and add that in when the runtime reads its own */
    bool is_polled; /* the collector reads its counters */
    bool made_safe; /* it was opened with more thread safety than the runtime asked for */
    bool has_rma_events;
    bool progresses_by_itself;

    /* Lock held. */
    struct pcntr_domain *next;
    int unsettled;        /* how many of its objects are being bound, enabled or closed */
    int unbound_counters; /* the runtime's, which may yet be bound to a memory region */
    bool has_rma;
    bool has_own_target;
    bool has_runtime_target;
};

/* Whether the call that returns to `caller` comes from the provider, and not from the runtime. */
static inline bool pcntr_domain_calls_itself(const struct pcntr_domain *domain, uintptr_t caller)
{
    return pcntr_fabric_depth > 0 || (caller >= domain->code_start && caller < domain->code_end);
}

/* Between a change of +1 and one of -1, the collector leaves the domain's objects alone. Takes the lock. */
static inline void pcntr_domain_unsettle(struct pcntr_domain *domain, int change)
{
    pcntr_lock();
    domain->unsettled += change;
    pcntr_unlock();
}

#endif
