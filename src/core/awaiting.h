/* What a blocking call needs from other PEs, and how far this PE has come for theirs. The collector records both at
 * instants that all PEs share, and the analysis works out who was waiting for whom. Nothing is sent. */
#ifndef PCNTR_AWAITING_H
#define PCNTR_AWAITING_H

#include "core/site.h"

/* What a counter counts, as far as the description of a standstill tells them apart. */
enum pcntr_counted {
    PCNTR_COUNTS_MESSAGES, /* which their source describes */
    PCNTR_COUNTS_EPOCHS,   /* or the starts of a persistent collective */
    PCNTR_COUNTS_LOCKING,  /* it is odd while the lock is held */
    PCNTR_COUNTS_MEETINGS, /* it begins a struct pcntr_meetings */
};

/* Counts the steps that this PE has taken under a key: the collectives that it has entered on a communicator, say, or
 * the messages that it has sent on it to one peer. The key is the same on every PE that refers to it, and is never 0.
 * Counters of one PE with the same key add up. */
struct pcntr_steps {
    uint64_t count; /* raised before the call is forwarded; a step that came to nothing may be taken back */
    uint64_t key;
    uint64_t recorded;
    bool has_row;
    uint8_t counted; /* an enum pcntr_counted */
    uint32_t site;   /* of a lock, the one that took it last; of meetings, the one that made their group; else 0 */
    struct pcntr_steps *next;
    struct pcntr_steps **link;
};

extern struct pcntr_steps *pcntr_step_counters; /* newest first; lock held */

/* These take the lock. A counter must be ended before it is freed; ending one that is all zeros does nothing. A PE is
 * awaited under a key only while it has a counter for it, so start one when the communicator or window is made. */
__attribute__((cold)) void pcntr_steps_enlist(struct pcntr_steps *steps, uint64_t key, enum pcntr_counted counted);
void pcntr_steps_end(struct pcntr_steps *steps);

/* Does nothing if it has been started, or if the key is 0. */
static inline void pcntr_steps_start(struct pcntr_steps *steps, uint64_t key, enum pcntr_counted counted)
{
    if (PCNTR_UNLIKELY(!steps->key) && key)
        pcntr_steps_enlist(steps, key, counted);
}

/* Returns the number of the step. */
PCNTR_INLINE uint64_t pcntr_take_step(struct pcntr_steps *steps)
{
    pcntr_add(&steps->count, 1);
    return steps->count;
}

/* Calls `visit` with what each counter has gained since the last visit, and with `has_ended` for those that have gone.
 * Lock held. */
void pcntr_visit_new_steps(void (*visit)(uint64_t key, uint64_t gain, bool has_ended, void *argument), void *argument);

/* "May" stands for a need that depends on the library, such as a send's need for its receive. The analysis tells from
 * the run whether it held. */
enum pcntr_need_kind {
    PCNTR_NEEDS_STEP,       /* a blocking collective or a fence: the call cannot return before the step is taken */
    PCNTR_NEEDS_POSTED,     /* a non-blocking collective: the same, and then it may need the peer's progress */
    PCNTR_MAY_NEED_STEP,    /* MPI_Reduce away from its root: it may need the step, and then the progress */
    PCNTR_NEEDS_SEND,       /* a receive, which is otherwise like PCNTR_NEEDS_POSTED */
    PCNTR_MAY_NEED_RECEIVE, /* a send, which is otherwise like PCNTR_MAY_NEED_STEP */
    PCNTR_NEEDS_LOCK,       /* it cannot return while another PE's counter is odd, which stands for holding the lock */
    PCNTR_MAY_NEED_LOCK,    /* an MPI lock, which a library may take in any call of the epoch */
    PCNTR_NEEDS_ANYONE,     /* a message from any source, which its senders count under the key */
    PCNTR_NEEDS_UNKNOWN,    /* something that pcntr does not follow, or has no room for */
    PCNTR_NEED_KINDS
};

/* The call needs the counter of `key` to reach `step` on the world PE `peer`, or with PCNTR_NO_PE on all that have one.
 */
struct pcntr_need {
    uint64_t key;
    uint64_t step;
    int peer;
    enum pcntr_need_kind kind;
    int tag; /* of a message; negative for any */
};

enum { PCNTR_MOST_NEEDS = 4096 };

/* Those of a thread's latest call that noted any. A transfer, flush or quiet notes none: it may need the progress of
 * its site's `target`, or else of any PE that this one has traffic with. All zeros is an empty list. */
struct pcntr_needs {
    const struct pcntr_site *site;
    uint32_t count;
    uint32_t capacity;
    struct pcntr_need *list; /* read it after `count` */
};

/* Before forwarding. A call that notes needs must begin with this each time, even when it then has none. */
PCNTR_INLINE void pcntr_needs_clear(struct pcntr_needs *needs, const struct pcntr_site *site)
{
    __atomic_store_n(&needs->count, 0, __ATOMIC_RELAXED);
    PCNTR_STORE(needs->site, site);
}

/* Returns whether there now is room. If not, the last need has become an unknown one. */
__attribute__((cold)) bool pcntr_needs_grow(struct pcntr_needs *needs);

/* For one that another thread may be reading, or writing. */
PCNTR_INLINE void pcntr_need_write(struct pcntr_need *to, struct pcntr_need need)
{
    __atomic_store_n(&to->key, need.key, __ATOMIC_RELAXED);
    __atomic_store_n(&to->step, need.step, __ATOMIC_RELAXED);
    __atomic_store_n(&to->peer, need.peer, __ATOMIC_RELAXED);
    __atomic_store_n(&to->kind, need.kind, __ATOMIC_RELAXED);
    __atomic_store_n(&to->tag, need.tag, __ATOMIC_RELAXED);
}

PCNTR_INLINE struct pcntr_need pcntr_need_read(const struct pcntr_need *need)
{
    return (struct pcntr_need){PCNTR_LOAD(need->key), PCNTR_LOAD(need->step), PCNTR_LOAD(need->peer),
                               PCNTR_LOAD(need->kind), PCNTR_LOAD(need->tag)};
}

PCNTR_INLINE void pcntr_needs_add(struct pcntr_needs *needs, struct pcntr_need need)
{
    uint32_t count = needs->count;
    if (PCNTR_UNLIKELY(count == needs->capacity) && !pcntr_needs_grow(needs))
        return;
    pcntr_need_write(&needs->list[count], need);
    PCNTR_STORE(needs->count, count + 1);
}

PCNTR_INLINE void pcntr_needs_add_unknown(struct pcntr_needs *needs)
{
    pcntr_needs_add(needs, (struct pcntr_need){.peer = PCNTR_NO_PE, .kind = PCNTR_NEEDS_UNKNOWN});
}

/* A library may pass a root's data through any member, so a collective that names a peer may need the others too. */
PCNTR_INLINE void pcntr_needs_add_collective(struct pcntr_needs *needs, struct pcntr_need need)
{
    pcntr_needs_add(needs, need);
    if (need.peer != PCNTR_NO_PE)
        pcntr_needs_add(needs, (struct pcntr_need){need.key, need.step, PCNTR_NO_PE, .kind = PCNTR_MAY_NEED_STEP});
}

/* The same after clearing, for a list that has had a need before. */
PCNTR_INLINE void pcntr_needs_set_collective(struct pcntr_needs *needs, const struct pcntr_site *site,
                                             struct pcntr_need need)
{
    struct pcntr_need *list = needs->list;
    pcntr_needs_clear(needs, site);
    pcntr_need_write(&list[0], need);
    if (need.peer != PCNTR_NO_PE)
        pcntr_need_write(&list[1], (struct pcntr_need){need.key, need.step, PCNTR_NO_PE, .kind = PCNTR_MAY_NEED_STEP});
    PCNTR_STORE(needs->count, 1 + (need.peer != PCNTR_NO_PE));
}

/* Any thread. `at` is below a count that it has read. */
PCNTR_INLINE struct pcntr_need pcntr_need_at(const struct pcntr_needs *needs, uint32_t at)
{
    return pcntr_need_read(&PCNTR_LOAD(needs->list)[at]);
}

/* For the collector, with the lock held: the needs of a thread that is in a call at `site`. They are those that it has
 * `noted`, or else are listed in `room`. */
const struct pcntr_needs *pcntr_needs_at(const struct pcntr_site *site, const struct pcntr_needs *noted,
                                         struct pcntr_needs *room);

#endif
