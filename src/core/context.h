/* The registry of OpenSHMEM contexts and MPI windows. These functions take the lock themselves unless they say so. */
#ifndef PCNTR_CONTEXT_H
#define PCNTR_CONTEXT_H

#include "core/group.h"
#include "core/shard.h"
#include "core/thread.h"

/* What the metadata keeps of a context, also after it is gone. */
struct pcntr_context_record {
    struct pcntr_context_record *next;
    struct pcntr_name name;
    const char *kind;
    const struct pcntr_group *group;
    uint64_t key;
    uint64_t created_ns;
    uint64_t removed_ns; /* 0 while it lives */
    uint32_t site;
    bool shared; /* by threads, so its peaks are bounds */
};

struct pcntr_context {
    struct pcntr_series series;
    struct pcntr_context *next;
    struct pcntr_context **link;
    uintptr_t handle;
    uint64_t serial; /* never reused, unlike the handle and the address */
    uint64_t key;    /* a window's identity across ranks; else 0 */
    struct pcntr_group *group;
    const void *parent; /* the team whose end is the context's too, or NULL */
    bool concurrent;    /* several threads may be in calls on it at once */
    bool careful;       /* the fast path must not count its operations */
    bool in_published_fence_epoch;
    struct pcntr_shard *shards;
    struct pcntr_context_record *record; /* NULL once names have run out */
    /* Its fabric layer, or NULL. The source that sets this frees it; the registry starts and ends its sampling. */
    struct pcntr_series *fabric;
    struct pcntr_epochs *epochs; /* a window's, with PCNTR_WAITS */
};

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
extern struct pcntr_context *pcntr_contexts;
extern struct pcntr_context_record *pcntr_context_records; /* oldest first */
extern uint64_t pcntr_contexts_folded;

/* Raised whenever a context closes. While it stands still, every context and shard that was live still is. */
extern uint64_t pcntr_contexts_closed;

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

/* Lock held. */
struct pcntr_context *pcntr_context_find(uintptr_t handle);

struct pcntr_shard *pcntr_shard_make(struct pcntr_thread *thread, uintptr_t handle);

/* The calling thread's shard of a context; NULL if the context is not counted. Takes no lock once there is one. */
PCNTR_INLINE struct pcntr_shard *pcntr_shard_of(struct pcntr_thread *thread, uintptr_t handle)
{
    struct pcntr_shard *shard = pcntr_map_get(&thread->shards, handle);
    return PCNTR_LIKELY(shard && !pcntr_differs(&shard->handle, handle)) ? shard : pcntr_shard_make(thread, handle);
}

/* The same from inside a completing call, whose site remembers the last one. */
PCNTR_INLINE struct pcntr_shard *pcntr_shard_at_site(struct pcntr_thread *thread, uintptr_t handle)
{
    struct pcntr_site *site = thread->current;
    if (PCNTR_LIKELY(site && !pcntr_differs(&site->shard->handle, handle)))
        return site->shard;
    struct pcntr_shard *shard = pcntr_shard_of(thread, handle);
    if (site && shard)
        site->shard = shard;
    return shard;
}

/* Windows complete target by target. The list is the owner's, so threads that run at once do without it. */
static inline bool pcntr_lists_open_peers(const struct pcntr_context *context)
{
    return context->series.name.scope == PCNTR_WIN && !context->concurrent;
}

#endif
