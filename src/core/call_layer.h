/* A context's counters at the call layer: the sum of its working shards, and of those that have been retired. */
#ifndef PCNTR_CALL_LAYER_H
#define PCNTR_CALL_LAYER_H

#include "core/context_state.h"

/* The `read` of a context's own series. */
void pcntr_read_call_layer(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks);

/* If the shard's thread has exited, takes the shard off each working list on which it has nothing to do. Lock held. */
void pcntr_shard_retire(struct pcntr_shard *shard);

/* Does what the shard's detours ask for, so that the fast path can use it again. The shard's own thread only. */
void pcntr_shard_resume(struct pcntr_shard *shard);

#endif
