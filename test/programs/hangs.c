/* hangs SCENE [fixed]: jobs that hang or lose a PE after some healthy steps. For MPI, or with -DSHMEM for OpenSHMEM. */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef SHMEM
#include <shmem.h>
#define meet shmem_barrier_all
#else
#include <mpi.h>
#define meet() MPI_Barrier(MPI_COMM_WORLD)
#endif

enum { STEPS = 40, STEP_MICROSECONDS = 25000 };

static int me, pes;
static bool is_odd;

static void healthy_steps(void)
{
    for (int step = 0; step < STEPS; step++) {
#ifdef SHMEM
        static int sink;
        shmem_int_p(&sink, step, (me + 1) % pes);
#else
        MPI_Sendrecv_replace(&(int){0}, 1, MPI_INT, (me + 1) % pes, 0, (me + pes - 1) % pes, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
#endif
        usleep(STEP_MICROSECONDS);
        meet(); /* site: step */
    }
}

static __attribute__((noinline)) void converge(void)
{
    static volatile bool has_converged;
    while (!has_converged) {
    }
}

int main(int argc, char **argv)
{
#ifdef SHMEM
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
#else
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
#endif
    is_odd = me == 1 && argc == 2;
    healthy_steps();
    if (is_odd && strcmp(argv[1], "spin") == 0)
        converge(); /* site: converge */
    if (is_odd && strcmp(argv[1], "crash") == 0)
        raise(SIGSEGV);
    if (is_odd && strcmp(argv[1], "exit") == 0)
        exit(3);
    if (is_odd && strcmp(argv[1], "pause") == 0)
        sleep(2);
    if (!is_odd || strcmp(argv[1], "skip") != 0)
        meet(); /* site: last */
#ifdef SHMEM
    shmem_finalize();
#else
    MPI_Finalize();
#endif
    return 0;
}
