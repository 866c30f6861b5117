/* Each thread's state, and the marker that says which call it is in. */
#ifndef PCNTR_THREAD_H
#define PCNTR_THREAD_H

#include "base/map.h"
#include "core/awaiting.h"
#include "core/flags.h"
#include "core/site.h"

enum { PCNTR_HAS_LEFT = 1, PCNTR_SITE_CELLS = UINT8_MAX + PCNTR_MAX_CALLS, PCNTR_THREAD_NOTE_WORDS = 24 };

/* What another thread needs in order to sample this one. */
struct pcntr_thread_identity {
    long id;                 /* the kernel's */
    uintptr_t stack_pointer; /* one that it has had */
    uintptr_t python_state;
};

struct pcntr_thread_identity pcntr_identify_thread(void);

/* The program's own code between two calls of a thread. */
struct pcntr_stretch {
    const struct pcntr_site *after;
    const struct pcntr_site *before;
};

/* What is being timed; see trips.h. */
struct pcntr_trips {
    const struct pcntr_site *site; /* with the number of its `call`, the one that began at `began_ns` */
    uint64_t call;
    uint64_t began_ns;

    uint64_t meeting; /* the id of the collective that the thread is in, or 0 */
    int part;
    bool is_of_all;
    uint64_t payload_bytes; /* its site's, before it */

    const struct pcntr_shard *shard; /* of the transfer that is followed, or NULL */
    enum pcntr_direction direction;
    int target;
    uint64_t issued_ns;
};

/* Never freed: when a thread exits, the next new one takes its state over. */
struct pcntr_thread {
    uintptr_t marker;                 /* the site that it is in, or with PCNTR_HAS_LEFT the one that it last left */
    struct pcntr_wait_log *waits;     /* NULL without PCNTR_WAITS */
    bool in_closeup;                  /* when it last looked */
    bool is_watched;                  /* that, and all else that pcntr_update_watch lists, in one test */
    struct pcntr_batches *batches;    /* those that it is following */
    int64_t untimed_flushes;          /* how many empty ones may yet take the shortcut; see waits/waits.h */
    struct pcntr_map shards;          /* by handle */
    struct pcntr_map sites;           /* by return address, call and phase */
    struct pcntr_map tools;           /* by return address and call */
    struct pcntr_shard *spare_shards; /* lock held */
    uintptr_t source_notes[PCNTR_THREAD_NOTE_WORDS]; /* free for a source; zeros at first */
    struct pcntr_needs needs;
    struct pcntr_walker walker;
    uintptr_t overflow_caller;           /* the return address of the present call, where its site has none */
    struct pcntr_outer_call *outer_call; /* set aside by a source, while a callback makes a call */
    uint32_t id;
    bool gone; /* it has exited; set and cleared with the lock held */
    struct pcntr_thread *next;
    struct pcntr_thread *next_live;
    struct pcntr_thread **live_link;
    struct pcntr_thread *next_gone;
    struct pcntr_site *site_cache[PCNTR_SITE_CELLS];
    uint64_t cells_used[(PCNTR_SITE_CELLS + 63) / 64]; /* a bit for each that has ever held a site */
    struct pcntr_thread_identity identity;
    bool is_asked;                 /* see pcntr_ask_for_next_call */
    struct pcntr_stretch answered; /* only the thread touches it while it is asked */
    struct pcntr_trips trips;
    struct pcntr_flag_note flag;
};

/* All that there have been at once, newest first. */
extern struct pcntr_thread *pcntr_threads;

/* Those that have not exited. Without the lock, a walk may meet one twice or meet one that has just exited. */
extern struct pcntr_thread *pcntr_live_threads;

#define PCNTR_EACH_LIVE_THREAD(thread)                                                                                 \
    for (struct pcntr_thread *thread = PCNTR_LOAD(pcntr_live_threads); (thread);                                       \
         (thread) = PCNTR_LOAD((thread)->next_live))

/* Until a thread is attached, this is a stand-in that misses every cache and is always "in a call". So the fast paths
 * need no test for being attached, initialized or enabled. */
extern PCNTR_THREAD_LOCAL struct pcntr_thread *pcntr_self;

/* The calling thread's own state, made on first use. NULL while it is muted, or if memory ran out. */
struct pcntr_thread *pcntr_attach(void);

bool pcntr_is_attached(void);

/* To events that only the slow paths publish. */
extern bool pcntr_calls_have_subscribers;

PCNTR_INLINE void pcntr_update_watch(struct pcntr_thread *thread)
{
    thread->is_watched = thread->in_closeup || thread->waits || thread->batches || thread->trips.shard ||
                         thread->outer_call || PCNTR_LOAD(pcntr_calls_have_subscribers);
}

PCNTR_INLINE void pcntr_leave(struct pcntr_thread *thread)
{
    pcntr_set_bits(&thread->marker, PCNTR_HAS_LEFT);
}

PCNTR_INLINE struct pcntr_site *pcntr_marked_site(uintptr_t marker)
{
    return (struct pcntr_site *)(marker & ~(uintptr_t)PCNTR_HAS_LEFT);
}

/* The site of the call that the thread is in; NULL outside the library. The thread itself only. */
PCNTR_INLINE struct pcntr_site *pcntr_current_site(const struct pcntr_thread *thread)
{
    return thread->marker & PCNTR_HAS_LEFT ? NULL : (struct pcntr_site *)thread->marker;
}

/* Whether a call that returns to `caller` is made from inside another wrapped call, or by a muted thread. An exception
 * or a longjmp leaves the marker set, so the stack is searched for the outer call; if it is gone, so is the marker. */
bool pcntr_is_nested_at(uintptr_t caller);

static inline bool pcntr_is_nested(void)
{
    return pcntr_is_nested_at(0);
}

/* Between these the thread's calls only forward. For init, which comes before there are sites. */
struct pcntr_thread *pcntr_mute(void);
void pcntr_unmute(struct pcntr_thread *saved);
bool pcntr_is_muted(void);

#endif
