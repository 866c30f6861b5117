/* mpi_busy_rounds SEED [multiple]: a few busy sites whose communicator, datatype, peer and form keep changing, while
 * communicators and datatypes are freed and their handles come back. For 2 ranks.
 *
 * Prints for each peer: rank, peer, sends, their bytes, receives, their bytes. Then: rank, -1, the bytes of its puts
 * and of its broadcasts. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
#include <mpi.h>

#include "check.h"

enum { ROUNDS = 20000, RENEWAL = 700, BATCH = 50, ROOM = 128, KINDS = 3, OWN_TAG = 1, OTHERS_TAG = 2 };
enum form { SENDRECV, SEND_THEN_WAIT, ANY_SOURCE, PROBED, PERSISTENT, NOBODY, PUT, BROADCAST, FORMS };

static int me, sizes[KINDS], own_ranks[KINDS];
static unsigned seed;
static MPI_Comm communicators[KINDS];
static MPI_Datatype types[KINDS];
static MPI_Request persistent[2];
static MPI_Win window;
static char out[ROOM], in[ROOM];
static long put_bytes, broadcast_bytes;
static struct {
    long sends, sent, receives, received;
} expected[2];

/* Half of the time it repeats the last choice. */
static int choose(int *last, int choices)
{
    if (rand_r(&seed) % 2)
        *last = rand_r(&seed) % choices;
    return *last;
}

static void expect(int pe, int sent, int received)
{
    expected[pe].sends += sent >= 0;
    expected[pe].sent += sent >= 0 ? sent : 0;
    expected[pe].receives += received >= 0;
    expected[pe].received += received >= 0 ? received : 0;
}

static void make(int round)
{
    for (int at = 1; at < KINDS; at++) {
        MPI_Comm_dup(MPI_COMM_SELF, &communicators[at]);
        MPI_Comm_set_errhandler(communicators[at],
                                (round / RENEWAL + at) % 2 ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
        sizes[at] = 2 + (round / RENEWAL + at) % 7;
        MPI_Type_contiguous(sizes[at], MPI_BYTE, &types[at]);
        MPI_Type_commit(&types[at]);
    }
    MPI_Recv_init(in, ROOM, MPI_BYTE, round % 3 ? 0 : MPI_ANY_SOURCE, OWN_TAG, communicators[1], &persistent[0]);
    MPI_Send_init(out, 1, types[1], 0, OWN_TAG, communicators[1], &persistent[1]);
}

static void free_all(void)
{
    for (int at = 1; at < KINDS; at++) {
        MPI_Request_free(&persistent[at - 1]);
        MPI_Comm_free(&communicators[at]);
        MPI_Type_free(&types[at]);
    }
}

static void play(enum form form, MPI_Comm comm, int rank, int count, int kind)
{
    MPI_Request request, copy;
    MPI_Status status;
    MPI_Datatype type = types[kind];
    int bytes = count * sizes[kind];
    if (form == SENDRECV || form == NOBODY) {
        int peer = form == NOBODY ? MPI_PROC_NULL : rank;
        MPI_Sendrecv(out, count, type, peer, OWN_TAG, in, ROOM, MPI_BYTE, peer, OWN_TAG, comm, MPI_STATUS_IGNORE);
    } else if (form == SEND_THEN_WAIT) {
        MPI_Irecv(in, ROOM, MPI_BYTE, count % 2 ? rank : MPI_ANY_SOURCE, OWN_TAG, comm, &request);
        MPI_Send(out, count, type, rank, OWN_TAG, comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (form == ANY_SOURCE || form == PROBED) {
        MPI_Isend(out, count, type, rank, OWN_TAG, comm, &request);
        copy = request;
        if (form == PROBED)
            MPI_Probe(rank, OWN_TAG, comm, &status);
        MPI_Recv(in, ROOM, MPI_BYTE, form == PROBED ? rank : MPI_ANY_SOURCE, OWN_TAG, comm, &status);
        CHECK_EQUAL(status.MPI_SOURCE, rank);
        MPI_Wait(&copy, MPI_STATUS_IGNORE);
    } else if (form == PERSISTENT) {
        MPI_Status statuses[2];
        bytes = sizes[1];
        MPI_Startall(2, persistent);
        MPI_Waitall(2, persistent, statuses);
    } else if (form == PUT) {
        MPI_Put(out, count, type, me, 0, count, type, window);
        MPI_Win_flush(me, window);
        put_bytes += bytes;
    } else {
        MPI_Bcast(out, count, type, 0, comm == MPI_COMM_WORLD ? MPI_COMM_SELF : comm);
        broadcast_bytes += bytes;
    }
    if (form < NOBODY)
        expect(me, bytes, bytes);
}

/* Many at once, so that the two seldom wait for each other. */
static void exchange_with_other(void)
{
    MPI_Request requests[BATCH];
    MPI_Status statuses[BATCH];
    for (int at = 0; at < BATCH; at++)
        MPI_Isend(out, at, MPI_BYTE, !me, OTHERS_TAG, MPI_COMM_WORLD, &requests[at]);
    for (int at = 0; at < BATCH; at++) {
        MPI_Recv(in, ROOM, MPI_BYTE, at % 3 ? !me : MPI_ANY_SOURCE, OTHERS_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        expect(!me, at, at);
    }
    MPI_Waitall(BATCH, requests, statuses);
}

int main(int argc, char **argv)
{
    int provided, form = 0, communicator = 0, kind = 0;
    char *memory;
    MPI_Init_thread(&argc, &argv, argc > 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    seed = (unsigned)number(argv[1]);
    communicators[0] = MPI_COMM_WORLD;
    own_ranks[0] = me;
    types[0] = MPI_BYTE;
    sizes[0] = 1;
    MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int round = 0; round < ROUNDS;) {
        make(round);
        for (int end = round + RENEWAL; round < end; round++) {
            choose(&communicator, KINDS);
            play((enum form)choose(&form, FORMS), communicators[communicator], own_ranks[communicator], round % 9,
                 choose(&kind, KINDS));
        }
        exchange_with_other();
        free_all();
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    for (int pe = 0; pe < 2; pe++)
        dprintf(STDOUT_FILENO, "%d %d %ld %ld %ld %ld\n", me, pe, expected[pe].sends, expected[pe].sent,
                expected[pe].receives, expected[pe].received);
    dprintf(STDOUT_FILENO, "%d -1 %ld %ld\n", me, put_bytes, broadcast_bytes);
    return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
