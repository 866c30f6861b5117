#include "runtime.h"
#include "timing.h"

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char runtime_api[] = "shmem";

static char *remote;
static _Alignas(64) char local[LARGEST_TRANSFER];
static long lock;
static uint64_t *published;

void runtime_start(bool allocated_window, int *pe, int *pes)
{
    (void)allocated_window;
    shmem_init();
    *pe = shmem_my_pe();
    *pes = shmem_n_pes();
    remote = shmem_malloc(LARGEST_TRANSFER);
    published = shmem_malloc(*pes * sizeof *published);
    if (!remote || !published) {
        fputs("pcntr calibrate: the symmetric heap must hold at least 5 MB\n", stderr);
        exit(EXIT_FAILURE);
    }
    memset(remote, 0, LARGEST_TRANSFER);
    memset(local, 1, sizeof local); /* untouched pages all share one, which would flatter large puts */
    shmem_barrier_all();
}

void runtime_end(void)
{
    shmem_finalize();
}

void runtime_name(char name[RUNTIME_NAME_SIZE])
{
    char vendor[SHMEM_MAX_NAME_LEN];
    int major, minor;
    shmem_info_get_name(vendor);
    shmem_info_get_version(&major, &minor);
    /* Open MPI gives its web address. */
    const char *library = strstr(vendor, "open-mpi") ? "Open MPI" : vendor;
    snprintf(name, RUNTIME_NAME_SIZE, "%.90s (OpenSHMEM %d.%d)", library, major, minor);
}

void runtime_barrier(void)
{
    shmem_barrier_all();
}

/* Leaves every PE's value in PE 0's `published`. */
static void publish(uint64_t own)
{
    shmem_barrier_all();
    shmem_uint64_p(&published[shmem_my_pe()], own, 0);
    shmem_barrier_all();
}

void runtime_gather(uint64_t own, uint64_t *all)
{
    publish(own);
    shmem_uint64_get(all, published, shmem_n_pes(), 0);
    shmem_barrier_all();
}

void runtime_open_epoch(void)
{
}

void runtime_close_epoch(void)
{
}

size_t runtime_largest(enum transfer transfer)
{
    return transfer == PUT || transfer == GET ? LARGEST_TRANSFER : sizeof(uint64_t);
}

void runtime_issue(enum transfer transfer, size_t offset, size_t bytes, int peer)
{
    void *there = remote + offset, *here = local + offset;
    if (transfer == PUT)
        shmem_putmem_nbi(there, here, bytes, peer);
    else if (transfer == GET)
        shmem_getmem_nbi(here, there, bytes, peer);
    else if (transfer == ATOMIC)
        shmem_ulong_atomic_add(there, 1, peer);
    else
#if SHMEM_MAJOR_VERSION > 1 || SHMEM_MINOR_VERSION >= 5
        shmem_ulong_atomic_fetch_add_nbi(here, there, 1, peer);
#else
        *(uint64_t *)here = shmem_ulong_atomic_fetch_add(there, 1, peer);
#endif
}

void runtime_complete(int peer)
{
    (void)peer;
    shmem_quiet();
}

/* PE 0's time stands for all, since every step timed together ends in a barrier. */
static double all_agree(double seconds)
{
    publish((uint64_t)(seconds * 1e9));
    double agreed = (double)shmem_uint64_g(published, 0) / 1e9;
    shmem_barrier_all();
    return agreed;
}

static void call_step(const void *function)
{
    (*(void (*const *)(void))function)();
}

static void measure(const char *locality, const char *name, int x, void (*function)(void), agree_fn *agree)
{
    timing_print(locality, name, x, timing_measure(call_step, &function, agree));
}

static void allocate_and_free(void)
{
    shmem_free(shmem_malloc(4096));
}

static void lock_and_unlock(void)
{
    shmem_set_lock(&lock);
    shmem_clear_lock(&lock);
}

/* A lock lives on a PE of the library's choice and is nearly free there, so this is the dearer of two PEs' times. */
static void measure_lock(const struct group *group)
{
    double seconds = 0;
    for (int turn = 0; turn < 2; turn++) {
        if (shmem_my_pe() == group->members[turn])
            seconds = timing_measure(call_step, &(void (*)(void)){lock_and_unlock}, NULL);
        shmem_barrier_all();
    }
    publish((uint64_t)(seconds * 1e12));
    double other = (double)published[group->members[1]] / 1e12;
    timing_print(group->locality, "lock_exclusive", 1, seconds > other ? seconds : other);
}

void runtime_measure_synchronization(const struct group *group)
{
    if (group->spans_job) {
        measure(group->locality, "barrier", shmem_n_pes(), shmem_barrier_all, all_agree);
        measure(group->locality, "allocate", shmem_n_pes(), allocate_and_free, all_agree);
        measure_lock(group);
    }
    if (shmem_my_pe() == 0)
        measure(group->locality, "quiet", 1, shmem_quiet, NULL);
    shmem_barrier_all();
}
