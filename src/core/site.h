/* A site is one return address and call, in one thread and phase. Only its thread counts into it. */
#ifndef PCNTR_SITE_H
#define PCNTR_SITE_H

#include "core/shard.h"
#include "core/stack.h"

/* Each source numbers its calls within its own range. */
enum { PCNTR_FIRST_MPI_CALL = 0, PCNTR_FIRST_SHMEM_CALL = 512, PCNTR_MAX_CALLS = 2560 };

/* A wrapped function. */
struct pcntr_call {
    const char *name;
    const char *kind; /* as in the sites file */
    uint16_t id;
    bool transfers;
    bool atomic;
    bool blocking;
};

enum { PCNTR_SIZE_BINS = 48 };

/* What only sites that transfer need. */
struct pcntr_site_transfers {
    struct pcntr_name context;
    bool has_context;
    bool order_cut;
    uint64_t self_calls;
    uint64_t during[PCNTR_DIRECTIONS]; /* calls made while the thread had a write, or a read, pending */
    uint64_t sizes[PCNTR_SIZE_BINS];   /* bin 0 holds size 0, and bin n sizes from 2^(n-1) */
    uint64_t calls_at_last_turn;
    int order_size;
    int order_capacity;
    int order[];
};

struct pcntr_site {
    /* The fast path's. */
    uintptr_t armed_for; /* the return address, or 0 while the site's phase is not the current one */
    int64_t countdown;   /* calls until the next one is examined */
    uint64_t bytes;
    struct pcntr_shard *shard;
    uintptr_t datatype; /* the last predefined MPI datatype, and its size */
    uint64_t datatype_size;
    bool several_contexts;

    uint64_t granted; /* the calls made, plus the countdown */
    uint64_t examined_calls;
    uintptr_t address;
    const struct pcntr_call *call;
    struct pcntr_thread *thread;
    uint32_t id;
    uint32_t phase;
    struct pcntr_site *next;
    struct pcntr_site *next_armed;
    struct pcntr_site *in_other_phase;
    struct pcntr_stack *stacks;
    struct pcntr_site_transfers *transfers;
    uint64_t ns; /* the collector's */
};

extern struct pcntr_site *pcntr_sites; /* newest first */

/* Matches no return address. */
extern struct pcntr_site pcntr_no_site;

static inline uint64_t pcntr_site_calls(const struct pcntr_site *site)
{
    /* In this order a reader that meets a refill comes out low, never high. */
    uint64_t granted = PCNTR_LOAD(site->granted);
    return pcntr_ahead(granted, (uint64_t)PCNTR_LOAD(site->countdown));
}

/* The calling thread's site for the current phase, put in its cache. NULL if memory ran out. */
struct pcntr_site *pcntr_site_find(struct pcntr_thread *thread, const struct pcntr_call *call, uintptr_t address);

/* Counts a call that moves nothing. */
void pcntr_site_count_call(struct pcntr_site *site);

void pcntr_site_count_transfer(struct pcntr_site *site, const struct pcntr_shard *shard, int rank, uint64_t bytes);

/* Sends every thread's next call through the slow path. Lock held. */
void pcntr_disarm_sites(void);

#endif
