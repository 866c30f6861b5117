/* What the benchmarks need from a communication library; mpi.c and shmem.c each supply it. */
#ifndef CALIBRATE_RUNTIME_H
#define CALIBRATE_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LARGEST_TRANSFER = 1 << 22, RUNTIME_NAME_SIZE = 256 };

enum transfer { PUT, GET, ATOMIC, FETCHING_ATOMIC, TRANSFERS };

/* PEs to measure among: all those of one host, or one on each host. */
struct group {
    const char *locality;
    const int *members; /* ascending, starting with PE 0 */
    int size;
    bool spans_job; /* it has a PE on every host, so what involves the whole job has its locality */
};

extern const char runtime_api[];

/* An MPI window's memory is allocated by the library, or else by the program. */
void runtime_start(bool allocated_window, int *pe, int *pes);
void runtime_end(void);
void runtime_name(char name[RUNTIME_NAME_SIZE]); /* as a run's metadata has it */

/* Collective. */
void runtime_barrier(void);
void runtime_gather(uint64_t own, uint64_t *all);

/* Transfers lie between these two calls, which only the origin makes. */
void runtime_open_epoch(void);
void runtime_close_epoch(void);
size_t runtime_largest(enum transfer transfer);
void runtime_issue(enum transfer transfer, size_t offset, size_t bytes, int peer);
void runtime_complete(int peer);

/* Collective: measures each of the library's own ways to synchronize. */
void runtime_measure_synchronization(const struct group *group);

#endif
