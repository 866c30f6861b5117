/* Times loops of one call each, in every thread at once, and prints "case nanoseconds-per-call" for each. */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

struct loop {
    const char *name;
    void (*run)(long calls, int thread);
};

enum { MOST_THREADS = 4 };

/* Runs the loops named in `wanted`, which is apart by commas. The list ends with a NULL name. With 0 `calls`
 * each runs for about 0.15 s. */
void time_loops(const struct loop *loops, const char *wanted, long calls, int threads);

/* Prints "memory kB": the process's peak. */
void print_peak_memory(void);

#endif
