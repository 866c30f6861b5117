/* The peers and sites files. */
#ifndef PCNTR_PROFILE_H
#define PCNTR_PROFILE_H

#include "core/text.h"

/* Leaves the text empty if there is no traffic. Lock held. */
void pcntr_format_peers(struct pcntr_text *csv);

/* The sites file up to its list of sites. Lock held. */
void pcntr_format_phase_times(struct pcntr_text *json, uint64_t now);

/* The rest of it. Looks up modules, so the lock must not be held. */
void pcntr_format_sites(struct pcntr_text *json);

/* Changes whenever a call is made or a phase entered. Lock held. */
uint64_t pcntr_activity(void);

#endif
