/* Which call each thread is in at a wake-up, and the time per call site and phase that this adds up to. Only the
 * collector thread changes these. */
#ifndef PCNTR_STATES_H
#define PCNTR_STATES_H

#include "base/table.h"

/* A thread at the last wake-up. */
struct pcntr_sighting {
    const struct pcntr_site *site; /* the one that it is in, or has last left; NULL before its first call */
    bool is_inside;
    uint64_t calls; /* made at that site, which tells one call from the next */
    uint64_t since_ns;
    uint64_t changed_ns;           /* when it was first seen after entering or leaving its latest call */
    const struct pcntr_site *poll; /* a test or probe that it was lately found to repeat in vain, and when */
    uint64_t polled_ns;
};

/* Whether the site, which can be NULL, is a test or probe, and its call of that number has found nothing. */
bool pcntr_is_empty_poll(const struct pcntr_site *site, uint64_t calls);

/* The PE that its latest call was aimed at, or PCNTR_NO_PE. */
int pcntr_target_of(const struct pcntr_site *site);

/* If a thread has entered or left a call since this was last asked, when that was seen; else 0. Calls that a waiting
 * loop can repeat without getting anywhere do not count, but its polls are noted. Lock held. */
uint64_t pcntr_states_advance(uint64_t now);

/* The calls at all sites, as that last found them. Lock held. */
uint64_t pcntr_calls_seen(void);

extern const struct pcntr_table *const pcntr_calls_table;

/* NULL if memory ran out. Lock held. */
const struct pcntr_sighting *pcntr_sighting_of(uint32_t thread);

/* Looks at every thread, and adds `elapsed` to the call that it is in. Returns whether any is in one. Lock held. */
bool pcntr_states_sample(uint64_t now, uint64_t elapsed);

/* A row of the calls table for each live thread, as it was last seen. Lock held. */
void pcntr_states_add_rows(struct pcntr_rows *rows, uint64_t now, uint64_t moved_ns);

/* Sampled time with a thread in the library: in all, and in one phase. Lock held. */
uint64_t pcntr_library_ns(void);
uint64_t pcntr_phase_library_ns(uint32_t phase);

/* Copies that time at each site, as an array by its id. Lock held. */
void pcntr_copy_site_times(struct pcntr_text *copy);

#endif
