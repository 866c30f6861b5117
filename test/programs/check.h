/* For the test programs: checks that end the job with the line that failed, and small helpers. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK_EQUAL(actual, expected)                                                                                  \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)

static inline void check_equal(long long actual, long long expected, const char *text, const char *file, int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, actual, expected);
    _Exit(99);
}

/* In one write. MPICH leaves stdout unbuffered, where puts makes two, and another PE's line can come between them. */
static inline void print_line(const char *text)
{
    dprintf(STDOUT_FILENO, "%s\n", text);
}

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void sleep_ms(long ms)
{
    struct timespec time = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&time, &time) != 0)
        continue;
}

/* The C library's and pcntr's own. */
static inline long heap_in_use(void)
{
    size_t (*in_pcntrs)(void) = (size_t(*)(void))dlsym(dlopen(NULL, RTLD_LAZY), "pcntr_memory_in_use");
    struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd + (in_pcntrs ? in_pcntrs() : 0));
}

/* The bytes that the heap gains with each turn: the least over the last three doublings of the turns. A leak shows in
 * all three, even in an array that doubles. The collector sizes its buffers once, at a time of its own. */
static inline long leak_per_turn(void (*turn)(void), long turns)
{
    long least = LONG_MAX, done = 0;
    for (long part = 8; part >= 1; part /= 2) {
        long before = heap_in_use(), first = done;
        for (; done < turns / part; done++)
            turn();
        CHECK(done > first);
        long gain = (heap_in_use() - before) / (done - first);
        if (first > 0 && gain < least)
            least = gain;
    }
    return least;
}

static inline int is(const char *argument, const char *word)
{
    return strcmp(argument, word) == 0;
}

static inline long number(const char *argument)
{
    return strtol(argument, NULL, 10);
}

#endif
