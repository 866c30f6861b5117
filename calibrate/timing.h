/* Times one step at a time, within a fixed budget however slow the step is. */
#ifndef CALIBRATE_TIMING_H
#define CALIBRATE_TIMING_H

#include <stdbool.h>

typedef void step_fn(const void *argument);

/* Turns each PE's value into the largest of all who take the step together. */
typedef double agree_fn(double value);

void timing_setup(double seconds_per_point, bool prints);
double timing_now(void);

/* Seconds per step: the median over several batches. `agree` is NULL for a step that one PE takes alone. */
double timing_measure(step_fn *step, const void *argument, agree_fn *agree);

/* One line of results for `pcntr calibrate`; `x` is bytes, PEs or neighbours. */
void timing_print(const char *locality, const char *name, long x, double seconds);

/* 1, 2, 4, … and then `last` itself; more than `last` after that. */
int timing_next_count(int count, int last);

#endif
