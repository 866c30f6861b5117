/* What the tap knows about providers. Any other is only watched: it gets no counter of ours, and no hook is trusted. */
#ifndef PCNTR_FABRIC_PROVIDER_H
#define PCNTR_FABRIC_PROVIDER_H

#include "fabric/tap.h"

#pragma GCC visibility push(hidden)

struct pcntr_provider {
    const char *name;
    bool hookable;        /* it reports each completion through the counter's own `add` */
    bool takes_counters;  /* more counters on an endpoint change nothing else, and its remote ones count */
    bool remote_is_mute;  /* it accepts a remote-event counter, and leaves it at 0 for reads and writes */
    bool always_safe;     /* it locks whatever threading was asked for */
    bool blurs_atomics;   /* its queues flag most atomics that fetch as writes */
    bool narrow_counters; /* they wrap at 32 bits */
};

/* `has_hooks`: one of libfabric's hook providers stands between the runtime and this one. */
struct pcntr_provider pcntr_provider_of(const struct fi_info *info, bool has_hooks);

/* Whether the provider tells this kind of domain by the address of its table, which the tap must then leave alone. */
bool pcntr_provider_needs_its_table(const struct pcntr_provider *provider, const struct fi_info *info,
                                    uint32_t library_version);

#pragma GCC visibility pop

#endif
