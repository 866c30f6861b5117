/* What the metadata says about libfabric: the ways in which completions are learnt, and the domains. */
#ifndef PCNTR_LIBFABRIC_SOURCES_H
#define PCNTR_LIBFABRIC_SOURCES_H

#include "fabric/libfabric/domain.h"
#include "fabric/provenance.h"

/* From the best to the worst. */
enum pcntr_completion_source {
    PCNTR_FROM_HOOKED_COUNTER,
    PCNTR_FROM_POLLED_COUNTER,
    PCNTR_FROM_FOLLOWED_COUNTER,
    PCNTR_FROM_MIRRORED_COUNTER,
    PCNTR_FROM_UNLISTED_COUNTER,
    PCNTR_FROM_QUEUE,
    PCNTR_FROM_JOINT_COUNTER,
    PCNTR_FROM_NOWHERE, /* with this and the rest, completions are unknown */
    PCNTR_FROM_NARROW_QUEUE,
    PCNTR_FROM_BYPASSED_COUNTER
};

extern const struct pcntr_fabric_source pcntr_completion_sources[];

/* Lock held. */
void pcntr_sources_note_domain(const struct pcntr_domain *domain, const struct fi_info *info);

#endif
