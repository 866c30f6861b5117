/* The metadata document. */
#ifndef PCNTR_METADATA_H
#define PCNTR_METADATA_H

#include "base/document.h"
#include "collector/identity.h"

/* The call that begins or ends the run. Its times are on the monotonic clock. */
struct pcntr_edge {
    const char *call; /* NULL if there has been none */
    uint64_t began_ns;
    uint64_t returned_ns; /* 0 until then */
};

/* Lock held. */
extern struct pcntr_edge pcntr_init_edge, pcntr_finalize_edge;

/* Call it when init has returned. The metadata has what the peak of resident memory has gained since. */
void pcntr_note_memory_at_start(void);

struct pcntr_progress {
    bool finished;
    const char *ended_by; /* NULL while the PE runs */
    uint64_t interval_ns;
    uint64_t cpu_ns;
};

/* For the file thread. Takes the lock for the part that needs it. */
void pcntr_describe_run(struct pcntr_document *metadata, const struct pcntr_progress *progress);

/* For the file thread: all that is known of a PE that is still in init. */
void pcntr_describe_init(struct pcntr_document *metadata, const struct pcntr_identity *launched, const char *api,
                         const struct pcntr_edge *init);

#endif
