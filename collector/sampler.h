/* Turns the counters into rows in memory. The caller holds the lock and gives the time. */
#ifndef PCNTR_SAMPLER_H
#define PCNTR_SAMPLER_H

#include "base/packed.h"
#include "collector/pacing.h"
#include "core/extension.h"

/* A stream is a table whose rows are appended. The extensions' follow, in the order of their list. */
enum { PCNTR_SAMPLES, PCNTR_PHASES, PCNTR_CALLS, PCNTR_STATES, PCNTR_STEPS, PCNTR_CODE, PCNTR_OWN_STREAMS };
enum { PCNTR_STREAMS = PCNTR_OWN_STREAMS + PCNTR_MAX_EXTENSIONS };

struct pcntr_sampler {
    bool on;
    bool paused;
    bool keeps_time_series;
    uint64_t ended_ns;                     /* when the program entered finalize or stopped collecting; 0 until then */
    struct pcntr_rows rows[PCNTR_STREAMS]; /* not yet handed to the writer */
    struct pcntr_packed_rows backlog[PCNTR_STREAMS]; /* those that came before them, if there are many */
    uint64_t buffered_rows;
    bool has_heartbeat;
    struct pcntr_budget budget;
    struct pcntr_slots slots;

    uint64_t moved_ns;      /* when a counter last moved */
    uint64_t still_ns;      /* that, or when a thread last advanced by a call */
    uint64_t forced_gap_ns; /* between the last two samples, if the budget made it longer than the interval */
    uint64_t wakeups;
    uint64_t total_rows;
    uint64_t dropped_samples;
    struct pcntr_gaps gaps;
};

extern struct pcntr_sampler pcntr_sampler;

void pcntr_sampler_start(uint64_t now);

/* Every sampled series gets its last row. The runtime's teardown is not the program's time, so from here on only a
 * counter that still moves, or a PE that hangs, adds anything. */
void pcntr_sampler_wind_down(uint64_t now);

void pcntr_sampler_stop(uint64_t now);

/* When the next wake-up is due. */
uint64_t pcntr_sampler_plan(uint64_t now, uint64_t interval);

/* One wake-up: adds the time since the last to the calls that the threads are in, and takes a sample. */
void pcntr_sampler_tick(uint64_t deadline, uint64_t now);

/* At a change of phase or of pausing: a sample, so that what each phase did is exact. */
void pcntr_sampler_mark_boundary(uint64_t now);

void pcntr_sampler_pause(bool paused, uint64_t now);

/* Something has happened that shows that the PE is not stuck. The heartbeats start over. */
void pcntr_sampler_note_movement(uint64_t now);

/* When the next heartbeat is due: rows of the calls table, for each second in which the PE has stood still, and
 * from the eighth on for each doubling. */
uint64_t pcntr_sampler_heartbeat_time(void);

/* Whether the heartbeats are still a second apart. */
bool pcntr_sampler_was_lately_busy(uint64_t now);

/* Reads the threads and the counters once more, between wake-ups. */
void pcntr_sampler_look(uint64_t now);

/* Before a write: does that, and takes the heartbeat if it is due. */
void pcntr_sampler_catch_up(uint64_t now);

/* Exchanges the rows and the backlog of every stream for these buffers, which it empties. */
void pcntr_sampler_take_rows(struct pcntr_rows taken[PCNTR_STREAMS], struct pcntr_packed_rows backlog[PCNTR_STREAMS]);

#endif
