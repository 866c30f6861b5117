/* A probe catches a running thread's registers and stack, once each time that it is armed. The code thread only. */
#ifndef PCNTR_CODE_PROBE_H
#define PCNTR_CODE_PROBE_H

#include "arch/registers.h"
#include "base/clock.h"
#include "base/copies.h"

enum { PCNTR_MOST_PROBES = 4, PCNTR_CAUGHT_BYTES = 7680 };

/* How long the thread may take to get a CPU, and how long one wait for that lasts. */
#define PCNTR_PATIENCE (50 * PCNTR_MILLISECOND)
#define PCNTR_LONGEST_NAP (2 * PCNTR_MILLISECOND)

struct pcntr_catch {
    const uintptr_t *watched; /* a word of which `seen` is to be the value at that instant, or NULL */
    uintptr_t seen;
    struct pcntr_registers registers;
    struct pcntr_stack_copy stack;
};

enum pcntr_outcome {
    PCNTR_NOT_CAUGHT,
    PCNTR_CAUGHT,
    /* The kernel would not say where. What was caught later is not where the time went. */
    PCNTR_WAS_IN_KERNEL,
    PCNTR_STAYS_IN_KERNEL,
    PCNTR_IN_PAGE_FAULTS,
};

/* Probes go by their numbers. */
struct pcntr_method {
    const char *name;
    bool is_prompt; /* the catch comes within microseconds of the thread's time, and not at the scheduler's next tick */

    /* Returns NULL, or a word for why it is refused. */
    const char *(*open)(int probe, long thread);
    void (*close)(int probe);

    /* The catch must stay in place until `await` has returned. */
    void (*arm)(int probe, struct pcntr_catch *caught);
    enum pcntr_outcome (*await)(int probe);
};

extern const struct pcntr_method pcntr_perf_method, pcntr_signal_method;

#endif
