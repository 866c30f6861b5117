#include "loops.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WHILE_NS 15e7

struct work {
    const struct loop *loop;
    long calls;
    int thread;
    double ns;
};

/* A thread's own CPU time, so that threads can outnumber cores. */
static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* callgrind counts inside this function. */
__attribute__((noinline)) void measured(const struct work *work)
{
    work->loop->run(work->calls, work->thread);
    __asm__ volatile("");
}

static long calls_in_a_while(const struct work *work)
{
    for (long calls = 16;; calls *= 2) {
        double start = cpu_ns();
        work->loop->run(calls, work->thread);
        double ns = cpu_ns() - start;
        if (ns > WHILE_NS / 20 && calls > 1000)
            return (long)((double)calls * WHILE_NS / ns);
    }
}

static void *run(void *argument)
{
    struct work *work = argument;
    if (!work->calls)
        work->calls = calls_in_a_while(work);
    work->loop->run(work->calls / 10, work->thread);
    double start = cpu_ns();
    measured(work);
    work->ns = (cpu_ns() - start) / (double)work->calls;
    return NULL;
}

static void time_loop(const struct loop *loop, long calls, int threads)
{
    struct work work[MOST_THREADS];
    pthread_t others[MOST_THREADS];
    for (int thread = 0; thread < MOST_THREADS; thread++)
        work[thread] = (struct work){loop, calls, thread, 0};
    for (int thread = 1; thread < threads; thread++)
        if (pthread_create(&others[thread], NULL, run, &work[thread]) != 0)
            abort();
    run(&work[0]);
    double ns = work[0].ns;
    for (int thread = 1; thread < threads; thread++) {
        pthread_join(others[thread], NULL);
        ns += work[thread].ns;
    }
    printf("%s %f\n", loop->name, ns / threads);
}

void time_loops(const struct loop *loops, const char *wanted, long calls, int threads)
{
    for (size_t length; (length = strcspn(wanted, ",")) > 0; wanted += length + (wanted[length] == ','))
        for (const struct loop *loop = loops; loop->name; loop++)
            if (strlen(loop->name) == length && strncmp(loop->name, wanted, length) == 0)
                time_loop(loop, calls, threads);
}

void print_peak_memory(void)
{
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("memory %ld\n", strtol(line + 6, NULL, 10));
    if (status)
        fclose(status);
    fflush(stdout);
}
