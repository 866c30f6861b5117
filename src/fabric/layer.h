/* Connects the taps to pcntr's core, to which they are one extension. */
#ifndef PCNTR_FABRIC_LAYER_H
#define PCNTR_FABRIC_LAYER_H

#include "core/extension.h"
#include "fabric/tap.h"

/* It lasts as long as the process. The tap writes it with the lock held. */
struct pcntr_tap {
    void (*add_metadata)(struct pcntr_document *fabric); /* its own keys of the metadata's `fabric` */
    bool changes_progress;                               /* the collector drives its library's progress */
    struct pcntr_tap *next;
    bool has_joined;
};

/* Call this before the tap opens an account. Further calls only mark the metadata as changed. Lock held. */
void pcntr_layer_join(struct pcntr_tap *tap);

#endif
