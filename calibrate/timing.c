#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCHES = 15, FEWEST_BATCHES = 3 };

static double budget;
static bool printing;

void timing_setup(double seconds_per_point, bool prints)
{
    budget = seconds_per_point;
    printing = prints;
}

double timing_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_batch(step_fn *step, const void *argument, agree_fn *agree, long steps)
{
    double start = timing_now();
    for (long i = 0; i < steps; i++)
        step(argument);
    double elapsed = timing_now() - start;
    return agree ? agree(elapsed) : elapsed;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double timing_measure(step_fn *step, const void *argument, agree_fn *agree)
{
    double per_step[BATCHES], spent = 0;
    long steps = 1;
    int batches = 0;
    time_batch(step, argument, agree, 1); /* connections and page faults */
    while (batches < BATCHES && (batches < FEWEST_BATCHES || spent < budget)) {
        double elapsed = time_batch(step, argument, agree, steps);
        spent += elapsed;
        /* A batch this short would mostly time the clock. Any before it were long only by being interrupted. */
        if (elapsed < budget / BATCHES / 4) {
            steps *= 2;
            batches = 0;
        } else {
            per_step[batches++] = elapsed / (double)steps;
        }
    }
    qsort(per_step, batches, sizeof *per_step, compare);
    return per_step[batches / 2];
}

void timing_print(const char *locality, const char *name, long x, double seconds)
{
    if (!printing)
        return;
    printf("pcntr-calibrate point %s %s %ld %.6e\n", locality, name, x, seconds);
    fflush(stdout);
}

int timing_next_count(int count, int last)
{
    return count < last && 2 * count > last ? last : 2 * count;
}
