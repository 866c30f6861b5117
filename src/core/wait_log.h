/* The storage behind waits.h, and the file that it becomes. */
#ifndef PCNTR_WAIT_LOG_H
#define PCNTR_WAIT_LOG_H

#include "core/waits.h"

struct pcntr_wait_chunk;

struct pcntr_usage {
    uint64_t time_ns;
    uint64_t cpu_ns;
    long sleeps;
};

struct pcntr_wait_log {
    struct pcntr_span call; /* the present one; other threads read `until_ns` */
    uint64_t previous_return_ns;
    struct pcntr_wait_chunk *first; /* the chunks from here up to `draining` are spent */
    struct pcntr_wait_chunk *newest;
    uint32_t chunks_filled;
    uint32_t granted; /* records that it may add before it asks the cap again */

    /* A loop of tests. */
    bool poll_failed;
    bool follows_failed_poll;
    uint64_t loop_from_ns;
    uint64_t hiccups_ns;
    struct pcntr_usage usage;
    struct pcntr_span flag_loop; /* not yet recorded; `until_ns` is 0 if there is none */

    /* The collector's. */
    struct pcntr_wait_chunk *draining;
    uint32_t drained;
};

#endif
