/* How a source adds to the run beyond the call layer's counters. Every member may be NULL, and none is called on the
 * counting path. The callbacks run with the lock held, except `drain`. */
#ifndef PCNTR_EXTENSION_H
#define PCNTR_EXTENSION_H

#include "base/document.h"
#include "base/table.h"

struct pcntr_context;
struct pcntr_runtime;
struct pcntr_thread;

struct pcntr_extension {
    struct pcntr_extension *next;

    /* After a runtime's init, before its first context and its first sample. */
    void (*runtime_started)(const struct pcntr_runtime *runtime);

    /* In a thread that gets a newly allocated state, before other threads can see that. */
    void (*thread_started)(struct pcntr_thread *thread);

    /* In the thread that makes or frees the context. */
    void (*context_opened)(struct pcntr_context *context);
    void (*context_closing)(struct pcntr_context *context);

    /* Adds keys to the metadata. Call pcntr_metadata_changed() when their values change. */
    void (*add_metadata)(struct pcntr_document *metadata);

    /* Adds keys to the description of a standstill. */
    void (*add_standstill)(struct pcntr_document *standstill);

    /* A table of its own, which gets a file once it has a row. */
    const struct pcntr_table *table;

    /* Adds rows at each sample that the interval and the output budget allow, and with `last` when collection stops.
     * Returns whether a counter of its own moved. */
    bool (*add_rows)(struct pcntr_rows *rows, uint64_t now, bool last);

    /* Before each write: adds the few provisional rows that bring the table's totals up to date. Returns whether a
     * counter has moved that neither kind of row has shown before. */
    bool (*add_provisional_rows)(struct pcntr_rows *rows, uint64_t now);

    /* Adds a batch of rows before a write to disk, and returns whether to call it again for more. These rows are
     * outside the output budget, so the source must cap them. */
    bool (*drain)(struct pcntr_rows *rows);
};

enum { PCNTR_MAX_EXTENSIONS = 16 };

extern struct pcntr_extension *pcntr_extensions;

/* Needs no lock. This list grows at its tail, which PCNTR_EACH does not allow for. */
#define PCNTR_EACH_EXTENSION(extension)                                                                                \
    for (const struct pcntr_extension *extension = PCNTR_LOAD(pcntr_extensions); (extension);                          \
         (extension) = PCNTR_LOAD((extension)->next))

/* Lock held. Extensions stay for the life of the process. */
void pcntr_extend(struct pcntr_extension *extension);

/* Makes the collector, if there is one, write now rather than at its usual time. It needs no lock. */
void pcntr_ask_for_drain(void);

/* Set by the collector. */
extern void (*pcntr_on_drain_wanted)(void);

#endif
