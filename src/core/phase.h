/* Phases. They belong to the whole PE. Lock held. */
#ifndef PCNTR_PHASE_H
#define PCNTR_PHASE_H

#include <stdint.h>

enum { PCNTR_MAX_PHASES = 1024 };

struct pcntr_phase {
    char *name;
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling;
    uint64_t entries;
    uint64_t ns;         /* up to the last change of phase */
    uint64_t library_ns; /* the collector's */
};

/* Phase 0 is "no phase". */
extern struct pcntr_phase pcntr_phases[PCNTR_MAX_PHASES];
extern uint32_t pcntr_phase_count;
extern uint32_t pcntr_current_phase;
extern uint64_t pcntr_phase_since_ns;

/* Set by the collector while it runs. */
extern void (*pcntr_on_phase_change)(uint64_t now);

#endif
