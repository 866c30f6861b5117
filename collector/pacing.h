/* How often the collector wakes, and how much it may write. Nothing here reads a clock. */
#ifndef PCNTR_PACING_H
#define PCNTR_PACING_H

#include <stdbool.h>
#include <stdint.h>

#include "core/clock.h"

#define PCNTR_FINEST_INTERVAL (100 * PCNTR_MICROSECOND)

/* Under a second, with room for a late wake-up, and a multiple of the `auto` intervals. */
#define PCNTR_WRITE_PERIOD (8192 * PCNTR_FINEST_INTERVAL)

/* What the collector knows of its own cost. */
struct pcntr_load {
    uint64_t cpu_ns_per_wakeup; /* 0 until measured */
    bool has_spare_core;
};

/* The `auto` time between wake-ups, `now` into the run. It is a doubling of the finest, so that two PEs which choose
 * differently still share every deadline of the coarser one. */
uint64_t pcntr_auto_interval(struct pcntr_load load, uint64_t now);

/* The first instant of the run past `after` at which the real-time clock is a multiple of the period. So all PEs wake
 * at once, and a program whose PEs wait for each other loses one wake-up's time, not one for each PE. */
uint64_t pcntr_next_deadline(uint64_t after, uint64_t period, uint64_t start_realtime_ns);

/* Phase boundaries have an account of their own, so that samples cannot crowd them out. */
enum pcntr_account { PCNTR_FOR_SAMPLES, PCNTR_FOR_BOUNDARIES, PCNTR_ACCOUNTS };

struct pcntr_budget {
    uint64_t limit;
    uint64_t set_aside; /* for the files that are replaced, and for last rows */
    uint64_t spent[PCNTR_ACCOUNTS];
};

/* What may have been spent grows with the logarithm of time and never reaches the limit. What a quiet stretch leaves
 * unspent goes to the next burst. */
bool pcntr_budget_allows(const struct pcntr_budget *budget, enum pcntr_account account, uint64_t now);

/* The times between wake-ups, to within 2%. */
enum { PCNTR_BINS_PER_DOUBLING = 32 };

struct pcntr_gaps {
    uint64_t count;
    uint64_t bins[64 * PCNTR_BINS_PER_DOUBLING];
};

void pcntr_gaps_add(struct pcntr_gaps *gaps, uint64_t ns);
uint64_t pcntr_gaps_median(const struct pcntr_gaps *gaps);

#endif
