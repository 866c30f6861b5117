/* Each thread's state, and the marker that says which call it is in. */
#ifndef PCNTR_THREAD_H
#define PCNTR_THREAD_H

#include "core/map.h"
#include "core/site.h"

struct pcntr_thread {
    struct pcntr_site *current;   /* NULL outside the library */
    struct pcntr_wait_log *waits; /* NULL without PCNTR_WAITS */
    struct pcntr_map shards;      /* by handle */
    struct pcntr_map tallies;
    struct pcntr_map sites;
    struct pcntr_shard *spare_shards; /* lock held */
    void *scratch;                    /* memory that a source keeps between calls */
    uint64_t messages_begun;
    uint64_t random;
    uint32_t id;
    bool gone; /* it has exited, and the next new thread takes its place */
    struct pcntr_thread *next;
    struct pcntr_site *site_cache[UINT8_MAX + PCNTR_MAX_CALLS];

    /* The collector's, far from what the thread writes. */
    const struct pcntr_site *seen_site;
    uint64_t seen_calls;
    uint64_t seen_since_ns;
};

extern struct pcntr_thread *pcntr_threads;

/* Until a thread is attached, this is a stand-in that misses every cache and is always "in a call". So the fast paths
 * need no test for being attached, initialized or enabled. */
extern PCNTR_THREAD_LOCAL struct pcntr_thread *pcntr_self;

/* Two calls from one address get different cells, so a cell's site is known by its address alone. */
PCNTR_INLINE struct pcntr_site **pcntr_site_cell(struct pcntr_thread *thread, unsigned call, uintptr_t address)
{
    return &thread->site_cache[call] + (uint8_t)address;
}

/* Counts down, and returns whether this call may go unexamined. */
PCNTR_INLINE bool pcntr_site_admits(struct pcntr_site *site)
{
    if (PCNTR_LIKELY(!pcntr_count_down(&site->countdown)))
        return true;
    PCNTR_STORE(site->countdown, 0);
    return false;
}

/* The fast way into a call that moves nothing. NULL sends the caller to pcntr_enter. */
PCNTR_INLINE struct pcntr_thread *pcntr_enter_fast(unsigned call, uintptr_t address)
{
    struct pcntr_thread *thread = pcntr_self;
    struct pcntr_site *site = *pcntr_site_cell(thread, call, address);
    if (PCNTR_UNLIKELY(thread->current || pcntr_differs(&site->armed_for, address) || !pcntr_site_admits(site)))
        return NULL;
    PCNTR_STORE(thread->current, site);
    return thread;
}

/* Marks the thread as in the call, and counts the call unless it transfers. Returns NULL, and the wrapper only
 * forwards, for a call that the runtime makes to itself and while pcntr is not active. */
struct pcntr_thread *pcntr_enter(const struct pcntr_call *call, uintptr_t address);

PCNTR_INLINE void pcntr_leave(struct pcntr_thread *thread)
{
    PCNTR_STORE(thread->current, NULL);
}

/* Whether this thread is inside a wrapped call, or muted. */
bool pcntr_is_nested(void);

/* Between these the thread's calls only forward. For init, which comes before there are sites. */
struct pcntr_thread *pcntr_mute(void);
void pcntr_unmute(struct pcntr_thread *saved);

#endif
