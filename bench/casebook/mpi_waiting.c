/* Ranks that wait for each other. */
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "casebook.h"

enum { MESSAGE_BYTES = 1 << 20, SLICES = 100 };

static char message[MESSAGE_BYTES];
static long value, total;
static MPI_Win window;
static MPI_Group other;

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void put(void)
{
    MPI_Put(&value, 1, MPI_LONG, peer(1), 0, 1, MPI_LONG, window);
}

static void reduction(void)
{
    for (int step = 0; step < STEPS; step++) {
        work_unevenly();
        MPI_Allreduce(&value, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD); /* site: reduction */
    }
}

static void barriers(void)
{
    for (int step = 0; step < STEPS; step++) {
        work_unevenly();
        MPI_Barrier(MPI_COMM_WORLD); /* site: barriers */
    }
}

static void fences(void)
{
    MPI_Win_fence(0, window);
    for (int step = 0; step < STEPS; step++) {
        put();
        work_unevenly();
        MPI_Win_fence(0, window); /* site: fences */
    }
}

static void late_put(void)
{
    MPI_Win_fence(0, window);
    for (int step = 0; step < STEPS; step++) {
        work_unevenly();
        put();
        MPI_Win_fence(0, window); /* site: late_put */
    }
}

static void creation(void)
{
    MPI_Win made;
    long *memory;
    for (int step = 0; step < STEPS; step++)
        work_unevenly();
    MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &made); /* site: creation */
    MPI_Win_free(&made);
}

static void freeing(void)
{
    MPI_Win made;
    long *memory;
    MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &made);
    for (int step = 0; step < STEPS; step++)
        work_unevenly();
    MPI_Win_free(&made); /* site: freeing */
}

/* From here on the work is even, and only its order is at fault. */
static void work_if(bool now)
{
    work(now ? 12 : 0);
}

static void late_send(void)
{
    for (int step = 0; step < STEPS; step++) {
        work_if(me == 0 && faulty);
        if (me == 0)
            MPI_Send(&value, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* site: late_send */
        work_if(me == 1 || !faulty);
        barrier();
    }
}

static void post_and_put(int bytes)
{
    for (int step = 0; step < STEPS; step++) {
        if (me == 0) {
            work_if(faulty);
            MPI_Win_post(other, 0, window);
            MPI_Win_wait(window);
        } else {
            MPI_Win_start(other, 0, window);                                  /* site: late_post */
            MPI_Put(message, bytes, MPI_CHAR, 0, 0, bytes, MPI_CHAR, window); /* site: late_post, large_put */
            MPI_Win_complete(window);                                         /* site: late_post */
        }
        work_if(me == 1 || !faulty);
        barrier();
    }
}

static void late_post(void)
{
    post_and_put(8);
}

static void large_put(void)
{
    post_and_put(MESSAGE_BYTES);
}

static void exposure(bool works_before_put)
{
    for (int step = 0; step < STEPS; step++) {
        if (me == 0) {
            MPI_Win_start(other, 0, window);
            work_if(faulty && works_before_put);
            put();
            work_if(faulty && !works_before_put);
            MPI_Win_complete(window);
        } else {
            MPI_Win_post(other, 0, window);
            MPI_Win_wait(window); /* site: early_wait, late_complete */
        }
        work_if(me == 1 || !faulty);
        barrier();
    }
}

static void early_wait(void)
{
    exposure(true);
}

static void late_complete(void)
{
    exposure(false);
}

static void busy_target(void)
{
    int found;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int step = 0; step < STEPS; step++) {
        if (me == 1) {
            MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
            MPI_Win_flush(0, window); /* site: busy_target */
        }
        for (int slice = 0; slice < SLICES; slice++) {
            work(0.12);
            if (!faulty)
                MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        }
        barrier();
    }
    MPI_Win_unlock_all(window);
}

static void busy_sender(void)
{
    for (int step = 0, done; step < STEPS; step++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (me == 0)
            MPI_Isend(message, MESSAGE_BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        else
            MPI_Recv(message, MESSAGE_BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* site: busy_sender */
        for (int slice = 0; slice < SLICES; slice++) {
            work(0.12);
            if (!faulty)
                MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it may be null */
        barrier();
    }
}

static void held_lock(void)
{
    for (int step = 0; step < STEPS; step++) {
        work_if(!faulty);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window); /* site: held_lock */
        MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
        work_if(faulty);
        MPI_Win_unlock(0, window);
    }
}

/* The fault is in how the job is started. */
static void balanced(void)
{
    for (int step = 0; step < 10 * STEPS; step++) {
        work(1);
        barrier();
    }
}

static __attribute__((noinline)) void assemble(double slowness)
{
    work(12 * slowness);
}

static __attribute__((noinline)) void solve(double slowness)
{
    work(18 * slowness);
}

static void all_slower(void)
{
    double slowness = faulty && me == pes - 1 ? 1.8 : 1;
    for (int step = 0; step < 2 * STEPS; step++) {
        assemble(slowness);
        solve(slowness);
        MPI_Barrier(MPI_COMM_WORLD); /* site: all_slower */
    }
}

static void deadlock(void)
{
    alarm(3);
    if (me == 0 && !faulty)
        MPI_Send(&value, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&value, 1, MPI_LONG, peer(1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* site: deadlock */
    if (me == 1 || faulty)
        MPI_Send(&value, 1, MPI_LONG, peer(1), 0, MPI_COMM_WORLD);
}

static void crash(void)
{
    for (int step = 0; step < 100; step++) {
        usleep(10000);
        MPI_Barrier(MPI_COMM_WORLD); /* site: crash */
    }
    if (me == 1 && faulty)
        raise(SIGSEGV);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"reduction", reduction},     {"barriers", barriers},           {"fences", fences},
        {"late_put", late_put},       {"creation", creation},           {"freeing", freeing},
        {"late_send", late_send},     {"late_post", late_post},         {"early_wait", early_wait},
        {"busy_target", busy_target}, {"late_complete", late_complete}, {"busy_sender", busy_sender},
        {"held_lock", held_lock},     {"balanced", balanced},           {"deadlock", deadlock},
        {"large_put", large_put},     {"all_slower", all_slower},       {"crash", crash},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    long *memory;
    MPI_Win_allocate(MESSAGE_BYTES, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, &me, &other);
    play(argc, argv, scenes, sizeof scenes / sizeof *scenes, barrier);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
