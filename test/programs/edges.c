/* edges CASE [FILE]: jobs with trouble in init, in finalize or with their CPUs, and jobs that hang. For MPI, or with
 * -DSHMEM for OpenSHMEM. A case that waits goes on, or is killed, once FILE exists. */
#ifdef SHMEM
#include <shmem.h>
#else
#include <mpi.h>
#endif
#include <pthread.h>
#include <signal.h>

#include "check.h"

enum { THREADS = 3 };

static const char *file;
static int me;
static long *flag;

#ifdef SHMEM
static void init(void)
{
    shmem_init();
    me = shmem_my_pe();
    flag = shmem_calloc(1, sizeof *flag);
}

static void barrier(void)
{
    shmem_barrier_all(); /* site: shmem barrier */
}

static long fetch_own_flag(void)
{
    return shmem_long_atomic_fetch(flag, me); /* site: shmem poll */
}

static void release(void)
{
    shmem_free(flag);
}

static void finalize(void)
{
    shmem_finalize(); /* site: shmem finalize */
}
#else
static MPI_Win window;

static void init(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Win_allocate(sizeof *flag, sizeof *flag, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
    *flag = 0;
    MPI_Win_lock_all(0, window);
}

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* site: mpi barrier */
}

static long fetch_own_flag(void)
{
    long value = 0;
    MPI_Get(&value, 1, MPI_LONG, me, 0, 1, MPI_LONG, window); /* site: mpi poll */
    MPI_Win_flush_local(me, window);
    return value;
}

static void release(void)
{
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void finalize(void)
{
    MPI_Finalize(); /* site: mpi finalize */
}
#endif

static void await_file(void)
{
    while (access(file, F_OK) != 0)
        sleep_ms(10);
}

static void *kill_on_file(void *unused)
{
    await_file();
    raise(SIGKILL);
    return unused;
}

/* Takes a tenth of a second of CPU time, however long that lasts. */
static void *work(void *unused)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 100000000);
    return unused;
}

static void work_in_threads(void)
{
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++)
        CHECK_EQUAL(pthread_create(&threads[at], NULL, work, NULL), 0);
    for (int at = 0; at < THREADS; at++)
        pthread_join(threads[at], NULL);
}

static int is_launched_second(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
    return rank && is(rank, "1");
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    const char *name = argv[1];
    file = argv[2];
    if (is(name, "late-start") && is_launched_second())
        await_file();
    if (is(name, "no-start") && is_launched_second())
        kill_on_file(NULL);
    init();
    barrier();
    pthread_t killer;
    if (is(name, "poll") && me == 1) {
        CHECK_EQUAL(pthread_create(&killer, NULL, kill_on_file, NULL), 0);
        while (!fetch_own_flag())
            continue;
    }
    while (is(name, "compute") && me == 1 && access(file, F_OK) != 0)
        work(NULL);
    if (is(name, "threads"))
        work_in_threads();
    if (is(name, "work"))
        work(NULL);
    if (is(name, "sleep"))
        sleep_ms(500);
    barrier();
    release();
    if (is(name, "serial-end") && me == 0)
        sleep_ms(2000);
    if (is(name, "no-end") && me == 1)
        kill_on_file(NULL);
    finalize();
    return 0;
}
