/* The few collective steps that every example needs, so that OpenSHMEM and MPI programs can share the rest. */
#ifndef JOB_H
#define JOB_H

#include <stdbool.h>
#include <stddef.h>

enum job_operation { JOB_SUM, JOB_MIN, JOB_MAX };

/* Supplied by job_shmem.c or job_mpi.c. */
extern const char job_api[];
bool job_start(bool threaded); /* false if the runtime cannot serve several threads; a second call does nothing */
void job_end(void);
int job_pe(void);
int job_pes(void);
void job_barrier(void);
long long job_reduce(enum job_operation operation, long long value);

/* Collective: PE 0 says why the job cannot run, and all exit with status 2. */
_Noreturn void job_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Collective: PE 0 prints " NAME_avg_us=… NAME_min_us=… NAME_max_us=…" over the PEs. */
void job_print_time(const char *name, long long ns);

/* Collective: ends PE 0's line with the verdict, ends the job, and returns the exit status. */
int job_verdict(long long errors);

/* Zeroed memory; exits if there is none. */
void *job_allocate(size_t count, size_t size);

long long job_now_ns(void);

#endif
