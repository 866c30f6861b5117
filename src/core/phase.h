/* The table of phases, which belong to the whole PE. Lock held. */
#ifndef PCNTR_PHASE_H
#define PCNTR_PHASE_H

#include <stdint.h>

enum { PCNTR_MAX_PHASES = 1024 };

struct pcntr_phase {
    char *name;
    uint32_t parent;
    uint64_t entries;
    uint64_t ns; /* up to the last change of phase */
};

/* Phase 0 is "no phase". */
extern struct pcntr_phase pcntr_phases[PCNTR_MAX_PHASES];
extern uint32_t pcntr_phase_count;
extern uint32_t pcntr_current_phase;
extern uint64_t pcntr_phase_since_ns;

/* The phase of that name inside the current one, made if need be. 0 if there is no room for it. */
uint32_t pcntr_phase_named(const char *name);

/* Set by the collector while it runs. */
extern void (*pcntr_on_phase_change)(uint64_t now);

#endif
