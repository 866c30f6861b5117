/* The target counter: how many operations of other PEs completed in this PE's memory, summed over the taps. */
#ifndef PCNTR_FABRIC_TARGET_H
#define PCNTR_FABRIC_TARGET_H

#include "fabric/provenance.h"

/* One tap's share. It lasts as long as the process. */
struct pcntr_target_part {
    bool (*read)(uint64_t *count); /* NULL while the tap has no counter. False while the count is unknown */
    struct pcntr_fabric_source source;
    const char *gap; /* why some operations that reach this PE through the tap's library go uncounted, or NULL */
    struct pcntr_target_part *next;
    bool is_added;
};

/* Call this whenever a part's members change. Lock held. */
void pcntr_target_update(struct pcntr_target_part *part);

#endif
