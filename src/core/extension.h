/* How a source adds to the run beyond the call layer's counters. Every member may be NULL, and none is called on the
 * counting path. The callbacks run with the lock held. */
#ifndef PCNTR_EXTENSION_H
#define PCNTR_EXTENSION_H

#include "core/text.h"

struct pcntr_context;
struct pcntr_runtime;

struct pcntr_extension {
    struct pcntr_extension *next;

    /* After a runtime's init, before its first context and its first sample. */
    void (*runtime_started)(const struct pcntr_runtime *runtime);

    /* In the thread that makes or frees the context. */
    void (*context_opened)(struct pcntr_context *context);
    void (*context_closing)(struct pcntr_context *context);

    /* Adds `,"key":value` members to the metadata. Call pcntr_metadata_changed() when they change. */
    void (*describe)(struct pcntr_text *json);

    /* A CSV file of its own, pe-N.`suffix`, made once it has a row. `header` ends with a newline. */
    const char *suffix;
    const char *header;

    /* Adds rows at each sample that the interval and the output budget allow, and with `last` when collection stops.
     * Returns whether a counter of its own moved. */
    bool (*sample)(struct pcntr_text *rows, uint64_t now, bool last);

    /* Adds rows before each write to disk, and alone runs without the lock. They are outside the output budget, so the
     * source must cap them. */
    void (*drain)(struct pcntr_text *rows);
};

enum { PCNTR_MAX_EXTENSIONS = 12 };

extern struct pcntr_extension *pcntr_extensions;

/* Lock held. Extensions stay for the life of the process. */
void pcntr_extend(struct pcntr_extension *extension);

/* Has the collector, if there is one, write without waiting for its period. It needs no lock. */
void pcntr_ask_for_drain(void);

/* Set by the collector. */
extern void (*pcntr_on_drain_wanted)(void);

#endif
