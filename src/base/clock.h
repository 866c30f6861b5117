#ifndef PCNTR_CLOCK_H
#define PCNTR_CLOCK_H

#include <stdint.h>
#include <time.h>

#define PCNTR_MICROSECOND UINT64_C(1000)
#define PCNTR_MILLISECOND UINT64_C(1000000)
#define PCNTR_SECOND UINT64_C(1000000000)

static inline uint64_t pcntr_nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * PCNTR_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec pcntr_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / PCNTR_SECOND), .tv_nsec = (long)(ns % PCNTR_SECOND)};
}

static inline uint64_t pcntr_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return pcntr_nanoseconds(time);
}

/* One instant on both clocks. */
struct pcntr_anchor {
    uint64_t monotonic_ns;
    uint64_t realtime_ns;
};

/* The tightest of three tries, since the thread can lose its core between two readings. */
static inline struct pcntr_anchor pcntr_anchor_now(void)
{
    struct pcntr_anchor anchor = {0, 0};
    uint64_t tightest = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = pcntr_clock(CLOCK_MONOTONIC);
        uint64_t realtime = pcntr_clock(CLOCK_REALTIME);
        uint64_t spread = pcntr_clock(CLOCK_MONOTONIC) - before;
        if (spread < tightest) {
            tightest = spread;
            anchor = (struct pcntr_anchor){before + spread / 2, realtime};
        }
    }
    return anchor;
}

#endif
