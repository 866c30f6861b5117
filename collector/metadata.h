/* The metadata file. */
#ifndef PCNTR_METADATA_H
#define PCNTR_METADATA_H

#include "core/text.h"

struct pcntr_progress {
    bool finished;
    const char *ended_by; /* NULL while the PE runs */
    uint64_t interval_ns;
    uint64_t cpu_ns;
};

/* Takes the lock for the part that needs it. */
void pcntr_format_metadata(struct pcntr_text *json, const struct pcntr_progress *progress);

#endif
