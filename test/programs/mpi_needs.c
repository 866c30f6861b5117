/* One long wait of each kind; see scenes.h. The communicator has the ranks in reverse, so that a rank taken for a PE
 * shows. Wherever it can, the PE in the middle sleeps as long as the late one, but nobody needs it. */
#include <mpi.h>

#include "scenes.h"

enum { CULPRIT, BYSTANDER, WAITER, LARGE = 1 << 20, MANY_ROUNDS = 3000, SHARED_ROUNDS = 2 };

static MPI_Comm comm, ring;
static MPI_Win win;
static MPI_Group everyone;
static int rank, value;
static long delay;
static char data[LARGE];

static void be_late(void)
{
    if (rank == CULPRIT)
        sleep_ms(delay);
}

static void both_be_late(void)
{
    if (rank != WAITER)
        sleep_ms(delay);
}

static void line_up(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void first_collective(void)
{
    MPI_Comm fresh;
    MPI_Comm_dup(comm, &fresh);
    be_late();
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, fresh);
    MPI_Comm_free(&fresh);
}

static void broadcast(void)
{
    both_be_late();
    MPI_Bcast(&value, 1, MPI_INT, CULPRIT, comm);
}

static void neighbours(void)
{
    both_be_late();
    MPI_Neighbor_allgather(&value, 1, MPI_INT, data, 1, MPI_INT, ring);
}

static void nonblocking(void)
{
    MPI_Request request;
    be_late();
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
}

#if MPI_VERSION >= 4
static void persistent(void)
{
    MPI_Request request;
    MPI_Barrier_init(comm, MPI_INFO_NULL, &request);
    be_late();
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    MPI_Request_free(&request);
}
#endif

static void window_made(void)
{
    MPI_Win other;
    be_late();
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, comm, &other);
    MPI_Win_free(&other);
}

static void fence(void)
{
    MPI_Win_fence(0, win);
    be_late();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void epoch(int origin, int target)
{
    MPI_Group partner;
    MPI_Group_incl(everyone, 1, rank == origin ? &target : &origin, &partner);
    both_be_late();
    if (rank == origin) {
        MPI_Win_start(partner, 0, win);
        MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, win);
        MPI_Win_complete(win);
    } else if (rank == target) {
        MPI_Win_post(partner, 0, win);
        MPI_Win_wait(win);
    }
    MPI_Group_free(&partner);
}

/* In these two a PE first makes the sites busy by itself. Only the last round is late. */
static void busy_fence(void)
{
    MPI_Win own;
    long *memory;
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &own);
    for (int left = MANY_ROUNDS; left >= 0; left--) {
        if (!left)
            be_late();
        MPI_Win_fence(MPI_MODE_NOSUCCEED, left > SHARED_ROUNDS ? own : win);
    }
    MPI_Win_free(&own);
}

static void busy_post(void)
{
    MPI_Group self, partner;
    MPI_Group_incl(everyone, 1, &rank, &self);
    MPI_Group_incl(everyone, 1, &(int){rank == WAITER ? CULPRIT : WAITER}, &partner);
    for (int left = MANY_ROUNDS; left >= 0; left--) {
        int is_alone = left > SHARED_ROUNDS;
        /* MPICH hangs if a post comes during an epoch that is not for its sender. */
        if (left == SHARED_ROUNDS)
            MPI_Barrier(comm);
        if (!left)
            both_be_late();
        if (is_alone ? rank == WAITER : rank == CULPRIT)
            MPI_Win_post(is_alone ? self : partner, 0, win);
        if (rank == WAITER) {
            MPI_Win_start(is_alone ? self : partner, 0, win);
            MPI_Get(&value, 1, MPI_INT, is_alone ? WAITER : CULPRIT, 0, 1, MPI_INT, win);
            MPI_Win_complete(win);
        }
        if (is_alone ? rank == WAITER : rank == CULPRIT)
            MPI_Win_wait(win);
    }
    MPI_Group_free(&self);
    MPI_Group_free(&partner);
}

static void post(void)
{
    epoch(WAITER, CULPRIT);
}

static void complete(void)
{
    epoch(CULPRIT, WAITER);
}

/* The culprit holds the lock on the waiter's memory, and the bystander holds another. */
static void contend(int held, int wanted)
{
    int target = rank == BYSTANDER ? BYSTANDER : WAITER;
    if (rank != WAITER) {
        MPI_Win_lock(held, target, 0, win);
        MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, win);
        MPI_Win_flush(target, win);
    }
    MPI_Barrier(comm);
    both_be_late();
    if (rank == WAITER)
        MPI_Win_lock(wanted, target, 0, win);
    MPI_Win_unlock(target, win);
}

static void exclusive_holder(void)
{
    contend(MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED);
}

static void shared_holder(void)
{
    contend(MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE);
}

static void progress(void)
{
    both_be_late();
    if (rank != WAITER)
        return;
    sleep_ms(delay / 10);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Get(&value, 1, MPI_INT, CULPRIT, 0, 1, MPI_INT, win);
    MPI_Win_flush(CULPRIT, win);
    MPI_Win_unlock_all(win);
}

/* Receives from any source, cancelled ones and those that fail must not put the counts of later scenes out of step. */
static void stir(void)
{
    MPI_Request request;
    if (rank == WAITER) {
        MPI_Irecv(&value, 1, MPI_INT, BYSTANDER, 9, comm, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (int from = 0; from < 3; from++)
        for (int to = 0; to < 3; to++)
            if (from != to && rank == from)
                MPI_Send(&value, 1, MPI_INT, to, from, comm);
            else if (from != to && rank == to)
                MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, from, comm, MPI_STATUS_IGNORE);
}

static void send_late(void)
{
    both_be_late();
    if (rank == CULPRIT)
        MPI_Send(&value, 1, MPI_INT, WAITER, 0, comm);
}

static void receive(void)
{
    send_late();
    if (rank == WAITER)
        MPI_Recv(&value, 1, MPI_INT, CULPRIT, 0, comm, MPI_STATUS_IGNORE);
}

static void errors_return(void)
{
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    receive();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
}

static void probe(void)
{
    send_late();
    if (rank == WAITER) {
        MPI_Probe(CULPRIT, 0, comm, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, CULPRIT, 0, comm, MPI_STATUS_IGNORE);
    }
}

/* The bystander's message has been sent, and its other one is no part of the wait. */
static void wait_all(void)
{
    MPI_Request requests[3];
    MPI_Status statuses[2];
    int values[3];
    if (rank == BYSTANDER)
        MPI_Send(&value, 1, MPI_INT, WAITER, 1, comm);
    send_late();
    if (rank == BYSTANDER)
        MPI_Send(&value, 1, MPI_INT, WAITER, 2, comm);
    if (rank != WAITER)
        return;
    MPI_Irecv(&values[0], 1, MPI_INT, BYSTANDER, 1, comm, &requests[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, CULPRIT, 0, comm, &requests[1]);
    MPI_Irecv(&values[2], 1, MPI_INT, BYSTANDER, 2, comm, &requests[2]);
    MPI_Waitall(2, requests, statuses);
    MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
}

enum awaiting { BY_WAITING, BY_TESTING, BY_PROBING };

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
static __attribute__((noinline)) void take_message(int source, enum awaiting how)
{
    MPI_Request request;
    for (int found = 0; how == BY_PROBING && !found;)
        MPI_Iprobe(source, 0, comm, &found, MPI_STATUS_IGNORE);
    MPI_Irecv(&value, 1, MPI_INT, source, 0, comm, &request);
    for (int found = 0; how == BY_TESTING && !found;)
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* So many messages come before the late one that their calls take the fast paths. */
static void many_messages(enum awaiting how)
{
    for (int message = 0; message < MANY_ROUNDS; message++) {
        if (message == MANY_ROUNDS - 1)
            both_be_late();
        if (rank == CULPRIT)
            MPI_Send(&value, 1, MPI_INT, WAITER, 0, comm);
        else if (rank == WAITER)
            take_message(CULPRIT, how);
    }
}

static void busy_wait(void)
{
    many_messages(BY_WAITING);
}

static void busy_test(void)
{
    many_messages(BY_TESTING);
}

static void busy_probe(void)
{
    many_messages(BY_PROBING);
}

/* What follows the test that succeeds is no work between two tests. */
static void work_after_tests(void)
{
    MPI_Request request;
    send_late();
    if (rank != WAITER)
        return;
    MPI_Irecv(&value, 1, MPI_INT, CULPRIT, 0, comm, &request);
    for (int found = 0; !found;)
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    sleep_ms(2 * delay); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
}

static void large_send(void)
{
    both_be_late();
    if (rank == WAITER)
        MPI_Send(data, LARGE, MPI_CHAR, CULPRIT, 0, comm);
    else if (rank == CULPRIT)
        MPI_Recv(data, LARGE, MPI_CHAR, WAITER, 0, comm, MPI_STATUS_IGNORE);
}

/* Without a way to copy from another process, the message moves only while its sender is in the library. */
static void idle_sender(void)
{
    MPI_Request request;
    if (rank == CULPRIT) {
        MPI_Isend(data, LARGE, MPI_CHAR, WAITER, 0, comm, &request);
        be_late();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == WAITER) {
        MPI_Recv(data, LARGE, MPI_CHAR, CULPRIT, 0, comm, MPI_STATUS_IGNORE);
    }
}

static void work_between_tests(void)
{
    MPI_Request request;
    send_late();
    if (rank != WAITER)
        return;
    MPI_Irecv(&value, 1, MPI_INT, CULPRIT, 0, comm, &request);
    for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE))
        for (double end = seconds_now() + 20e-6; seconds_now() < end;)
            continue;
} /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */

static const struct scene scenes[] = {
    SCENE(first_collective), SCENE(broadcast),   SCENE(neighbours),         SCENE(nonblocking),
    SCENE(window_made),      SCENE(fence),       SCENE(busy_fence),         SCENE(post),
    SCENE(busy_post),        SCENE(complete),    SCENE(exclusive_holder),   SCENE(shared_holder),
    SCENE(progress),         SCENE(receive),     SCENE(errors_return),      SCENE(probe),
    SCENE(wait_all),         SCENE(busy_wait),   SCENE(busy_test),          SCENE(busy_probe),
    SCENE(large_send),       SCENE(idle_sender), SCENE(work_between_tests), SCENE(work_after_tests),
#if MPI_VERSION >= 4
    SCENE(persistent),
#endif
};

int main(int argc, char **argv)
{
    static long memory[8];
    int pe;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &pe);
    delay = number(argv[1]);
    if (pe == 2)
        sleep_ms(delay);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -pe, &comm);
    MPI_Comm_rank(comm, &rank);
    int source = (rank + 1) % 3, destination = (rank + 2) % 3, weight = 1;
    MPI_Dist_graph_create_adjacent(comm, 1, &source, &weight, 1, &destination, &weight, MPI_INFO_NULL, 0, &ring);
    MPI_Comm_group(comm, &everyone);
    MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, comm, &win);
    stir();
    play_scenes(scenes, sizeof scenes / sizeof *scenes, argv + 2, line_up);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
