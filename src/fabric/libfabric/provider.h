/* The loaded libfabric, and the habits of its providers. base/safe_list.def says what the tap may do on each. */
#ifndef PCNTR_LIBFABRIC_PROVIDER_H
#define PCNTR_LIBFABRIC_PROVIDER_H

#include "base/safe_list.h"
#include "fabric/libfabric/table.h"

struct pcntr_provider {
    char name[64];
    uint32_t version;     /* of libfabric */
    bool has_hooks;       /* a hook provider (FI_HOOK) stands between the runtime and this one */
    bool hookable;        /* it reports each completion through the counter's own `add` */
    bool adds_errors;     /* it reports each error through the counter's own `adderr` */
    bool takes_counters;  /* the tap may bind counters of its own, and remote-event counters work */
    bool remote_is_mute;  /* it accepts a remote-event counter, and leaves it at 0 for reads and writes */
    bool always_safe;     /* it takes its locks at every threading level */
    bool blurs_atomics;   /* its queues do not say whether an atomic fetched */
    bool narrow_counters; /* its counters wrap at 32 bits */
};

struct pcntr_provider pcntr_provider_of(const struct fi_info *info, uint32_t version);

/* A function of libfabric itself, or NULL if none is loaded. */
void *pcntr_libfabric_find(const char *name, const char *version);

bool pcntr_provider_is_listed(const struct pcntr_provider *provider, enum pcntr_action action);

/* For an action that would be of use now: if it is not listed, the run's metadata says that it was left out. */
bool pcntr_provider_allows(const struct pcntr_provider *provider, enum pcntr_action action);

/* Whether the provider recognises this kind of domain by the address of its table, so that a copy would break it. */
bool pcntr_provider_needs_its_table(const struct pcntr_provider *provider, const struct fi_info *info);

#endif
