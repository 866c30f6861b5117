/* planted_functions SCENE LOOP_SECONDS SECONDS. Each turn of a loop spends 10%, 20% and 70% in three functions, and
 * ends in a reduction. Rank 0 prints each function's true share of the run, on the average rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FUNCTIONS = 3, BUFFER_BYTES = 1 << 22, PAGE_BYTES = 4096, TRIALS = 3 };

#define TRIAL_SECONDS 2e-3

/* A longer gap is the machine's doing. */
#define SHORTEST_GAP 3e-6
#define LONGEST_GAP 1e-3

static int file;
static char *buffer;

static inline __attribute__((always_inline)) void count(long units)
{
    unsigned long state = 1;
    for (long step = 0; step < 100 * units; step++) {
        state = state * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static __attribute__((noinline)) void small(long units)
{
    count(units);
}

static __attribute__((noinline)) void medium(long units)
{
    count(units);
}

static __attribute__((noinline)) void computes(long units)
{
    count(units);
}

static __attribute__((noinline)) void writes(long units)
{
    for (long left = units * PAGE_BYTES; left > 0; left -= BUFFER_BYTES)
        if (pwrite(file, buffer, left < BUFFER_BYTES ? left : BUFFER_BYTES, 0) < 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
}

static __attribute__((noinline)) void faults(long units)
{
    for (long left = units * PAGE_BYTES; left > 0; left -= BUFFER_BYTES) {
        long size = left < BUFFER_BYTES ? left : BUFFER_BYTES;
        for (long at = 0; at < size; at += PAGE_BYTES)
            ((volatile char *)buffer)[at] = 1;
        if (madvise(buffer, size, MADV_DONTNEED) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void large(const char *scene, long units)
{
    if (*scene == 'w')
        writes(units);
    else if (*scene == 'f')
        faults(units);
    else
        computes(units);
}

/* A unit's time depends on how many there are, so this closes in. */
static double units_in(double seconds, const char *scene)
{
    double units = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = MPI_Wtime(), taken = 0;
        int calls = 0;
        while (taken < TRIAL_SECONDS) {
            large(scene, (long)units + 1);
            calls++;
            taken = MPI_Wtime() - start;
        }
        units = (double)((long)units + 1) * seconds * calls / taken;
    }
    return units;
}

static void plant(const char *scene, double loop, double seconds, int rank, int ranks)
{
    double trial = loop < TRIAL_SECONDS ? loop : TRIAL_SECONDS;
    double spent[FUNCTIONS] = {0}, start = MPI_Wtime();
    long units[] = {(long)(0.1 * loop / trial * units_in(trial, "computes")) + 1,
                    (long)(loop / trial * units_in(0.7 * trial, scene)) + 1};
    MPI_Bcast(units, 2, MPI_LONG, 0, MPI_COMM_WORLD);
    for (int is_over = 0; !is_over;) {
        double times[FUNCTIONS + 1] = {MPI_Wtime()};
        small(units[0]);
        times[1] = MPI_Wtime();
        large(scene, units[1]);
        times[2] = MPI_Wtime();
        medium(2 * units[0]);
        times[3] = MPI_Wtime();
        for (int at = 0; at < FUNCTIONS; at++)
            spent[at] += times[at + 1] - times[at];
        is_over = times[3] > start + seconds;
        MPI_Allreduce(MPI_IN_PLACE, &is_over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Allreduce(MPI_IN_PLACE, spent, FUNCTIONS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double whole = (MPI_Wtime() - start) * ranks;
    if (rank == 0)
        printf("small %f\n%s %f\nmedium %f\n", spent[0] / whole, scene, spent[1] / whole, spent[2] / whole);
}

/* The time in gaps between two readings of the clock resolves a cost far smaller than the noise in a run time. */
static void lose_time(double seconds, int rank, int ranks)
{
    double lost = 0, start = MPI_Wtime();
    for (double last = start; last < start + seconds;) {
        double now = MPI_Wtime();
        lost += now - last > SHORTEST_GAP && now - last < LONGEST_GAP ? now - last : 0;
        last = now;
    }
    MPI_Allreduce(MPI_IN_PLACE, &lost, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("lost %f\n", lost / seconds / ranks);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    char name[] = "planted-XXXXXX";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    buffer = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 4 || buffer == MAP_FAILED || (file = mkstemp(name)) < 0)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    unlink(name);
    madvise(buffer, BUFFER_BYTES, MADV_NOHUGEPAGE);
    memset(buffer, 1, BUFFER_BYTES);
    if (strcmp(argv[1], "gaps") == 0)
        lose_time(strtod(argv[3], NULL), rank, ranks);
    else
        plant(argv[1], strtod(argv[2], NULL), strtod(argv[3], NULL), rank, ranks);
    return MPI_Finalize();
}
