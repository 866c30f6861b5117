/* A site is one return address and call, in one thread and phase. Only its thread counts into it. Most calls just
 * lower its countdown. The call on which that runs out is examined: its stack, size and peer are sampled. */
#ifndef PCNTR_SITE_H
#define PCNTR_SITE_H

#include "core/call.h"
#include "core/shard.h"
#include "core/stack.h"

enum { PCNTR_SIZE_BINS = 64, PCNTR_SITE_NOTE_WORDS = 20 };

/* Bin 0 holds size 0, and bin n sizes from 2^(n-1). */
PCNTR_INLINE uint64_t pcntr_size_bin(uint64_t bytes)
{
    return pcntr_top_bit(2 * bytes + 1);
}

/* The messages or collective calls of a site whose size is known. */
struct pcntr_site_payload {
    uint64_t sizes[PCNTR_SIZE_BINS];
    uint64_t bytes;
};

/* What only sites that transfer need. */
struct pcntr_site_transfers {
    struct pcntr_name context;
    bool has_context;
    bool order_cut;
    uint64_t self_calls;
    uint64_t no_op_calls;              /* accumulates that only read */
    uint64_t during[PCNTR_DIRECTIONS]; /* calls made while the thread had a write, or a read, pending */
    uint64_t sizes[PCNTR_SIZE_BINS];
    uint64_t calls_at_last_turn;   /* when the site last went on to another peer */
    struct pcntr_batches *batches; /* NULL before its first operation */
    int order_size;
    int order_capacity;
    int order[];
};

/* The calls of a site whose data lay in more than one block; sampled. */
struct pcntr_site_layout {
    uint64_t calls;
    uint64_t blocks;
    uint64_t bytes;
};

/* What the thread's one-sided operations moved between the calls of a site that synchronizes. */
struct pcntr_site_moved {
    uint64_t gaps; /* how many pairs of consecutive calls `traffic` covers */
    struct pcntr_traffic traffic;
    struct pcntr_traffic thread_total; /* at the last examined call */
    uint64_t contexts_closed;          /* then, plus 1; 0 if the total was unknown */
};

/* Which meetings of all PEs a site passes over without timing them; see trips.c. */
struct pcntr_site_pace {
    uint64_t low_ranks; /* a mask: those whose id has one of these bits */
    uintptr_t wake_up;  /* until the collector has woken more often than this */
    uint64_t timed_ns;  /* when the last that was timed ended */
};

struct pcntr_needs;
struct pcntr_site;

struct pcntr_site_shortcut {
    uintptr_t open_for; /* the return address while calls may take it; else 0. See shortcut.h */
    struct pcntr_site *next_open;
};

struct pcntr_site {
    /* What the fast path touches, in one cache line. */
    uintptr_t armed_for; /* the return address while the fast path may use the site; else 0 */
    int64_t countdown;   /* calls until the next one is examined */
    uint64_t bytes;
    struct pcntr_shard *shard; /* the one that it used last */
    uintptr_t source_cache[2]; /* free for the source that wraps the call; PCNTR_NO_HANDLE and 0 at first */
    bool several_contexts;
    int target; /* the rank, in the shard's group, that its latest call was aimed at, if the source notes it; else -1 */

    struct pcntr_site_shortcut shortcut;
    uintptr_t source_notes[PCNTR_SITE_NOTE_WORDS]; /* also free for the source; zeros at first */
    /* Works out from those what a call needs that has noted no needs. The collector calls it with the lock held. */
    void (*list_needs)(const struct pcntr_site *site, struct pcntr_needs *needs);
    uint64_t granted; /* the calls made, plus the countdown */
    uint64_t examined_calls;
    uint64_t weight; /* how many calls the last examined one stands for */
    uint64_t random;
    uint64_t closeup_due; /* the number of a call that must be examined, since a close-up may begin with it */
    bool ends_exchanges;
    uintptr_t address;                 /* 0 for the site that gathers a call's overflow */
    const struct pcntr_module *module; /* NULL if the address lies in none */
    const struct pcntr_call *call;
    struct pcntr_thread *thread;
    uint32_t id;
    uint32_t phase;
    struct pcntr_site *next;
    struct pcntr_site *next_armed;
    struct pcntr_site *in_other_module; /* one at the same address, in a library that has been unloaded */
    struct pcntr_stack *stacks;
    struct pcntr_site_transfers *transfers;
    struct pcntr_site_payload *payload; /* NULL until it is asked for */
    uint64_t found;                     /* the calls of a poll that found what it asks for */
    uint64_t last_found;                /* the number of the last of them among the site's calls */
    uint64_t calls_looked_at;           /* the collector's, of a poll */
    struct pcntr_site_layout layout;
    struct pcntr_site_moved moved;
    struct pcntr_site_pace pace;
};

extern struct pcntr_site *pcntr_sites; /* newest first */

/* Set while a close-up is open: no site is armed. Lock held. */
extern bool pcntr_sites_stay_disarmed;

/* Matches no return address. */
extern struct pcntr_site pcntr_no_site;

/* Gives the site the next id and adds it to the list. Lock held, as for the next four. */
void pcntr_site_enlist(struct pcntr_site *site);

/* Lets the fast path use the site. */
void pcntr_site_arm(struct pcntr_site *site);

/* Sends every thread's next call at every site through the slow path. */
void pcntr_disarm_sites(void);

/* Does nothing to a site that is not armed. */
void pcntr_site_open_shortcut(struct pcntr_site *site);
void pcntr_sites_close_shortcuts(void);

/* After dlclose. Takes the lock. */
void pcntr_forget_unloaded_sites(void);

__attribute__((cold)) struct pcntr_site_payload *pcntr_site_make_payload(struct pcntr_site *site);

/* NULL if memory ran out. The site's own thread only. */
PCNTR_INLINE struct pcntr_site_payload *pcntr_payload_of(struct pcntr_site *site)
{
    return PCNTR_LIKELY(site->payload) ? site->payload : pcntr_site_make_payload(site);
}

/* `concurrent` says that other threads may be counting into it, as when they complete this one's requests. */
PCNTR_INLINE void pcntr_payload_add(struct pcntr_site_payload *payload, uint64_t bytes, bool concurrent)
{
    if (concurrent) {
        __atomic_fetch_add(&payload->bytes, bytes, __ATOMIC_RELAXED);
        __atomic_fetch_add(&payload->sizes[pcntr_size_bin(bytes)], 1, __ATOMIC_RELAXED);
    } else {
        pcntr_add(&payload->bytes, bytes);
        pcntr_add(&payload->sizes[pcntr_size_bin(bytes)], 1);
    }
}

/* The same for one that can be NULL. */
PCNTR_INLINE void pcntr_payload_count(struct pcntr_site_payload *payload, uint64_t bytes, bool concurrent)
{
    if (payload)
        pcntr_payload_add(payload, bytes, concurrent);
}

static inline uint64_t pcntr_site_calls(const struct pcntr_site *site)
{
    /* Read in this order, a count that races with a new countdown comes out low, never high. */
    uint64_t granted = PCNTR_LOAD(site->granted);
    return pcntr_ahead(granted, (uint64_t)PCNTR_LOAD(site->countdown));
}

PCNTR_INLINE void pcntr_site_aim(struct pcntr_site *site, int rank)
{
    __atomic_store_n(&site->target, rank, __ATOMIC_RELAXED);
}

/* After a poll, in its thread. `site` can be NULL. */
PCNTR_INLINE void pcntr_site_polled(struct pcntr_site *site, bool found)
{
    if (PCNTR_UNLIKELY(found) && site) {
        pcntr_add(&site->found, 1);
        __atomic_store_n(&site->last_found, site->granted - (uint64_t)site->countdown, __ATOMIC_RELAXED);
    }
}

/* Counts down, and returns whether this call may go unexamined. If not, it has not been counted. */
PCNTR_INLINE bool pcntr_site_admits(struct pcntr_site *site)
{
    if (PCNTR_LIKELY(!pcntr_count_down(&site->countdown)))
        return true;
    PCNTR_STORE(site->countdown, 0);
    return false;
}

#endif
