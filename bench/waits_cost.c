/* usage: waits_cost KIND CALLS
 * One rank makes CALLS synchronization calls. Prints the CPU ns per call of its own thread, and of the whole process
 * once the collector has written the records. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static MPI_Win win;
static MPI_Group self;

static double ns_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* Each of these returns how many calls it made. */
static int fence(void)
{
    MPI_Win_fence(0, win);
    return 1;
}

static int pscw(void)
{
    MPI_Win_post(self, 0, win);
    MPI_Win_start(self, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    return 4;
}

static int lock(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Win_flush(0, win);
    MPI_Win_unlock(0, win);
    return 3;
}

static int message(void)
{
    MPI_Request request;
    int out = 0;
    int in;
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 3;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int (*step)(void) = strcmp(argv[1], "fence") == 0  ? fence
                        : strcmp(argv[1], "pscw") == 0 ? pscw
                        : strcmp(argv[1], "lock") == 0 ? lock
                                                       : message;
    long wanted = strtol(argv[2], NULL, 10);
    char *base;
    MPI_Init(&argc, &argv);
    MPI_Comm_group(MPI_COMM_WORLD, &self);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    step();
    double cpu = ns_on(CLOCK_PROCESS_CPUTIME_ID);
    double start = ns_on(CLOCK_THREAD_CPUTIME_ID);
    long calls = 0;
    while (calls < wanted)
        calls += step();
    double elapsed = ns_on(CLOCK_THREAD_CPUTIME_ID) - start;
    nanosleep(&(struct timespec){1, 100000000}, NULL);
    printf("%.1f %.1f\n", elapsed / (double)calls, (ns_on(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (double)calls);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
