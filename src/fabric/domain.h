/* A domain, and what the mode and the provider allow the tap to do in it. */
#ifndef PCNTR_FABRIC_DOMAIN_H
#define PCNTR_FABRIC_DOMAIN_H

#include "fabric/provider.h"

#pragma GCC visibility push(hidden)

/* The libfabric that the process has loaded. */
struct pcntr_library {
    uint32_t version;
    bool has_hooks;
};

/* Never freed, since counters that the runtime did not close still point to it. */
struct pcntr_domain {
    PCNTR_TABLE(fi_ops) base;
    PCNTR_TABLE(fi_ops_domain) calls;
    PCNTR_TABLE(fi_ops_mr) registration;
    PCNTR_TABLE(fi_ops) region; /* shared by the memory regions that may get a counter */
    struct fid_domain *fid;
    struct pcntr_provider provider;
    uintptr_t code_start, code_end; /* the library that holds the provider */

    bool may_enter; /* the tap may make calls of its own */
    bool may_split; /* it may stand between the provider and the runtime's counter */
    bool may_sum;   /* or give the runtime the sum of its counter and one of ours */
    bool is_polled; /* the collector reads its counters */
    bool made_safe; /* it was opened with more thread safety than the runtime asked for */
    bool has_rma_events;

    /* Lock held. */
    struct pcntr_domain *next;
    int unsettled; /* objects being bound, enabled or closed, which reading a counter could trip over */
    int unbound_counters;
    bool has_rma;
    bool has_own_target;
    bool has_runtime_target;
};

/* Lock held. */
extern struct pcntr_domain *pcntr_domains;

/* Opens a domain with the provider's `open`, and taps it. */
typedef int pcntr_domain_opener(void *arguments);
int pcntr_domain_open(struct pcntr_library library, uintptr_t provider_code, struct fi_info *info,
                      struct fid_domain **result, pcntr_domain_opener *open, void *arguments);

/* Whether a call from this return address is the provider's own. */
static inline bool pcntr_domain_calls_itself(const struct pcntr_domain *domain, uintptr_t caller)
{
    return pcntr_fabric_depth > 0 || (caller >= domain->code_start && caller < domain->code_end);
}

/* Between a change of +1 and one of -1, no other thread reads the domain's counters. Takes the lock. */
void pcntr_domain_unsettle(struct pcntr_domain *domain, int change);

#pragma GCC visibility pop

#endif
