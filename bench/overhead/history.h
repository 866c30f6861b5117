/* Compares the time of a round on a context with a long past against one with a short past. */
#ifndef BENCH_HISTORY_H
#define BENCH_HISTORY_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TURNS = 40, ROUNDS_IN_A_TURN = 20000 };

static inline int by_size(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

/* The median turn of one or two contenders, in nanoseconds a round. They take turns, since a machine's speed wanders.
 */
static inline void time_in_turns(void (*round)(int which), int contenders, double *medians)
{
    double ns[2][TURNS];
    for (int turn = 0; turn < TURNS * contenders; turn++) {
        struct timespec start, end;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        for (int at = 0; at < ROUNDS_IN_A_TURN; at++)
            round(turn % contenders);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        ns[turn % contenders][turn / contenders] =
            1e9 * (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec);
    }
    for (int which = 0; which < contenders; which++) {
        qsort(ns[which], TURNS, sizeof(double), by_size);
        medians[which] = ns[which][TURNS / 2] / ROUNDS_IN_A_TURN;
    }
}

/* Prints "NAME-short ns" and "NAME-long ns". */
static inline void compare_pasts(const char *name, void (*round)(int has_long_past))
{
    double medians[2];
    time_in_turns(round, 2, medians);
    printf("%s-short %f\n%s-long %f\n", name, medians[0], name, medians[1]);
}

#endif
