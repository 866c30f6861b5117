/* planted_waits CASE DELAY_SECONDS STEPS, on 2 PEs; with -DOPENSHMEM for that API. In each step PE 0 works for the
 * delay and PE 1 for twice as long, and then PE 0 makes a call that needs PE 1. Each PE writes the instants at which
 * its work ended to a file named by its number, so that the true waiting is known even if the machine held one up. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *chosen;
static int me;
static double *arrivals;

static int is(const char *name)
{
    return strcmp(chosen, name) == 0;
}

static double now(void)
{
    struct timespec time;
    /* The one clock that all of test/hosts share. */
    clock_gettime(CLOCK_TAI, &time);
    return (double)(time.tv_sec % 10000000) + 1e-9 * (double)time.tv_nsec;
}

static void work(long step, double seconds)
{
    double end = now() + seconds;
    do
        arrivals[step] = now();
    while (arrivals[step] < end);
}

#ifdef OPENSHMEM
#include <shmem.h>

static long *cells;
static long in_static_memory;

static void start(void)
{
    shmem_init();
    me = shmem_my_pe();
    cells = shmem_calloc(2, sizeof *cells);
    shmem_barrier_all();
}

static void step(long number, double delay)
{
    shmem_sync_all();
    if (is("lock") && me == 1)
        shmem_set_lock(&cells[1]);
    work(number, delay * (1 + me));
    if (is("barrier"))
        shmem_barrier_all();
    if (is("flag") && me == 0)
        shmem_long_wait_until(&cells[0], SHMEM_CMP_GT, number);
    if (is("flag") && me == 1)
        shmem_long_p(&cells[0], number + 1, 0);
    if (is("lock") && me == 0)
        shmem_set_lock(&cells[1]);
    if (is("lock"))
        shmem_clear_lock(&cells[1]);
    if (is("progress") && me == 0)
        shmem_long_atomic_fetch_inc(&in_static_memory, 1);
}

static void finish(void)
{
    shmem_finalize();
}
#else
#include <mpi.h>

static MPI_Win window;

static void start(void)
{
    long *memory;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Win_allocate(sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    if (is("progress"))
        MPI_Win_lock_all(0, window);
}

static void exchange(long value)
{
    MPI_Request request;
    if (is("receive") && me == 0)
        MPI_Recv(&value, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (is("wait") && me == 0) {
        MPI_Irecv(&value, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if ((is("receive") || is("wait")) && me == 1)
        MPI_Send(&value, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
    if (is("send") && me == 0)
        MPI_Ssend(&value, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
    if (is("send") && me == 1)
        MPI_Recv(&value, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void step(long number, double delay)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (is("lock") && me == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    work(number, delay * (1 + me));
    exchange(number);
    if (is("allreduce"))
        MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (is("broadcast"))
        MPI_Bcast(&number, 1, MPI_LONG, 1, MPI_COMM_WORLD);
    if (is("fence"))
        MPI_Win_fence(0, window);
    if (is("lock") && me == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    if (is("lock"))
        MPI_Win_unlock(1, window);
    if (is("progress") && me == 0) {
        MPI_Get(&number, 1, MPI_LONG, 1, 0, 1, MPI_LONG, window);
        MPI_Win_flush(1, window);
    }
}

static void finish(void)
{
    if (is("progress"))
        MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
}
#endif

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: planted_waits CASE DELAY_SECONDS STEPS\n", stderr);
        return 2;
    }
    chosen = argv[1];
    long steps = strtol(argv[3], NULL, 10);
    double delay = strtod(argv[2], NULL);
    arrivals = calloc((size_t)steps, sizeof *arrivals);
    start();
    for (long number = 0; number < steps; number++)
        step(number, delay);
    finish();
    FILE *file = fopen(me ? "1" : "0", "wb");
    return !file || !fwrite(arrivals, sizeof *arrivals, (size_t)steps, file) || fclose(file) != 0;
}
