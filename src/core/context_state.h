/* What pcntr holds for an OpenSHMEM context or an MPI window, and the lists that keep idle things out of every walk.
 * The functions need the lock. */
#ifndef PCNTR_CONTEXT_STATE_H
#define PCNTR_CONTEXT_STATE_H

#include "base/map.h"
#include "core/shard.h"

/* What the metadata keeps of a context, also after it is gone. The file thread reads it without the lock. */
struct pcntr_context_record {
    const char *kind;
    uint64_t key;
    uint64_t created_ns;
    uint64_t removed_ns; /* 0 while it lives */
    uint32_t site;
    int group;       /* its index */
    uint32_t number; /* these two are its name */
    uint8_t scope;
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
    bool asleep; /* phase boundaries pass it by; the next call on it wakes it */
    uint32_t idle_boundaries;
    uint32_t quiets; /* counted only for pcntr_complete_pe */
    struct pcntr_context *next_awake;
    struct pcntr_context **awake_link;
    struct pcntr_shard *shards;
    /* The shards that a completing call of each reach must visit. One is retired from a list when its thread has exited
     * and left nothing for such a call to do. */
    struct pcntr_shard *working[PCNTR_REACHES];
    struct pcntr_sample retired;         /* the sum of the shards that are on neither list */
    int retired_issuers;                 /* how many of those issued anything */
    struct pcntr_context_record *record; /* NULL once names have run out */
    struct pcntr_ledger_entry *booked;   /* the rows that the ledger has under its number */
    /* Its fabric layer, or NULL. The source that sets this frees it; the registry starts and ends its sampling. */
    struct pcntr_series *fabric;
    struct pcntr_epochs *epochs;      /* a window's, with PCNTR_WAITS */
    struct pcntr_window_steps *steps; /* a window's; the source that sets this frees it */
    uint32_t ranks_locked;            /* of a window, by this PE */
};

/* Lock held. */
extern struct pcntr_context *pcntr_contexts;
extern struct pcntr_context *pcntr_awake_contexts;
extern struct pcntr_map pcntr_contexts_by_handle;

/* Raised whenever a context closes. While it stands still, every context and shard that was live still is. */
extern uint64_t pcntr_contexts_closed;

static inline struct pcntr_context *pcntr_context_find(uintptr_t handle)
{
    return pcntr_map_get(&pcntr_contexts_by_handle, handle);
}

/* Needs no lock. A shard that is retired meanwhile still leads on into the list, so none is missed. */
#define PCNTR_EACH_WORKING(shard, context, reach)                                                                      \
    for (struct pcntr_shard *shard = PCNTR_LOAD((context)->working[reach]); (shard);                                   \
         (shard) = PCNTR_LOAD((shard)->next_working[reach]))

/* Puts the shard on its context's working list, or takes it off. */
void pcntr_shard_employ(struct pcntr_shard *shard, enum pcntr_reach reach);
void pcntr_shard_dismiss(struct pcntr_shard *shard, enum pcntr_reach reach);

/* Each does nothing if that is already so. A walk of the awake contexts can go on from one that it put to sleep. */
void pcntr_context_wake(struct pcntr_context *context);
void pcntr_context_sleep(struct pcntr_context *context);

#endif
