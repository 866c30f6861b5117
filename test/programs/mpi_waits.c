/* usage: mpi_waits DELAY_MS IDLE_MS [SCENE...]
 * Plays each scene in a phase of its name. The last PE is late by the delay, and PE 0 waits for it. The window's
 * communicator has the ranks in reverse, so that a rank taken for a PE shows. */
#include <mpi.h>
#include <shmemx/mpi_pcntr.h>

#include "check.h"

enum { LARGE = 1 << 20, TAG = 7 };

static MPI_Comm comm;
static MPI_Win win;
static MPI_Group waiter_alone, others;
static int pes, waiter, culprit, rank;
static long delay;
static char data[LARGE];

static void be_late(void)
{
    if (rank == culprit)
        sleep_ms(delay);
}

static void put(int target, int bytes)
{
    MPI_Put(data, bytes, MPI_CHAR, target, bytes == LARGE ? 0 : rank * bytes, bytes, MPI_CHAR, win);
}

static void post_late(int bytes)
{
    if (rank == waiter) {
        MPI_Win_start(others, 0, win);
        put(culprit, bytes);
        MPI_Win_complete(win);
    } else {
        be_late();
        MPI_Win_post(waiter_alone, 0, win);
        MPI_Win_wait(win);
    }
}

static void late_post(void)
{
    post_late(8);
}

static void early_transfer(void)
{
    post_late(LARGE);
}

static void access_late(int before_put, int by_testing)
{
    if (rank == waiter) {
        MPI_Win_post(others, 0, win);
        for (int done = 0; by_testing && !done;)
            MPI_Win_test(win, &done);
        if (!by_testing)
            MPI_Win_wait(win);
        return;
    }
    MPI_Win_start(waiter_alone, 0, win);
    if (before_put)
        be_late();
    put(waiter, 8);
    if (!before_put)
        be_late();
    MPI_Win_complete(win);
}

static void early_wait(void)
{
    access_late(1, 0);
}

static void late_complete(void)
{
    access_late(0, 0);
}

static void early_test(void)
{
    access_late(1, 1);
}

static void fence_late(int before_put)
{
    MPI_Win_fence(0, win);
    if (before_put)
        be_late();
    if (rank == culprit)
        put(waiter, 8);
    if (!before_put)
        be_late();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void wait_at_fence(void)
{
    fence_late(0);
}

static void early_fence(void)
{
    fence_late(1);
}

static void wait_at_barrier(void)
{
    be_late();
    MPI_Barrier(comm);
}

static void make_and_free(int before_making)
{
    MPI_Win second;
    char *base;
    if (before_making)
        be_late();
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, comm, &base, &second);
    if (!before_making)
        be_late();
    MPI_Win_free(&second);
}

static void wait_at_create(void)
{
    make_and_free(1);
}

static void wait_at_free(void)
{
    make_and_free(0);
}

static void hold_lock(int held, int wanted)
{
    int target = 1; /* a bystander, or with two PEs the waiter */
    if (rank == culprit) {
        MPI_Win_lock(held, target, 0, win);
        MPI_Get(data, 8, MPI_CHAR, target, 64, 8, MPI_CHAR, win);
        MPI_Win_flush(target, win);
        MPI_Send(NULL, 0, MPI_CHAR, waiter, TAG, comm);
        be_late();
        MPI_Win_unlock(target, win);
    } else if (rank == waiter) {
        MPI_Recv(NULL, 0, MPI_CHAR, culprit, TAG, comm, MPI_STATUS_IGNORE);
        MPI_Win_lock(wanted, target, 0, win);
        put(target, 8);
        MPI_Win_unlock(target, win);
    }
}

static void lock_contention(void)
{
    hold_lock(MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED);
}

static void shared_holder(void)
{
    hold_lock(MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE);
}

static void shared_locks(void)
{
    hold_lock(MPI_LOCK_SHARED, MPI_LOCK_SHARED);
}

static void wait_for_progress(void)
{
    if (rank == culprit)
        MPI_Send(NULL, 0, MPI_CHAR, waiter, TAG, comm);
    be_late();
    if (rank == waiter) {
        MPI_Recv(NULL, 0, MPI_CHAR, culprit, TAG, comm, MPI_STATUS_IGNORE);
        MPI_Win_lock(MPI_LOCK_SHARED, culprit, 0, win);
        MPI_Get(data, 8, MPI_CHAR, culprit, 0, 8, MPI_CHAR, win);
        MPI_Win_unlock(culprit, win);
    }
}

static void send_late(void)
{
    be_late();
    if (rank != waiter)
        MPI_Send(data, 8, MPI_CHAR, waiter, TAG, comm);
}

static void late_sender(void)
{
    send_late();
    for (int sender = 1; rank == waiter && sender < pes; sender++)
        MPI_Recv(data, 8, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
}

static void late_for_waitall(void)
{
    MPI_Request requests[64];
    send_late();
    for (int sender = 0; rank == waiter && sender < pes - 1; sender++)
        MPI_Irecv(data + 8 * sender, 8, MPI_CHAR, sender, TAG, comm, &requests[sender]);
    if (rank == waiter)
        MPI_Waitall(pes - 1, requests, (MPI_Status[64]){0});
}

static void late_for_probe(void)
{
    send_late();
    for (int sender = 0; rank == waiter && sender < pes - 1; sender++) {
        MPI_Probe(sender, TAG, comm, MPI_STATUS_IGNORE);
        MPI_Recv(data, 8, MPI_CHAR, sender, TAG, comm, MPI_STATUS_IGNORE);
    }
}

#define SCENE(name)                                                                                                    \
    {                                                                                                                  \
#name, name                                                                                                    \
    }
static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    SCENE(late_post),      SCENE(early_transfer),    SCENE(early_wait),      SCENE(late_complete),
    SCENE(early_test),     SCENE(wait_at_fence),     SCENE(early_fence),     SCENE(wait_at_barrier),
    SCENE(wait_at_create), SCENE(wait_at_free),      SCENE(lock_contention), SCENE(shared_holder),
    SCENE(shared_locks),   SCENE(wait_for_progress), SCENE(late_sender),     SCENE(late_for_waitall),
    SCENE(late_for_probe),
};

int main(int argc, char **argv)
{
    static char memory[LARGE];
    int pe;
    MPI_Group everyone;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &pe);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -pe, &comm);
    MPI_Comm_rank(comm, &rank);
    waiter = pes - 1;
    culprit = 0;
    delay = number(argv[1]);
    MPI_Comm_group(comm, &everyone);
    MPI_Group_incl(everyone, 1, &waiter, &waiter_alone);
    MPI_Group_excl(everyone, 1, &waiter, &others);
    MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, comm, &win);

    for (size_t scene = 0; scene < sizeof scenes / sizeof *scenes; scene++) {
        int chosen = argc == 3;
        for (int at = 3; at < argc; at++)
            chosen |= is(argv[at], scenes[scene].name);
        if (!chosen)
            continue;
        /* Lines the PEs up with a call that has no pattern. */
        MPI_Allreduce(MPI_IN_PLACE, &chosen, 1, MPI_INT, MPI_MAX, comm);
        pcntr_phase_begin(scenes[scene].name);
        scenes[scene].play();
        pcntr_phase_end();
    }
    MPI_Allreduce(MPI_IN_PLACE, &pe, 1, MPI_INT, MPI_MAX, comm);
    MPI_Win_free(&win);
    sleep_ms(number(argv[2]));
    MPI_Finalize();
    return 0;
}
