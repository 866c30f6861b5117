/* The peers table and the sites document. */
#ifndef PCNTR_PROFILE_H
#define PCNTR_PROFILE_H

#include "base/document.h"
#include "base/packed.h"
#include "core/call.h"

extern const struct pcntr_table *const pcntr_peers_table;

/* Replaces the rows with those of the peers table. Lock held. */
void pcntr_list_peers(struct pcntr_packed_rows *rows);

/* The sites document up to its list of sites. Lock held. */
void pcntr_describe_phase_times(struct pcntr_document *document, uint64_t now);

/* The rest of it. It looks up modules, so it is for the file thread, without the lock. */
void pcntr_describe_sites(struct pcntr_document *document);

/* A number that changes whenever a call is made, a phase entered or a new frame sampled. It knows the calls up to
 * the last pcntr_states_advance. Lock held. */
uint64_t pcntr_activity(void);

/* Adds the list `traits`. */
void pcntr_describe_traits(struct pcntr_document *document, const struct pcntr_call *call);

#endif
