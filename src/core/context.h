/* The registry of OpenSHMEM contexts and MPI windows. These functions take the lock themselves unless they say so. */
#ifndef PCNTR_CONTEXT_H
#define PCNTR_CONTEXT_H

#include "core/call_layer.h"
#include "core/thread.h"

struct pcntr_context_plan {
    uintptr_t handle;
    enum pcntr_scope scope;
    const char *kind;
    struct pcntr_group *group;
    uint64_t key; /* a window's, or 0 to number it among those of its group */
    const void *parent;
    bool concurrent;
    bool careful;
};

/* Lock held. */
extern size_t pcntr_context_records;
extern uint64_t pcntr_contexts_folded;

/* The oldest is 0. Needs no lock. */
const struct pcntr_context_record *pcntr_context_record_at(size_t index);

void pcntr_context_open(const struct pcntr_context_plan *plan);

/* 0 for an unknown handle. */
uint64_t pcntr_context_serial(uintptr_t handle);

/* Completes what is pending and writes its last row. Does nothing if the handle has since gone to another context. */
void pcntr_context_close(uintptr_t handle, uint64_t serial);

void pcntr_context_set_careful(uintptr_t handle, bool careful);

/* These return a PCNTR_E* code. */
int pcntr_context_register(uintptr_t handle);
int pcntr_context_unregister(uintptr_t handle);
int pcntr_context_read(uintptr_t handle, pcntr_layer_t layer, pcntr_counters_t *counters);
int pcntr_target_read(uint64_t *value);

struct pcntr_shard *pcntr_shard_make(struct pcntr_thread *thread, uintptr_t handle);

/* The calling thread's shard of a context, ready for use; NULL if the context is not counted. */
PCNTR_INLINE struct pcntr_shard *pcntr_shard_of(struct pcntr_thread *thread, uintptr_t handle)
{
    struct pcntr_shard *shard = pcntr_map_get(&thread->shards, handle);
    if (PCNTR_UNLIKELY(!shard || pcntr_differs(&shard->handle, handle)))
        return pcntr_shard_make(thread, handle);
    if (PCNTR_UNLIKELY(PCNTR_LOAD(shard->detours) & (PCNTR_DETOUR_PRUNE | PCNTR_DETOUR_WAKE)))
        pcntr_shard_resume(shard);
    return shard;
}

/* The same from inside a completing call, whose site remembers the last one. */
PCNTR_INLINE struct pcntr_shard *pcntr_shard_at_site(struct pcntr_thread *thread, uintptr_t handle)
{
    struct pcntr_site *site = pcntr_current_site(thread);
    if (PCNTR_LIKELY(site && !pcntr_differs(&site->shard->fast_handle, handle)))
        return site->shard;
    struct pcntr_shard *shard = pcntr_shard_of(thread, handle);
    if (site && shard)
        PCNTR_STORE(site->shard, shard);
    return shard;
}

#endif
