#include "collector/pacing.h"

#include "base/map.h"

#define FINEST_FOR_SNAPSHOTS (4 * PCNTR_FINEST_INTERVAL)
#define FINEST_FOR_CODE (64 * PCNTR_FINEST_INTERVAL)
#define COARSEST_FOR_YOUNG_CODE (256 * PCNTR_FINEST_INTERVAL)
#define COARSEST_FOR_AGE (128 * PCNTR_FINEST_INTERVAL)

/* On a shared core a wake-up costs the program a timer interrupt, two switches and its warm caches, which the
 * collector's own CPU time does not show. See docs/reference/performance.md. */
#define UNSEEN_COST (16 * PCNTR_MICROSECOND)
#define USUAL_CPU_TIME (8 * PCNTR_MICROSECOND)

/* Wake-ups may take one part in so many of the time. pcntr may cost 1% in all: a short run needs nearly all of that for
 * samples, and a longer one leaves half for counting and writing. */
enum { SHARE_OF_FIRST_SECOND = 128, SHARE_OF_PROGRAM = 256, SHARE_OF_SPARE_CORE = 10 };
enum { WAKEUPS_PER_AGE = 2048, SNAPSHOTS_PER_AGE = 1024, BIN_BITS = 5 };

/* Samples of the code may take 0.3%. A young run gets more: it needs some tens to name a function, and some hundreds to
 * give its share within a few points. */
enum { SHARE_OF_CODE = 333, FEWEST_CODE_SAMPLES_PER_AGE = 32 };

#define LONGEST_PERIOD_FOR_AGE (1024 * PCNTR_WRITE_PERIOD)
#define PERIOD_PER_PE (4 * PCNTR_MILLISECOND)

#define STRETCH_BEFORE_MEETINGS (256 * PCNTR_MILLISECOND)

enum { INSTANT_IDS = 1000000 };

#define ONE (UINT64_C(1) << 30)

enum { REPLACEMENTS_PER_AGE = 8, EARLY_REPLACEMENTS = 4 };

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

static uint64_t scramble(uint64_t first, uint64_t second)
{
    return pcntr_hash(pcntr_hash(pcntr_hash(first, 0), second), 0) >> 16;
}

uint64_t pcntr_start_across_hosts(struct pcntr_shared_exit latest, uint64_t start_realtime_ns, uint64_t now)
{
    /* A meeting's id is random, so the slots do not follow the program's rhythm. */
    if (latest.id)
        return latest.id + PCNTR_WRITE_PERIOD - latest.time_ns;
    return now / STRETCH_BEFORE_MEETINGS % 2 ? start_realtime_ns : 0;
}

uint64_t pcntr_instant_id(struct pcntr_slots slots, uint64_t instant)
{
    return scramble(0, slots.start_ns + instant) % INSTANT_IDS;
}

/* On the shared clock. It picks one half of the interval, then one half of that, and so on down to a slot. */
static uint64_t sample_in(struct pcntr_slots slots, uint64_t number, uint64_t interval)
{
    for (; interval > slots.length_ns; interval /= 2)
        number = 2 * number + scramble(interval, number) % 2;
    return number * slots.length_ns + (slots.jitter_ns ? scramble(0, number) % slots.jitter_ns : 0);
}

uint64_t pcntr_next_sample(struct pcntr_slots slots, uint64_t after, uint64_t interval)
{
    uint64_t shared = slots.start_ns + after;
    uint64_t sample = sample_in(slots, shared / interval, interval);
    return (sample > shared ? sample : sample_in(slots, shared / interval + 1, interval)) - slots.start_ns;
}

uint64_t pcntr_snapshot_interval(struct pcntr_slots slots, uint64_t now)
{
    uint64_t interval = slots.length_ns;
    while (interval < pcntr_max(now / SNAPSHOTS_PER_AGE, FINEST_FOR_SNAPSHOTS))
        interval *= 2;
    return interval;
}

uint64_t pcntr_code_interval(struct pcntr_slots slots, uint64_t cpu_ns, uint64_t now)
{
    uint64_t for_cost =
        pcntr_min((cpu_ns + UNSEEN_COST) * SHARE_OF_CODE, pcntr_max(COARSEST_FOR_YOUNG_CODE, now / SNAPSHOTS_PER_AGE));
    uint64_t interval = slots.length_ns;
    while (interval < pcntr_max(pcntr_min(for_cost, now / FEWEST_CODE_SAMPLES_PER_AGE), FINEST_FOR_CODE))
        interval *= 2;
    return interval;
}

uint64_t pcntr_replacement_period(struct pcntr_job job, uint64_t now)
{
    uint64_t longest = pcntr_min(now / REPLACEMENTS_PER_AGE, LONGEST_PERIOD_FOR_AGE) + job.pes * PERIOD_PER_PE;
    uint64_t period = PCNTR_WRITE_PERIOD;
    while (2 * period <= longest)
        period *= 2;
    return period;
}

bool pcntr_take_replacement(struct pcntr_replacements *past, struct pcntr_job job, uint64_t now, bool has_news)
{
    uint64_t period = pcntr_replacement_period(job, now);
    if (now < pcntr_next_deadline(past->last_ns, period, job.start_realtime_ns)) {
        if (!has_news || past->paid_until_ns > now + (EARLY_REPLACEMENTS - 1) * period)
            return false;
        past->paid_until_ns = pcntr_max(past->paid_until_ns, now) + period;
    }
    past->last_ns = now;
    return true;
}

/* log2(1 + seconds), interpolated linearly between powers of two, times ONE. */
static uint64_t doublings(uint64_t now)
{
    uint64_t age = now + PCNTR_SECOND;
    uint64_t whole = 63 - (uint64_t)__builtin_clzll(age / PCNTR_SECOND);
    return whole * ONE + (age >> whole) * ONE / PCNTR_SECOND - ONE;
}

bool pcntr_budget_allows(const struct pcntr_budget *budget, enum pcntr_budget_account account, uint64_t now)
{
    static const unsigned percent[PCNTR_ACCOUNTS] = {50, 20, 15, 10};
    uint64_t age = doublings(now);
    uint64_t pool = pcntr_share(pcntr_ahead(budget->limit, budget->set_aside), percent[account], 100);
    return budget->spent[account] < pcntr_share(pool, age + ONE / 4, age + 8 * ONE);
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
