/* What the casebook's programs share. Each is started as PROGRAM SCENE faulty|twin, and prints its seconds. */
#ifndef CASEBOOK_H
#define CASEBOOK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Each step is cut into so many. */
#ifndef SPLIT
#define SPLIT 1
#endif

enum { STEPS = 20 * SPLIT };

struct scene {
    const char *name;
    void (*play)(void);
};

static int me, pes;
static bool faulty;

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* It takes longer when the thread lacks a CPU, as real work does. */
static inline void work(double ms)
{
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + ms / 1e3 / SPLIT;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        continue;
}

/* Two PEs' work of one step, which only the twin divides evenly. */
static inline void work_unevenly(void)
{
    double uneven = me == 0 ? 24 : 6;
    work(faulty ? uneven : 15);
}

static inline int peer(int step)
{
    return (me + step) % pes;
}

static inline void play(int argc, char **argv, const struct scene *scenes, size_t count, void (*barrier)(void))
{
    for (size_t at = 0; argc == 3 && at < count; at++) {
        if (strcmp(argv[1], scenes[at].name) != 0)
            continue;
        faulty = strcmp(argv[2], "faulty") == 0;
        barrier();
        double start = seconds_on(CLOCK_MONOTONIC);
        scenes[at].play();
        barrier();
        if (me == 0)
            printf("seconds %f\n", seconds_on(CLOCK_MONOTONIC) - start);
        return;
    }
    fprintf(stderr, "usage: %s SCENE faulty|twin\n", argv[0]);
    exit(2);
}

#endif
