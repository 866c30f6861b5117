#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void job_refuse(const char *format, ...)
{
    job_start(false);
    if (job_pe() == 0) {
        va_list arguments;
        va_start(arguments, format);
        vfprintf(stderr, format, arguments);
        va_end(arguments);
        fputc('\n', stderr);
    }
    job_barrier();
    job_end();
    exit(2);
}

void job_print_time(const char *name, long long ns)
{
    double average = (double)job_reduce(JOB_SUM, ns) / job_pes();
    double least = (double)job_reduce(JOB_MIN, ns);
    double most = (double)job_reduce(JOB_MAX, ns);
    if (job_pe() == 0)
        printf(" %s_avg_us=%.2f %s_min_us=%.2f %s_max_us=%.2f", name, average / 1e3, name, least / 1e3, name,
               most / 1e3);
}

int job_verdict(long long errors)
{
    errors = job_reduce(JOB_SUM, errors);
    if (job_pe() == 0) {
        printf(" api=%s pes=%d result=%s\n", job_api, job_pes(), errors ? "WRONG" : "verified");
        fflush(stdout);
    }
    job_end();
    return errors ? EXIT_FAILURE : EXIT_SUCCESS;
}

void *job_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        fprintf(stderr, "out of memory for %zu items of %zu bytes\n", count, size);
        exit(EXIT_FAILURE);
    }
    return memory;
}

long long job_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}
