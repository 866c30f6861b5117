/* Rank 0 sends small messages to itself, so that no time is spent waiting. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
#include "rounds_mpi.h"

enum { PENDING = 4, NEIGHBOURS = 26 };

static long local[MOST_THREADS][16];
static MPI_Status *volatile ignored = MPI_STATUSES_IGNORE; /* gcc takes MPICH's constant for an empty array */

static void probe(long calls, int thread)
{
    for (int found; calls-- > 0;)
        MPI_Iprobe(1, thread, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void test(long calls, int thread)
{
    MPI_Request request;
    MPI_Irecv(local[thread], 1, MPI_LONG, 1, thread, MPI_COMM_WORLD, &request);
    for (int found; calls-- > 0;)
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void exchange(long calls, int thread)
{
    while (calls-- > 0) {
        MPI_Request requests[2];
        MPI_Irecv(local[thread], 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(local[thread] + 1, 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, ignored);
    }
}

static void send_and_receive(long calls, int thread)
{
    while (calls-- > 0) {
        MPI_Send(local[thread], 1, MPI_LONG, 0, thread, MPI_COMM_WORLD);
        MPI_Recv(local[thread] + 1, 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void sendrecv(long calls, int thread)
{
    while (calls-- > 0)
        MPI_Sendrecv(local[thread], 1, MPI_LONG, 0, thread, local[thread] + 1, 1, MPI_LONG, 0, thread, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
}

static void send_and_wait(long calls, int thread)
{
    for (MPI_Request request; calls-- > 0;) {
        MPI_Irecv(local[thread] + 1, 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &request);
        MPI_Send(local[thread], 1, MPI_LONG, 0, thread, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void send_and_forget(long calls, int thread)
{
    for (MPI_Request request; calls-- > 0;) {
        MPI_Isend(local[thread], 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
        MPI_Recv(local[thread] + 1, 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void probe_and_receive(long calls, int thread)
{
    for (MPI_Status status; calls-- > 0;) {
        MPI_Send(local[thread], 1, MPI_LONG, 0, thread, MPI_COMM_WORLD);
        MPI_Probe(MPI_ANY_SOURCE, thread, MPI_COMM_WORLD, &status);
        MPI_Recv(local[thread] + 1, 1, MPI_LONG, MPI_ANY_SOURCE, thread, MPI_COMM_WORLD, &status);
    }
}

enum completer { TESTANY, TESTSOME, WAITANY };

/* Each round completes one of four receives, and posts it again. */
static inline __attribute__((always_inline)) void serve(long calls, int source, enum completer completer)
{
    MPI_Request requests[PENDING];
    for (int at = 0; at < PENDING; at++)
        MPI_Irecv(local[0] + at, 1, MPI_LONG, source, at, MPI_COMM_WORLD, &requests[at]);
    while (calls-- > 0) {
        int found = 0, at[PENDING];
        MPI_Send(local[0] + PENDING, 1, MPI_LONG, 0, (int)(calls % PENDING), MPI_COMM_WORLD);
        while (!found && completer == TESTANY)
            MPI_Testany(PENDING, requests, at, &found, MPI_STATUS_IGNORE);
        while (!found && completer == TESTSOME)
            MPI_Testsome(PENDING, requests, &found, at, ignored);
        if (completer == WAITANY)
            MPI_Waitany(PENDING, requests, at, MPI_STATUS_IGNORE);
        MPI_Irecv(local[0] + *at, 1, MPI_LONG, source, *at, MPI_COMM_WORLD, &requests[*at]);
    }
    for (int at = 0; at < PENDING; at++) {
        MPI_Send(local[0] + PENDING, 1, MPI_LONG, 0, at, MPI_COMM_WORLD);
        MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    }
}

/* From any source, as in hpcc's MPIRandomAccess. */
static void test_any(long calls, __attribute__((unused)) int thread)
{
    serve(calls, MPI_ANY_SOURCE, TESTANY);
}

static void test_some(long calls, __attribute__((unused)) int thread)
{
    serve(calls, 0, TESTSOME);
}

static void wait_any(long calls, __attribute__((unused)) int thread)
{
    serve(calls, 0, WAITANY);
}

/* The faces, edges and corners of a cube, from one line each way. */
static void halo(long calls, __attribute__((unused)) int thread)
{
    static double in[NEIGHBOURS][16], out[16];
    for (MPI_Request requests[2 * NEIGHBOURS]; calls-- > 0;) {
        for (int at = 0; at < NEIGHBOURS; at++)
            MPI_Irecv(in[at], 16, MPI_DOUBLE, 0, at, MPI_COMM_WORLD, &requests[at]);
        for (int at = 0; at < NEIGHBOURS; at++)
            MPI_Isend(out,
                      at < 6    ? 16
                      : at < 18 ? 4
                                : 1,
                      MPI_DOUBLE, 0, at, MPI_COMM_WORLD, &requests[NEIGHBOURS + at]);
        MPI_Waitall(2 * NEIGHBOURS, requests, ignored);
    }
}

/* As from a library's own layer: one line for several communicators and derived datatypes, whose errors return, and
 * requests that are copied. */
static void layered(long calls, int thread)
{
    MPI_Comm communicators[2];
    MPI_Datatype types[2];
    for (int at = 0; at < 2; at++) {
        MPI_Comm_dup(MPI_COMM_SELF, &communicators[at]);
        MPI_Comm_set_errhandler(communicators[at], MPI_ERRORS_RETURN);
        MPI_Type_contiguous(at + 2, MPI_INT, &types[at]);
        MPI_Type_commit(&types[at]);
    }
    for (MPI_Request made, copy; calls-- > 0;) {
        MPI_Irecv(local[thread] + 8, 1, types[calls % 2], 0, 0, communicators[calls % 2], &made);
        copy = made;
        MPI_Send(local[thread], 1, types[calls % 2], 0, 0, communicators[calls % 2]);
        MPI_Wait(&copy, MPI_STATUS_IGNORE);
    }
    for (int at = 0; at < 2; at++) {
        MPI_Type_free(&types[at]);
        MPI_Comm_free(&communicators[at]);
    }
}

static void persistent(long calls, int thread)
{
    MPI_Request requests[2];
    MPI_Recv_init(local[thread], 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(local[thread] + 1, 1, MPI_LONG, 0, thread, MPI_COMM_WORLD, &requests[1]);
    while (calls-- > 0) {
        for (int at = 0; at < 2; at++)
            MPI_Start(&requests[at]);
        for (int at = 0; at < 2; at++)
            MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

const struct loop two_sided_rounds[] = {{"probe", probe},
                                        {"test", test},
                                        {"exchange", exchange},
                                        {"send", send_and_receive},
                                        {"sendrecv", sendrecv},
                                        {"wait", send_and_wait},
                                        {"free", send_and_forget},
                                        {"wildcard", probe_and_receive},
                                        {"testany", test_any},
                                        {"testsome", test_some},
                                        {"waitany", wait_any},
                                        {"halo", halo},
                                        {"layered", layered},
                                        {"persistent", persistent},
                                        {0}};
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
