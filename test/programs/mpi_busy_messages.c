/* mpi_busy_messages mixed|failing [past]: non-blocking messages from a few busy sites, completed in every way. With
 * `past` it calls PMPI_Isend and its like, which pcntr enters as it does from Fortran. For 2 ranks.
 *
 * `mixed` prints for each peer: rank, peer, sends, their bytes, receives, their bytes. `failing` prints what it sees of
 * truncated receives. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
#include <mpi.h>

#include "check.h"

enum { ROUNDS = 12000, RUN = 100, LAG = 500, MOST = 8, ROOM = 256, NEVER_SENT = 1 };
enum form { WAITALL, WAITALL_STATUSES, WAIT, WAITANY, TEST, TESTALL, TESTANY, TESTSOME, FORMS };

#define CALL(name, ...) (goes_past ? PMPI_##name(__VA_ARGS__) : MPI_##name(__VA_ARGS__))

static int me, goes_past, count;
static MPI_Request requests[MOST];
static MPI_Status *volatile ignored = MPI_STATUSES_IGNORE; /* gcc takes MPICH's constant for an empty array */
static char out[ROOM], in[MOST][ROOM];
static struct {
    long sends, sent, receives, received;
} expected[2];

/* Each has a site of its own, whatever calls it. `pe` is the world's rank of `rank`. */
static __attribute__((noinline)) void send(int elements, MPI_Datatype type, int rank, MPI_Comm comm, int pe)
{
    int size;
    PMPI_Type_size(type, &size);
    CHECK_EQUAL(CALL(Isend, out, elements, type, rank, 0, comm, &requests[count++]), MPI_SUCCESS);
    expected[pe].sends += rank != MPI_PROC_NULL;
    expected[pe].sent += rank != MPI_PROC_NULL ? elements * size : 0;
}

static __attribute__((noinline)) void receive(int room, int bytes, int rank, int tag, MPI_Comm comm, int pe)
{
    CHECK_EQUAL(CALL(Irecv, in[count], room, MPI_BYTE, rank, tag, comm, &requests[count]), MPI_SUCCESS);
    count++;
    expected[pe].receives += rank != MPI_PROC_NULL;
    expected[pe].received += rank != MPI_PROC_NULL ? bytes : 0;
}

static int first_live(void)
{
    int at = 0;
    while (at < count && requests[at] == MPI_REQUEST_NULL)
        at++;
    return at;
}

static __attribute__((noinline)) int try_to_complete(enum form form)
{
    MPI_Status statuses[MOST];
    int found, indices[MOST];
    switch (form) {
    case WAITALL:
    case WAITALL_STATUSES:
        return CALL(Waitall, count, requests, form == WAITALL ? ignored : statuses);
    case WAIT:
        return CALL(Wait, &requests[first_live()], MPI_STATUS_IGNORE);
    case WAITANY:
        return CALL(Waitany, count, requests, indices, statuses);
    case TEST:
        return CALL(Test, &requests[first_live()], &found, MPI_STATUS_IGNORE);
    case TESTALL:
        return CALL(Testall, count, requests, &found, ignored);
    case TESTANY:
        return CALL(Testany, count, requests, indices, &found, statuses);
    default:
        return CALL(Testsome, count, requests, &found, indices, statuses);
    }
}

static void complete(enum form form)
{
    while (first_live() < count)
        CHECK_EQUAL(try_to_complete(form), MPI_SUCCESS);
    count = 0;
}

/* Tests that find nothing, so that the one which does find something repeats them. */
static void poll_in_vain(enum form form)
{
    for (int poll = 0; poll < 3 && form >= TEST; poll++)
        CHECK_EQUAL(try_to_complete(form), MPI_SUCCESS);
}

static int element_size(int round)
{
    return round / (7 * RUN) % 2 ? 2 + round / RUN % 5 : 1;
}

static int elements_in(int round)
{
    return round * 7 % 16;
}

/* The other rank's messages are received long after they were sent, so the two seldom wait for each other. */
static void play_round(int round, enum form form, MPI_Datatype type, MPI_Comm alone)
{
    int bytes = elements_in(round) * element_size(round), own = alone == MPI_COMM_WORLD ? me : 0;
    receive(ROOM, bytes, own, 0, alone, me);
    if (round % 3 == 0)
        requests[count++] = MPI_REQUEST_NULL;
    if (round % 7 == 0)
        send(1, type, MPI_PROC_NULL, MPI_COMM_WORLD, me);
    if (round % 11 == 0) {
        receive(ROOM, 0, !me, NEVER_SENT, MPI_COMM_WORLD, !me);
        MPI_Cancel(&requests[count - 1]);
    }
    if (round % 2)
        poll_in_vain(form);
    send(elements_in(round), type, own, alone, me);
    if (round % 13 == 0)
        MPI_Request_free(&requests[count - 1]);
    if (round < ROUNDS - LAG)
        send(elements_in(round), type, !me, MPI_COMM_WORLD, !me);
    if (round >= LAG)
        receive(ROOM, elements_in(round - LAG) * element_size(round - LAG), !me, 0, MPI_COMM_WORLD, !me);
    /* Towards the end it moves handles, as a program with a growing array does. */
    if (round > ROUNDS - 3 * RUN) {
        requests[count++] = requests[0];
        requests[0] = MPI_REQUEST_NULL;
    }
    complete(form);
}

static void mixed(void)
{
    for (int round = 0; round < ROUNDS;) {
        MPI_Datatype type = MPI_BYTE;
        MPI_Comm alone = MPI_COMM_WORLD;
        if (element_size(round) > 1) {
            MPI_Type_contiguous(element_size(round), MPI_BYTE, &type);
            MPI_Type_commit(&type);
        }
        if (round / RUN % 9 >= 7)
            MPI_Comm_dup(MPI_COMM_SELF, &alone);
        for (int end = round + RUN; round < end; round++)
            play_round(round, (enum form)(round / 5 % FORMS), type, alone);
        if (type != MPI_BYTE)
            MPI_Type_free(&type);
        if (alone != MPI_COMM_WORLD)
            MPI_Comm_free(&alone);
    }
    for (int pe = 0; pe < 2; pe++)
        dprintf(STDOUT_FILENO, "%d %d %ld %ld %ld %ld\n", me, pe, expected[pe].sends, expected[pe].sent,
                expected[pe].receives, expected[pe].received);
}

/* Now and then the first rank asks the other for a message, which is too long. */
static void failing(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < ROUNDS; round++) {
        enum form form = (enum form)(round % FORMS);
        int fails = round > ROUNDS / 2 && round % 101 == 0;
        if (me == 1 && fails) {
            MPI_Recv(in, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(out, 4, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
        if (me == 1)
            continue;
        if (fails)
            receive(2, 0, 1, 0, MPI_COMM_WORLD, 1);
        receive(ROOM, 0, me, 0, MPI_COMM_WORLD, me);
        poll_in_vain(form);
        if (fails)
            MPI_Send(out, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        /* The same site has a good send and, now and then, one that is refused. */
        for (int tag = fails ? -5 : 0; tag <= 0; tag += 5)
            count += CALL(Isend, out, 5, MPI_BYTE, me, tag, MPI_COMM_WORLD, &requests[count]) == MPI_SUCCESS;
        while (first_live() < count) {
            int class;
            MPI_Error_class(try_to_complete(form), &class);
            if (class != MPI_SUCCESS)
                printf("round %d: class %d\n", round, class);
        }
        count = 0;
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    goes_past = argc > 2;
    (is(argv[1], "mixed") ? mixed : failing)();
    return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
