/* across_hosts SCENE STEPS MILLISECONDS, for MPI or with -DOPENSHMEM. PE 0 prints how long the steps took. */
#include "check.h"

static const char *scene;
static int me, pes;

static int plays(const char *name)
{
    return is(scene, name);
}

static __attribute__((noinline)) void compute(double ms)
{
    for (double end = seconds_now() + ms / 1e3; seconds_now() < end;)
        continue;
}

#ifdef OPENSHMEM
#include <shmem.h>

enum { WORDS = 8192 };

static long *cells;

static void start(void)
{
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    cells = shmem_calloc((size_t)pes * WORDS, sizeof *cells);
}

static void meet(void)
{
    shmem_barrier_all();
}

static void communicate(long step, long steps)
{
    static long words[WORDS];
    for (int turn = 1; plays("round-robin") && turn <= pes; turn++)
        shmem_long_put(cells + (size_t)me * WORDS, words, WORDS, (me + turn) % pes);
    if (plays("get"))
        shmem_long_g(cells, (me + 1) % pes);
    if (plays("lost-signal"))
        shmem_long_p(cells, step, (me + 1) % pes);
    if (plays("lost-signal") && me == 1 && step == steps - 1)
        shmem_long_wait_until(cells, SHMEM_CMP_EQ, -1);
    meet();
}

static void finish(void)
{
    shmem_finalize();
}
#else
#include <mpi.h>

enum { LARGE_BYTES = 1 << 23 };

static MPI_Win window;

static void start(void)
{
    long *cell;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    if (plays("get") || plays("put")) {
        MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    }
}

static void meet(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void communicate(long step, long steps)
{
    static char out[2 * LARGE_BYTES], in[2 * LARGE_BYTES];
    int next = (me + 1) % pes, previous = (me + pes - 1) % pes;
    if (plays("ring") || plays("never-meets")) {
        MPI_Sendrecv(&step, 1, MPI_LONG, next, 0, &steps, 1, MPI_LONG, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (plays("broadcast")) {
        MPI_Bcast(&step, 1, MPI_LONG, 0, MPI_COMM_WORLD);
        MPI_Reduce(&step, &steps, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    } else if (plays("get") || plays("put")) {
        if (plays("get"))
            MPI_Get(&step, 1, MPI_LONG, next, 0, 1, MPI_LONG, window);
        else
            MPI_Put(&step, 1, MPI_LONG, next, 0, 1, MPI_LONG, window);
        MPI_Win_flush(next, window);
    } else if (plays("large")) {
        MPI_Alltoall(out, 2 * LARGE_BYTES / pes, MPI_BYTE, in, 2 * LARGE_BYTES / pes, MPI_BYTE, MPI_COMM_WORLD);
    } else {
        meet();
    }
}

static void finish(void)
{
    if (plays("get") || plays("put")) {
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    }
    MPI_Finalize();
}
#endif

static void work(long step, double ms)
{
    if (plays("in-turn"))
        compute(step % pes == me ? 3 * ms : ms);
    else if (plays("last-is-late") || plays("never-meets"))
        compute(me == pes - 1 ? 3 * ms : ms);
    else if (plays("sleeper") || plays("round-robin"))
        usleep(plays("round-robin") || me == pes - 2 ? (useconds_t)(ms * 1e3) : 0);
    else
        compute(ms);
    if (plays("round-robin"))
        meet();
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: across_hosts SCENE STEPS MILLISECONDS\n", stderr);
        return 2;
    }
    scene = argv[1];
    long steps = strtol(argv[2], NULL, 10);
    start();
    double began = seconds_now();
    for (long step = 0; step < steps; step++) {
        work(step, strtod(argv[3], NULL));
        communicate(step, steps);
    }
    if (me == 0)
        printf("%f\n", seconds_now() - began);
    finish();
    return 0;
}
