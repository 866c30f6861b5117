/* One sample of one thread: what it is doing, and its call path. The code thread only. */
#ifndef PCNTR_CODE_TARGET_H
#define PCNTR_CODE_TARGET_H

#include "collector/code/activity.h"
#include "collector/code/path.h"
#include "collector/code/probe.h"
#include "core/thread.h"

/* All zeros but for these first four when the thread is new. */
struct pcntr_target {
    struct pcntr_thread_identity identity;
    struct pcntr_thread *thread; /* NULL if it has made no call */
    int probe;
    int activity_file;

    enum { PCNTR_PROBE_UNTRIED, PCNTR_PROBE_OPEN, PCNTR_PROBE_REFUSED } probe_state;
    bool is_armed;
    bool is_overdue;
    uint64_t calls;       /* made at the site of the marker, when that was read */
    int kernel_suspicion; /* for so many more samples, its stack is copied before the probe is armed */
    uint64_t samples_in_regions;

    enum pcntr_doing doing;
    const struct pcntr_site *site; /* the one that it is in, or last left; NULL if there is none, or it is unknown */
    uint64_t other_threads;        /* how many are busy, or PCNTR_UNKNOWN */
    struct pcntr_path path;
    struct pcntr_catch caught;
    struct pcntr_stack_copy earlier_stack;
};

/* In two halves, so that several threads are sampled at one instant. A sample `is_overdue` if the collector woke
 * later than it usually does. */
void pcntr_begin_sample(struct pcntr_target *target, const struct pcntr_method *method, bool is_overdue);
void pcntr_end_sample(struct pcntr_target *target, const struct pcntr_method *method);

#endif
