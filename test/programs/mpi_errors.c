/* mpi_errors CASE: calls that fail, on 2 ranks. Rank 1 prints all that it can see of each failure. */
#include <mpi.h>

#include "check.h"

enum { GOOD = 4, ALL = GOOD + 1, BAD = 2, SENT = 3, ROOM = 8, TOO_MUCH = 16 };
enum form { WAITALL, TESTALL, WAITSOME, TESTSOME, WAITANY, TESTANY, WAIT, TEST, FORMS };

static int me, handled, buffers[ALL][TOO_MUCH];
static MPI_Comm other;

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void count_error(MPI_Comm *communicator, int *code, ...)
{
    (void)communicator, (void)code;
    handled++;
}

static void report(const char *what, int result)
{
    int class;
    MPI_Error_class(result, &class);
    if (me == 1)
        printf("%s: class %d, %d errors handled\n", what, class, handled);
}

static int complete(enum form form, MPI_Request *requests, int round, MPI_Status *statuses)
{
    MPI_Status *one = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses;
    int flag, count, indices[ALL];
    switch (form) {
    case WAITALL:
        return MPI_Waitall(ALL, requests, statuses);
    case TESTALL:
        return MPI_Testall(ALL, requests, &flag, statuses);
    case WAITSOME:
        return MPI_Waitsome(ALL, requests, &count, indices, statuses);
    case TESTSOME:
        return MPI_Testsome(ALL, requests, &count, indices, statuses);
    case WAITANY:
        return MPI_Waitany(ALL, requests, &count, one);
    case TESTANY:
        return MPI_Testany(ALL, requests, &count, &flag, one);
    case WAIT:
        return MPI_Wait(&requests[round], one);
    default:
        return MPI_Test(&requests[round], &flag, one);
    }
}

/* Good receives on the world, and among them one on `other` that is truncated. All have arrived before the wait. */
static void truncate_one(enum form form, int persistent, int ignoring)
{
    MPI_Request requests[ALL];
    MPI_Status statuses[ALL];
    for (int at = 0; at < ALL; at++) {
        MPI_Comm communicator = at == BAD ? other : MPI_COMM_WORLD;
        if (me == 0)
            MPI_Send(buffers[at], at == BAD ? TOO_MUCH : SENT, MPI_INT, 1, at, communicator);
        else if (MPI_Probe(0, at, communicator, MPI_STATUS_IGNORE) == MPI_SUCCESS)
            (persistent ? MPI_Recv_init : MPI_Irecv)(buffers[at], ROOM, MPI_INT, 0, at, communicator, &requests[at]);
    }
    if (me == 0)
        return;
    if (persistent)
        MPI_Startall(ALL, requests);
    for (int round = 0; round < ALL; round++) {
        int result = complete(form, requests, round, ignoring ? MPI_STATUSES_IGNORE : statuses);
        printf("form %d, persistent %d, ignoring %d, live ", form, persistent, ignoring);
        for (int at = 0; at < ALL; at++)
            printf("%d", requests[at] != MPI_REQUEST_NULL);
        report("", result);
    }
    for (int at = 0; at < ALL; at++)
        if (requests[at] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[at]);
}

/* The bad calls are followed by one good message, from rank 0. */
static void refuse(void)
{
    int *data = buffers[0];
    MPI_Request request;
    MPI_Message message;
    MPI_Comm copy;
    report("send", MPI_Send(data, 1, MPI_DATATYPE_NULL, !me, 0, other));
    report("send without a communicator", MPI_Send(data, 1, MPI_INT, !me, 0, (MPI_Comm)0));
    report("duplicate without a communicator", MPI_Comm_idup((MPI_Comm)0, &copy, &request));
    report("receive", MPI_Recv(data, -1, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE));
    report("isend", MPI_Isend(data, 1, MPI_INT, !me, -5, other, &request));
    report("both", MPI_Sendrecv(data, 1, MPI_INT, !me, 0, data + 1, -1, MPI_INT, !me, 0, other, MPI_STATUS_IGNORE));
    if (me == 0) {
        MPI_Send(data, SENT, MPI_INT, 1, 0, other);
        return;
    }
    MPI_Mprobe(0, 0, other, &message, MPI_STATUS_IGNORE);
    report("matched", MPI_Mrecv(data, -1, MPI_INT, &message, MPI_STATUS_IGNORE));
    report("matched, not blocking", MPI_Imrecv(data, -1, MPI_INT, &message, &request));
    CHECK_EQUAL(MPI_Mrecv(data, ROOM, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

int main(int argc, char **argv)
{
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    /* One message while errors are still fatal. */
    MPI_Sendrecv_replace(buffers[0], SENT, MPI_INT, !me, 0, !me, 0, other, MPI_STATUS_IGNORE);
    if (is(argv[1], "fatal")) {
        truncate_one(WAITALL, 1, 1);
        MPI_Barrier(MPI_COMM_WORLD);
        return MPI_Finalize();
    }
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_set_errhandler(other, handler);
    if (is(argv[1], "refused"))
        refuse();
    for (int variant = 0; variant < 4 * FORMS && is(argv[1], "truncated"); variant++)
        truncate_one(variant / 4, variant & 1, variant >> 1 & 1);
    MPI_Errhandler_free(&handler);
    return MPI_Finalize();
}
