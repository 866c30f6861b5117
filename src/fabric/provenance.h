/* Where the fabric layer's counts come from and how far they can be trusted, over all taps. Everything here needs the
 * lock unless it says otherwise, and all strings are static. */
#ifndef PCNTR_FABRIC_PROVENANCE_H
#define PCNTR_FABRIC_PROVENANCE_H

#include "fabric/tap.h"

enum pcntr_fidelity { PCNTR_EXACT, PCNTR_AS_LAST_SEEN, PCNTR_LOWER_BOUND, PCNTR_NOT_COUNTED };

struct pcntr_fabric_source {
    const char *name; /* NULL if nothing supplies the count */
    enum pcntr_fidelity fidelity;
    const char *reason; /* why it is not exact, or NULL */
};

/* Notes that a source supplies some of the counters in `known_bits`. The metadata shows each counter's worst source:
 * the one with the lowest fidelity, and among those the last in its tap's array. Sources that have seen no traffic,
 * for which `is_used` is false, matter only while none has. */
void pcntr_provenance_note(uint64_t known_bits, const struct pcntr_fabric_source *source, bool is_used);

/* Shows this source in the metadata, whatever was noted before. */
void pcntr_provenance_show(uint64_t known_bits, struct pcntr_fabric_source source);

/* Gives the reason for an empty fabric layer, which holds until a source is noted. */
void pcntr_provenance_idle(const char *reason);

/* Warns that some operations pass a tap unseen. The layer's counts become lower bounds. */
void pcntr_provenance_missed(const char *reason);

/* The same where a tap leaves a whole object alone. Takes the lock itself. */
void pcntr_provenance_give_up(const char *reason, const char *remedy);

#endif
