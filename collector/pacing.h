/* How often the collector wakes, and how much it may write. Nothing here reads a clock. */
#ifndef PCNTR_PACING_H
#define PCNTR_PACING_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "core/trips.h"

#define PCNTR_FINEST_INTERVAL (100 * PCNTR_MICROSECOND)

/* Under a second, with room for a late wake-up, and a multiple of the `auto` intervals. */
#define PCNTR_WRITE_PERIOD (8192 * PCNTR_FINEST_INTERVAL)

/* What the collector knows of its own cost. */
struct pcntr_load {
    uint64_t cpu_ns_per_wakeup; /* 0 until measured */
    bool has_spare_core;
};

/* The `auto` time between wake-ups, `now` into the run. It is the finest times a power of two, so that two PEs which
 * choose differently still share every deadline of the coarser one. */
uint64_t pcntr_auto_interval(struct pcntr_load load, uint64_t now);

/* The first instant of the run past `after` at which the real-time clock is a multiple of the period. So all PEs wake
 * at once, and a program whose PEs wait for each other loses one wake-up's time, not one for each PE. */
uint64_t pcntr_next_deadline(uint64_t after, uint64_t period, uint64_t start_realtime_ns);

/* Time is cut into slots on a clock that the PEs share. An interval is a slot, doubled any number of times. */
struct pcntr_slots {
    uint64_t length_ns;
    uint64_t jitter_ns; /* how far into its slot a sample may fall */
    uint64_t start_ns;  /* what that clock read when this PE's run began */
};

/* The `start_ns` of a job on several hosts, whose real-time clocks may differ. It counts from the PE's exit from a
 * meeting. Before the first, stretches that count from the end of init alternate with stretches of the real-time
 * clock, since either may be the better. */
uint64_t pcntr_start_across_hosts(struct pcntr_shared_exit latest, uint64_t start_realtime_ns, uint64_t now);

/* A short number for an instant of the run, the same on all PEs that sample together. */
uint64_t pcntr_instant_id(struct pcntr_slots slots, uint64_t instant);

/* The first instant of the run past `after` at which to sample. There is one in each `interval`, in a slot that all PEs
 * pick alike, and it is also an instant of every shorter interval. The pick looks random, or samples could beat with a
 * program that runs on a timer. */
uint64_t pcntr_next_sample(struct pcntr_slots slots, uint64_t after, uint64_t interval);

/* The time between snapshots, `now` into the run: all PEs keep about as many for each doubling of its age. */
uint64_t pcntr_snapshot_interval(struct pcntr_slots slots, uint64_t now);

/* The time between samples of the program's code, each of which takes `cpu_ns` of the code thread. */
uint64_t pcntr_code_interval(struct pcntr_slots slots, uint64_t cpu_ns, uint64_t now);

/* When a PE last replaced its documents: the sites, the peers and the metadata. All zeros before the first time. */
struct pcntr_replacements {
    uint64_t last_ns;
    uint64_t paid_until_ns; /* each that comes early costs one period */
};

struct pcntr_job {
    uint64_t pes;
    uint64_t start_realtime_ns; /* of this PE */
};

/* The time between replacements, `now` into the run. It grows with the job's age and size, and is the write period
 * times a power of two, so that all PEs' documents are of one instant. */
uint64_t pcntr_replacement_period(struct pcntr_job job, uint64_t now);

/* Whether to replace them at this write, which is then counted. With `has_news` that may come early: four times in a
 * row, but once for each period in the long run. */
bool pcntr_take_replacement(struct pcntr_replacements *past, struct pcntr_job job, uint64_t now, bool has_news);

/* Phase boundaries, snapshots and close-ups have accounts of their own, so that samples cannot crowd them out. */
enum pcntr_budget_account {
    PCNTR_FOR_SAMPLES,
    PCNTR_FOR_BOUNDARIES,
    PCNTR_FOR_SNAPSHOTS,
    PCNTR_FOR_CLOSEUPS,
    PCNTR_ACCOUNTS
};

struct pcntr_budget {
    uint64_t limit;
    uint64_t set_aside; /* for the files that are replaced, and for last rows */
    uint64_t spent[PCNTR_ACCOUNTS];
};

/* What may have been spent grows with the logarithm of time and never reaches the limit. What a quiet stretch leaves
 * unspent goes to the next burst. */
bool pcntr_budget_allows(const struct pcntr_budget *budget, enum pcntr_budget_account account, uint64_t now);

/* The times between wake-ups, to within 2%. */
enum { PCNTR_BINS_PER_DOUBLING = 32 };

struct pcntr_gaps {
    uint64_t count;
    uint64_t bins[64 * PCNTR_BINS_PER_DOUBLING];
};

void pcntr_gaps_add(struct pcntr_gaps *gaps, uint64_t ns);
uint64_t pcntr_gaps_median(const struct pcntr_gaps *gaps);

#endif
