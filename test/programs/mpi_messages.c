/* usage: mpi_messages forms | communicators COUNT | flood COUNT | threads | idle
 * Two-sided traffic. In `forms` each PE sends to its right, every form in a phase of its name. */
#include <mpi.h>
#include <pthread.h>
#include <shmemx/mpi_pcntr.h>

#include "check.h"

enum { MANY = 40, ROOM = 8, THREADS = 3, PER_THREAD = 200 };

static int pe, pes, left, right;
static int out[ROOM], in[MANY][ROOM];
static MPI_Request requests[2 * MANY];
static MPI_Status statuses[2 * MANY];
#define WORLD MPI_COMM_WORLD

/* gcc takes MPICH's MPI_STATUSES_IGNORE for an array without elements. */
static MPI_Status *volatile ignored;

static void blocking(void)
{
    MPI_Status status;
    for (int turn = 0; turn < 2; turn++) {
        if ((pe == 0) == (turn == 0))
            MPI_Ssend(out, 3, MPI_INT, right, 5, WORLD);
        else
            MPI_Recv(in, ROOM, MPI_INT, left, MPI_ANY_TAG, WORLD, &status);
    }
    CHECK_EQUAL(status.MPI_TAG, 5);
    MPI_Sendrecv(out, 3, MPI_INT, right, 0, in, ROOM, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 3, MPI_INT, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
}

static void post(int count, int source)
{
    for (int at = 0; at < count; at++) {
        MPI_Irecv(in[at], ROOM, MPI_INT, source, 1, WORLD, &requests[2 * at]);
        MPI_Isend(out, 3, MPI_INT, right, 1, WORLD, &requests[2 * at + 1]);
    }
}

static void waits(void)
{
    int index, count, indices[4];
    post(MANY, left);
    MPI_Waitall(2 * MANY, requests, ignored);
    post(2, left);
    do
        MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
    while (index != MPI_UNDEFINED);
    post(2, left);
    do
        MPI_Waitsome(4, requests, &count, indices, statuses);
    while (count != MPI_UNDEFINED);
}

static void tests(void)
{
    int index, count, done, indices[2];
    post(1, left);
    do
        MPI_Testall(2, requests, &done, ignored);
    while (!done);
    post(1, left);
    do
        MPI_Testany(2, requests, &index, &done, MPI_STATUS_IGNORE);
    while (!done || index != MPI_UNDEFINED);
    post(1, left);
    do
        MPI_Testsome(2, requests, &count, indices, ignored);
    while (count != MPI_UNDEFINED);
    post(1, left);
    MPI_Request_free(&requests[1]);
    do
        MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
    while (!done);
    MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
}

static void persistent(void)
{
    MPI_Recv_init(in, ROOM, MPI_INT, left, 2, WORLD, &requests[0]);
    MPI_Send_init(out, 3, MPI_INT, right, 2, WORLD, &requests[1]);
    for (int step = 0; step < 5; step++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, ignored);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void matched(void)
{
    MPI_Message message;
    int found = 0;
    MPI_Isend(out, 3, MPI_INT, right, 3, WORLD, &requests[0]);
    MPI_Isend(out, 3, MPI_INT, right, 3, WORLD, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, ROOM, MPI_INT, &message, MPI_STATUS_IGNORE);
    while (!found)
        MPI_Improbe(left, 3, WORLD, &found, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, ROOM, MPI_INT, &message, &requests[2]);
    MPI_Waitall(3, requests, statuses);
}

static void wildcard(void)
{
    post(2, MPI_ANY_SOURCE);
    MPI_Waitall(4, requests, ignored);
}

static void nothing(void)
{
    MPI_Send(out, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Irecv(in, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 3, MPI_INT, pes, 0, WORLD) != MPI_SUCCESS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void cancelled(void)
{
    MPI_Irecv(in, ROOM, MPI_INT, left, 99, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void both_at_once(void)
{
#if MPI_VERSION >= 4
    MPI_Isendrecv(out, 3, MPI_INT, right, 4, in, 3, MPI_INT, left, 4, WORLD, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
#else
    MPI_Sendrecv(out, 3, MPI_INT, right, 4, in, 3, MPI_INT, left, 4, WORLD, MPI_STATUS_IGNORE);
#endif
}

/* Rank 0 sends `ints` to the last rank, which frees the communicator while its receive is pending. */
static void send_across(MPI_Comm comm, int ints)
{
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    requests[0] = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Send(out, ints, MPI_INT, size - 1, 0, comm);
    if (rank == size - 1)
        MPI_Irecv(in, ROOM, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void communicators(long more)
{
    MPI_Comm comm, half;
    MPI_Group group;
    MPI_Comm_dup(WORLD, &comm);
    send_across(comm, 1);
    MPI_Comm_idup(WORLD, &comm, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    send_across(comm, 2);
    MPI_Comm_split(WORLD, 0, -pe, &comm);
    send_across(comm, 3);
    MPI_Comm_group(WORLD, &group);
    for (int ints = 4; ints <= 5; ints++) {
        MPI_Comm_create_group(WORLD, group, 0, &comm);
        send_across(comm, ints);
    }
    MPI_Comm_split(WORLD, pe, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - pe, 0, &comm);
    if (pe == 0)
        MPI_Send(out, 6, MPI_INT, 0, 0, comm);
    else
        MPI_Recv(in, ROOM, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    for (; more > 0; more--) {
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Sendrecv(out, 0, MPI_INT, 0, 0, in, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        MPI_Comm_free(&comm);
    }
}

/* PE 0 lets the messages pile up, in ten lots, before it receives any. */
static void flood(long count)
{
    for (int lot = 0; lot < 10; lot++) {
        for (long at = 0; pe == 1 && at < count / 10; at++)
            MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
        MPI_Sendrecv(out, 0, MPI_INT, right, 1, in, 0, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
        sleep_ms(30);
    }
    sleep_ms(200);
    for (long at = 0; pe == 0 && at < count; at++)
        MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void *exchange(void *tag)
{
    int received[PER_THREAD];
    MPI_Request own[2 * PER_THREAD];
    for (int at = 0; at < PER_THREAD; at++) {
        MPI_Irecv(&received[at], 1, MPI_INT, MPI_ANY_SOURCE, (int)(long)tag, WORLD, &own[2 * at]);
        MPI_Isend(out, 1, MPI_INT, right, (int)(long)tag, WORLD, &own[2 * at + 1]);
    }
    MPI_Waitall(2 * PER_THREAD, own, ignored);
    return NULL;
}

static void play(const char *name, void (*form)(void))
{
    MPI_Barrier(WORLD);
    pcntr_phase_begin(name);
    form();
    pcntr_phase_end();
}

#define PLAY(form) play(#form, form)

static void rest(void)
{
    sleep_ms(1);
}

int main(int argc, char **argv)
{
    int wanted = is(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int level, level_after;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    MPI_Comm_rank(WORLD, &pe);
    MPI_Comm_size(WORLD, &pes);
    left = (pe + pes - 1) % pes;
    right = (pe + 1) % pes;
    ignored = MPI_STATUSES_IGNORE;
    if (is(argv[1], "forms")) {
        PLAY(blocking);
        PLAY(waits);
        PLAY(tests);
        PLAY(persistent);
        PLAY(matched);
        PLAY(wildcard);
        PLAY(nothing);
        PLAY(cancelled);
        PLAY(both_at_once);
    } else if (is(argv[1], "communicators")) {
        communicators(number(argv[2]));
    } else if (is(argv[1], "idle")) {
        /* Enough phases without a message, and for long enough, that pcntr stops looking at the counters. */
        for (int round = 0; round < 3; round++) {
            PLAY(blocking);
            for (int pause = 0; pause < 20; pause++)
                PLAY(rest);
        }
    } else if (is(argv[1], "flood")) {
        flood(number(argv[2]));
    } else {
        pthread_t threads[THREADS];
        for (long thread = 0; thread < THREADS; thread++)
            CHECK_EQUAL(pthread_create(&threads[thread], NULL, exchange, (void *)thread), 0);
        for (int thread = 0; thread < THREADS; thread++)
            pthread_join(threads[thread], NULL);
    }
    MPI_Query_thread(&level_after);
    CHECK_EQUAL(level_after, level);
    MPI_Finalize();
    return 0;
}
