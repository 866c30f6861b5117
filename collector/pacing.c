#include "collector/pacing.h"

#include "core/cell.h"

#define COARSEST_FOR_AGE (128 * PCNTR_FINEST_INTERVAL)

/* On a shared core a wake-up costs the program a timer interrupt, two switches and its warm caches, which the
 * collector's own CPU time does not show. See docs/performance.md. */
#define UNSEEN_COST (16 * PCNTR_MICROSECOND)
#define USUAL_CPU_TIME (8 * PCNTR_MICROSECOND)

/* A short run needs every sample that 1% buys. A longer one leaves half of that for counting and writing. */
enum { SHARE_OF_FIRST_SECOND = 128, SHARE_OF_PROGRAM = 256, SHARE_OF_SPARE_CORE = 10 };
enum { WAKEUPS_PER_AGE = 2048, BIN_BITS = 5 };

_Static_assert(1 << BIN_BITS == PCNTR_BINS_PER_DOUBLING, "the bins of a doubling are its leading bits");

uint64_t pcntr_auto_interval(struct pcntr_load load, uint64_t now)
{
    uint64_t cpu_ns = load.cpu_ns_per_wakeup ? load.cpu_ns_per_wakeup : USUAL_CPU_TIME;
    uint64_t share = now < PCNTR_SECOND ? SHARE_OF_FIRST_SECOND : SHARE_OF_PROGRAM;
    uint64_t for_cost = load.has_spare_core ? cpu_ns * SHARE_OF_SPARE_CORE : (cpu_ns + UNSEEN_COST) * share;
    uint64_t for_age = pcntr_min(now / WAKEUPS_PER_AGE, COARSEST_FOR_AGE);
    uint64_t interval = PCNTR_FINEST_INTERVAL;
    while (interval < pcntr_max(for_cost, for_age))
        interval *= 2;
    return interval;
}

uint64_t pcntr_next_deadline(uint64_t after, uint64_t period, uint64_t start_realtime_ns)
{
    return after + period - (start_realtime_ns + after) % period;
}

/* log2(1 + seconds), straight between powers of two. */
static double doublings(uint64_t now)
{
    uint64_t age = now + PCNTR_SECOND;
    int whole = 63 - __builtin_clzll(age / PCNTR_SECOND);
    return whole + (double)age / (double)(PCNTR_SECOND << whole) - 1;
}

bool pcntr_budget_allows(const struct pcntr_budget *budget, enum pcntr_account account, uint64_t now)
{
    static const double shares[PCNTR_ACCOUNTS] = {0.7, 0.25};
    double age = doublings(now);
    double pool = (double)pcntr_ahead(budget->limit, budget->set_aside);
    return (double)budget->spent[account] < pool * shares[account] * (age + 0.25) / (age + 8);
}

void pcntr_gaps_add(struct pcntr_gaps *gaps, uint64_t ns)
{
    ns = pcntr_max(ns, PCNTR_BINS_PER_DOUBLING);
    int shift = 63 - __builtin_clzll(ns) - BIN_BITS;
    gaps->bins[(uint64_t)shift * PCNTR_BINS_PER_DOUBLING + (ns >> shift) % PCNTR_BINS_PER_DOUBLING]++;
    gaps->count++;
}

uint64_t pcntr_gaps_median(const struct pcntr_gaps *gaps)
{
    uint64_t bin = 0;
    for (uint64_t below = gaps->bins[0]; 2 * below < gaps->count;)
        below += gaps->bins[++bin];
    uint64_t twice_middle = 2 * (PCNTR_BINS_PER_DOUBLING + bin % PCNTR_BINS_PER_DOUBLING) + 1;
    return (twice_middle << bin / PCNTR_BINS_PER_DOUBLING) / 2;
}
