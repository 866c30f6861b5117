/* Samples the program's own code at some of the snapshots. The collector chooses the instants and the threads, and the
 * code thread does the rest. Lock held, but for that thread's own tasks. */
#ifndef PCNTR_CODE_H
#define PCNTR_CODE_H

#include "base/document.h"
#include "base/table.h"
#include "collector/code/path.h"
#include "collector/code/probe.h"
#include "collector/pacing.h"
#include "core/thread.h"

extern const struct pcntr_table *const pcntr_code_table;

struct pcntr_code_sample {
    const struct pcntr_thread *thread; /* NULL if it has made no call */
    const char *doing;
    struct pcntr_path path;
};

/* In the thread that has called init, which is sampled even before it makes a call. */
void pcntr_code_begin(void);

/* In a thread of the program. Without its thread, the run only lacks these samples. */
void pcntr_code_start(void);
void pcntr_code_stop(void);

/* Notes a snapshot, which may be due for a sample. The next call starts that. */
void pcntr_code_note_snapshot(struct pcntr_slots slots, uint64_t deadline, uint64_t id, uint64_t late_ns);
void pcntr_code_hand_over(void);

/* Samples the threads now, for a standstill. It releases the lock meanwhile. Returns how many it has sampled. */
int pcntr_code_sample_now(struct pcntr_code_sample samples[PCNTR_MOST_PROBES]);

/* Moves the rows that are ready. */
void pcntr_code_take_rows(struct pcntr_rows *rows);

void pcntr_code_describe(struct pcntr_document *metadata);

#endif
