/* mpi_random SEED ROUNDS STATUS [AVOID...]: a random mix of epochs, messages and collectives, on communicators, windows
 * and datatypes that come and go. random.h says what it prints. AVOID is compare-and-swap, or long-get-accumulates or
 * long-requests, which keeps those calls to two longs. */
#include "mpi_random.h"

#include <sched.h>

enum { COMMUNICATORS = 3, DERIVED_TYPES = 3, MOST_BLOCK = 4 };

static int world_size;
static struct communicator communicators[COMMUNICATORS];
static struct window windows[COMMUNICATORS];
static struct {
    MPI_Datatype handle;
    int longs;
} derived[DERIVED_TYPES];

/* A new type tends to get a freed one's handle, with another size. */
static void make_types(void)
{
    int block = 1 + draw(&together, MOST_BLOCK), lengths[] = {block, 1}, places[] = {0, MOST_BLOCK + 1};
    MPI_Type_contiguous(block, MPI_LONG, &derived[0].handle);
    MPI_Type_vector(2, block, MOST_BLOCK, MPI_LONG, &derived[1].handle);
    MPI_Type_indexed(2, lengths, places, MPI_LONG, &derived[2].handle);
    derived[0].longs = block;
    derived[1].longs = 2 * block;
    derived[2].longs = block + 1;
    for (int index = 0; index < DERIVED_TYPES; index++)
        MPI_Type_commit(&derived[index].handle);
}

static void free_types(void)
{
    for (int index = 0; index < DERIVED_TYPES; index++)
        MPI_Type_free(&derived[index].handle);
}

struct payload draw_payload(uint64_t *stream)
{
    int which = draw(stream, DERIVED_TYPES + 3) - 3;
    if (which >= 0) {
        /* Few, since some libraries make an operation of each block. */
        int count = draw_count(stream, 8), longs = count * derived[which].longs;
        return (struct payload){derived[which].handle, MPI_LONG, count, longs, (size_t)longs * sizeof(long)};
    }
    MPI_Datatype basic = which == -1 ? MPI_INT : MPI_LONG;
    int count = draw(stream, 16) ? draw_count(stream, SLOT_LONGS) : 0;
    return (struct payload){basic, basic, count, count, (size_t)count * (which == -1 ? sizeof(int) : sizeof(long))};
}

/* Returns how many it completed. Those before `done` are complete if this way takes them in order. */
static int try_requests(int way, int count, MPI_Request *requests, int done)
{
    int flag = 0, index, indices[2 * STEPS];
    MPI_Status statuses[2 * STEPS];
    switch (way) {
    case 0:
        MPI_Wait(&requests[done], MPI_STATUS_IGNORE);
        return 1;
    case 1:
        MPI_Waitall(count, requests, statuses);
        return count;
    case 2:
        MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
        return 1;
    case 3:
        MPI_Waitsome(count, requests, &flag, indices, statuses);
        return flag;
    case 4:
        MPI_Test(&requests[done], &flag, statuses);
        return flag;
    case 5:
        MPI_Testall(count, requests, &flag, statuses);
        return flag ? count : 0;
    case 6:
        MPI_Testany(count, requests, &index, &flag, statuses);
        return flag;
    case 7:
        MPI_Testsome(count, requests, &flag, indices, statuses);
        return flag;
    default:
        MPI_Request_get_status(requests[done], &flag, MPI_STATUS_IGNORE);
        if (flag)
            MPI_Wait(&requests[done], statuses);
        return flag;
    }
}

void finish_requests(int count, MPI_Request *requests)
{
    int way = draw(&alone, 9);
    for (int done = 0; done < count; sched_yield()) {
        int more = try_requests(way, count, requests, done);
        CHECK(more >= 0);
        done += more;
    }
}

static void make_communicator(int index)
{
    struct communicator *made = &communicators[index];
    int shape = draw(&together, 4), half = shape == 3 && this_pe == draw(&together, world_size);
    int key = shape == 1 ? -this_pe : (this_pe + 1) % world_size;
    if (shape == 0)
        COUNTED(MPI_Comm_dup, MPI_COMM_WORLD, &made->handle);
    else
        COUNTED(MPI_Comm_split, MPI_COMM_WORLD, half, key, &made->handle);
    MPI_Comm_rank(made->handle, &made->rank);
    MPI_Comm_size(made->handle, &made->size);
    COUNTED(MPI_Allgather, &this_pe, 1, MPI_INT, made->world_rank, 1, MPI_INT, made->handle);

    /* The parts take turns, because Open MPI 4.1 gives windows that they make at once the same file. */
    for (int turn = 0; turn < (shape == 3 ? 2 : 1); turn++) {
        if (turn == half)
            make_window(&windows[index], made);
        COUNTED(MPI_Barrier, MPI_COMM_WORLD);
    }
}

static void free_communicator(int index)
{
    free_window(&windows[index]);
    COUNTED(MPI_Comm_free, &communicators[index].handle);
}

static void run_collective(const struct communicator *communicator)
{
    MPI_Comm comm = communicator->handle;
    MPI_Request request;
    long mine[MOST_PES], result[MOST_PES] = {0};
    int root = draw(&together, communicator->size);
    fill(mine, MOST_PES);
    switch (draw(&together, 6)) {
    case 0:
        COUNTED(MPI_Allreduce, mine, result, MOST_PES, MPI_LONG, MPI_SUM, comm);
        break;
    case 1:
        COUNTED(MPI_Alltoall, mine, 1, MPI_LONG, result, 1, MPI_LONG, comm);
        break;
    case 2:
        COUNTED(MPI_Bcast, mine, MOST_PES, MPI_LONG, root, comm);
        break;
    case 3:
        COUNTED(MPI_Reduce, mine, result, 2, MPI_LONG, MPI_MAX, root, comm);
        break;
    case 4:
        COUNTED(MPI_Scan, mine, result, 3, MPI_LONG, MPI_SUM, comm);
        break;
    default:
        MPI_Iallgather(mine, 1, MPI_LONG, result, 1, MPI_LONG, comm, &request);
        finish_requests(1, &request);
    }
    digest(mine, sizeof mine);
    digest(result, sizeof result);
}

static void run_round(int round)
{
    int index = draw(&together, COMMUNICATORS), choice = draw(&together, 12);
    if (choice < 6) {
        run_epoch(&windows[index]);
    } else if (choice < 9) {
        exchange_messages(&communicators[index], round);
    } else if (choice < 11) {
        run_collective(&communicators[index]);
    } else {
        free_communicator(index);
        make_communicator(index);
    }
}

int main(int argc, char **argv)
{
    int rounds = read_arguments(argc, argv);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &this_pe);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    CHECK(world_size <= MOST_PES);
    for (int index = 0; index < COMMUNICATORS; index++) {
        begin_round(-1 - index);
        make_communicator(index);
    }
    for (int round = 0; round < rounds; round++) {
        begin_round(round);
        make_types();
        run_round(round);
        free_types();
    }
    for (int index = 0; index < COMMUNICATORS; index++)
        free_communicator(index);
    print_counts();
    print_messages();
    MPI_Finalize();
    return exit_status(world_size);
}
