/* What is known about this PE as a whole, and the lock that guards pcntr's registries. */
#ifndef PCNTR_PROCESS_H
#define PCNTR_PROCESS_H

#include <pthread.h>

#include <shmemx/pcntr_types.h>

#include "arch/adds.h"
#include "base/clock.h"

enum pcntr_counter {
#define PCNTR_COUNTER(ID, column) PCNTR_##ID,
#include "core/counters.def"
#undef PCNTR_COUNTER
    PCNTR_COUNTERS
};

enum { PCNTR_LAYERS = 2 };

extern const char *const pcntr_counter_names[PCNTR_COUNTERS];
extern const char *const pcntr_thread_levels[4]; /* from single to multiple */
extern const char *const pcntr_layer_names[PCNTR_LAYERS];

/* Where a counter comes from. The strings are static. */
struct pcntr_provenance {
    const char *source;   /* NULL if nothing supplies it */
    const char *fidelity; /* "exact", "as last seen", "lower bound" or "unknown" */
    const char *reason;   /* why it is not exact, or NULL */
};

/* An MPI or OpenSHMEM library. */
struct pcntr_runtime {
    struct pcntr_runtime *next;
    const char *api;
    char name[128];
    const char *thread_level;
    bool (*has_ended)(void); /* for one that another runtime's finalize can end; else NULL */
    bool is_guest;           /* another runtime started it, and will end it too */
    bool running;
};

struct pcntr_process {
    bool active;    /* between the first init and the last finalize, and not in a forked child */
    bool automatic; /* preloaded: collection spans init to finalize, and every context is sampled */
    int pe;
    int pes;
    struct pcntr_anchor start;
    struct pcntr_runtime *runtimes;
    struct pcntr_provenance provenance[PCNTR_LAYERS][PCNTR_COUNTERS];
    const char *why_untapped; /* what to say of a runtime that no tap has seen. NULL if no tap is loaded */
    bool direct_access;
    uint64_t revision; /* rises with every change to what the metadata shows */
};

extern struct pcntr_process pcntr_process;

/* Never held during I/O or a call that can block, so the job cannot come to wait on the file system through it. */
extern pthread_mutex_t pcntr_mutex;

static inline void pcntr_lock(void)
{
    pthread_mutex_lock(&pcntr_mutex);
}

static inline void pcntr_unlock(void)
{
    pthread_mutex_unlock(&pcntr_mutex);
}

static inline bool pcntr_is_active(void)
{
    return PCNTR_LOAD(pcntr_process.active);
}

/* Nanoseconds since the start anchor. */
static inline uint64_t pcntr_now(void)
{
    return pcntr_clock(CLOCK_MONOTONIC) - pcntr_process.start.monotonic_ns;
}

static inline void pcntr_metadata_changed(void)
{
    __atomic_fetch_add(&pcntr_process.revision, 1, __ATOMIC_RELAXED);
}

/* Sets it for the counters in `known_bits`. Lock held. */
void pcntr_set_provenance(pcntr_layer_t layer, uint64_t known_bits, struct pcntr_provenance provenance);

/* Marks the call layer's counts as lower bounds, for a static `reason`. Lock held. */
void pcntr_counts_are_partial(const char *reason);

/* The program got a pointer into another PE through the call named. */
void pcntr_note_direct_access(const char *call);

#define PCNTR_CALL_COUNTERS                                                                                            \
    (PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_COMPLETED_WRITE | PCNTR_KNOWN_ISSUED_READ | PCNTR_KNOWN_COMPLETED_READ |   \
     PCNTR_KNOWN_BYTES_WRITTEN | PCNTR_KNOWN_BYTES_READ | PCNTR_KNOWN_DELIVERED_WRITE)

/* A counter's provenance: what a source has set, or else the default for its layer. Lock held. */
struct pcntr_provenance pcntr_provenance_of(pcntr_layer_t layer, enum pcntr_counter counter);

#endif
