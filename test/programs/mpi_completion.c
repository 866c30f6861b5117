/* Checks, through the getters, what each one-sided call counts and which calls complete it. Needs 3 ranks. */
#include <shmemx/mpi_pcntr.h>

#include "counters.h"

enum { LONGS = 64, REPEATS = 600 };

static long source[LONGS], sink[LONGS];
static int left, right;

static pcntr_counters_t read_counters(MPI_Win window)
{
    pcntr_counters_t counters;
    CHECK_EQUAL(MPIX_Pcntr_read(window, PCNTR_LAYER_CALL, &counters), PCNTR_SUCCESS);
    return counters;
}

static MPI_Win make_window(void)
{
    long *memory;
    MPI_Win window;
    MPI_Win_allocate(LONGS * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    return window;
}

static void put(int rank, MPI_Win window)
{
    MPI_Put(source, 1, MPI_LONG, rank, 0, 1, MPI_LONG, window);
}

static void every_operation(void)
{
    MPI_Win window = make_window();
    MPI_Win_fence(0, window);
    /* Often enough to pass from the slow path to the fast one. */
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        MPI_Put(source, 2, MPI_LONG, right, 0, 2, MPI_LONG, window);
        MPI_Accumulate(source, 3, MPI_INT, right, 4, 3, MPI_INT, MPI_SUM, window);
        MPI_Get(sink, 5, MPI_CHAR, right, 8, 5, MPI_CHAR, window);
        MPI_Put(source, 2, MPI_LONG, repeat % 2 ? right : MPI_PROC_NULL, 0, 2, MPI_LONG, window);
    }
    MPI_Get_accumulate(NULL, 0, MPI_LONG, sink + 2, 4, MPI_LONG, right, 12, 4, MPI_LONG, MPI_NO_OP, window);
    MPI_Fetch_and_op(source, sink + 8, MPI_INT, right, 20, MPI_SUM, window);
    MPI_Compare_and_swap(source, source + 1, sink + 9, MPI_LONG, right, 21, window);
    MPI_Put(source, 0, MPI_LONG, right, 0, 0, MPI_LONG, window);
    int writes = REPEATS * 5 / 2 + 1;
    EXPECT_ISSUED(window, writes, REPEATS + 3, REPEATS * (16 + 12 + 8), REPEATS * 5 + 32 + 4 + 8);
    EXPECT_PENDING(window, writes, REPEATS + 3, writes);
    MPI_Win_fence(0, window);
    EXPECT_PENDING(window, 0, 0, 0);
    MPI_Win_free(&window);
}

static void derived_datatypes(void)
{
    MPI_Win window = make_window();
    long bytes = 0;
    MPI_Win_lock_all(0, window);
    /* Each new type is likely to get the handle of the last. */
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        int blocks = 1 + repeat % 5;
        MPI_Datatype strided;
        MPI_Type_vector(blocks, 2, 5, MPI_INT, &strided);
        MPI_Type_commit(&strided);
        MPI_Put(source, 2, strided, right, 0, 2, strided, window);
        MPI_Type_free(&strided);
        bytes += 2L * blocks * 2 * (long)sizeof(int);
    }
    MPI_Win_unlock_all(window);
    EXPECT_ISSUED(window, REPEATS, 0, bytes, 0);
    EXPECT_PENDING(window, 0, 0, 0);
    MPI_Win_free(&window);
}

static void flushes(void)
{
    MPI_Win window = make_window();
    MPI_Win_lock_all(0, window);
    put(left, window);
    put(right, window);
    put(right, window);
    MPI_Get(sink, 1, MPI_LONG, left, 1, 1, MPI_LONG, window);
    MPI_Win_sync(window);
    EXPECT_PENDING(window, 3, 1, 3);
    MPI_Win_flush_local(right, window);
    EXPECT_PENDING(window, 1, 1, 3);
    MPI_Win_flush(right, window);
    EXPECT_PENDING(window, 1, 1, 1);
    MPI_Win_flush_local_all(window);
    EXPECT_PENDING(window, 0, 0, 1);
    MPI_Win_flush_all(window);
    EXPECT_PENDING(window, 0, 0, 0);
    MPI_Win_unlock_all(window);

    MPI_Win_lock(MPI_LOCK_SHARED, left, 0, window);
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
    put(left, window);
    put(right, window);
    MPI_Win_unlock(left, window);
    EXPECT_PENDING(window, 1, 0, 1);
    MPI_Win_unlock(right, window);
    EXPECT_PENDING(window, 0, 0, 0);
    MPI_Win_free(&window);
}

static void requests(void)
{
    MPI_Win window = make_window();
    MPI_Request request[4];
    int index, done = 0;
    MPI_Win_lock_all(0, window);
    put(right, window);
    MPI_Rput(source, 1, MPI_LONG, right, 1, 1, MPI_LONG, window, &request[0]);
    MPI_Raccumulate(source, 1, MPI_LONG, right, 2, 1, MPI_LONG, MPI_SUM, window, &request[1]);
    MPI_Rget(sink, 1, MPI_LONG, right, 3, 1, MPI_LONG, window, &request[2]);
    MPI_Rget_accumulate(source, 1, MPI_LONG, sink + 1, 1, MPI_LONG, left, 4, 1, MPI_LONG, MPI_SUM, window, &request[3]);
    EXPECT_PENDING(window, 3, 2, 3);
    MPI_Wait(&request[2], MPI_STATUS_IGNORE);
    EXPECT_PENDING(window, 3, 1, 3);
    MPI_Waitany(2, request, &index, MPI_STATUS_IGNORE);
    EXPECT_PENDING(window, 2, 1, 3);
    while (!done)
        MPI_Test(&request[3], &done, MPI_STATUS_IGNORE);
    EXPECT_PENDING(window, 2, 0, 3);

    /* The flush completes the last request's operation, so its wait must not complete a later one. */
    MPI_Win_flush(right, window);
    put(right, window);
    MPI_Wait(&request[1 - index], MPI_STATUS_IGNORE);
    EXPECT_PENDING(window, 1, 0, 1);
    MPI_Win_unlock_all(window);
    EXPECT_ISSUED(window, 4, 2, 32, 16);
    MPI_Win_free(&window);
}

static void post_start_complete_wait(void)
{
    MPI_Win window = make_window();
    MPI_Group world, origin, target;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &left, &origin);
    MPI_Group_incl(world, 1, &right, &target);
    MPI_Win_post(origin, 0, window);
    MPI_Win_start(target, 0, window);
    put(right, window);
    EXPECT_PENDING(window, 1, 0, 1);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    EXPECT_PENDING(window, 0, 0, 1);
    MPI_Win_free(&window);
    MPI_Group_free(&world);
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

static void errors(void)
{
    MPI_Win window = make_window();
    uint64_t value = 0;
    MPI_Win_fence(0, window);
    for (int repeat = 0; repeat < 2 * REPEATS; repeat++) {
        if (repeat == REPEATS)
            MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        int count = repeat < REPEATS ? 1 : -1;
        CHECK_EQUAL(MPI_Put(source, count, MPI_LONG, right, 0, 1, MPI_LONG, window) == MPI_SUCCESS, count > 0);
    }
    MPI_Win_fence(0, window);
    CHECK_EQUAL(MPIX_Pcntr_get_issued_write(window, &value), PCNTR_SUCCESS);
    CHECK_EQUAL(value, REPEATS);
    CHECK_EQUAL(MPIX_Pcntr_get_completed_write(window, NULL), PCNTR_EINVAL);
    CHECK_EQUAL(MPIX_Pcntr_get_issued_read(MPI_WIN_NULL, &value), PCNTR_ECONTEXT);
    CHECK_EQUAL(register_window(MPI_WIN_NULL), PCNTR_ECONTEXT);
    MPI_Win freed = window;
    MPI_Win_free(&window);
    CHECK_EQUAL(MPIX_Pcntr_get_completed_read(freed, &value), PCNTR_ECONTEXT);
}

int main(int argc, char **argv)
{
    int rank, provided;
    MPI_Init_thread(&argc, &argv, is(argv[1], "multiple") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    left = (rank + 2) % 3;
    right = (rank + 1) % 3;
    every_operation();
    derived_datatypes();
    flushes();
    requests();
    post_start_complete_wait();
    errors();
    MPI_Finalize();
    return 0;
}
