/* Collectives, messages, datatypes and epochs with known sizes, each in a phase; for 3 ranks. Arguments that MPI must
 * not look at are left invalid. */
#include <mpi.h>

#include "scenes.h"

enum { RANKS = 3, CELLS = 4096, BAD_COUNT = -7 };

static int rank, counts[] = {1, 2, 4}, places[] = {0, 8, 16};
static double in[CELLS], out[CELLS];
static MPI_Win win;

static void line_up(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void finish(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
}

static void collectives(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype none = MPI_DATATYPE_NULL, types[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE};
    MPI_Datatype own_types[] = {types[rank], types[rank], types[rank]};
    int own[] = {counts[rank], counts[rank], counts[rank]}, bytes[] = {0, 64, 128}, root = rank == 1;
    MPI_Request request;
    MPI_Bcast(out, 5, MPI_INT, 1, world);
    MPI_Reduce(out, in, 6, MPI_DOUBLE, MPI_SUM, 1, world);
    MPI_Allreduce(out, in, 0, MPI_DOUBLE, MPI_SUM, world);
    MPI_Gather(root ? MPI_IN_PLACE : out, root ? BAD_COUNT : 3, root ? none : MPI_INT, in, root ? 3 : BAD_COUNT,
               root ? MPI_INT : none, 1, world);
    MPI_Scatterv(out, root ? counts : NULL, root ? places : NULL, root ? MPI_INT : none, root ? MPI_IN_PLACE : in,
                 counts[rank], root ? none : MPI_INT, 1, world);
    MPI_Allgatherv(MPI_IN_PLACE, 0, none, in, counts, places, MPI_DOUBLE, world);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, world);
    MPI_Alltoallw(out, counts, bytes, types, in, own, bytes, own_types, world);
    MPI_Reduce_scatter(out, in, counts, MPI_DOUBLE, MPI_SUM, world);
    MPI_Ialltoall(out, 10, MPI_DOUBLE, in, 10, MPI_DOUBLE, world, &request);
    finish(&request);

    MPI_Comm line;
    MPI_Cart_create(world, 1, (int[]){RANKS}, (int[]){0}, 0, &line);
    MPI_Ineighbor_alltoall(out, 5, MPI_INT, in, 5, MPI_INT, line, &request);
    finish(&request);
    MPI_Comm_free(&line);
#if MPI_VERSION >= 4
    MPI_Allreduce_init(out, in, 7, MPI_DOUBLE, MPI_SUM, world, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        finish(&request);
    }
    MPI_Request_free(&request);
#endif
}

static void messages(void)
{
    int next = (rank + 1) % RANKS;
    MPI_Request request;
    for (int count = 1; count <= 100; count += 99) {
        MPI_Irecv(in, CELLS, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        MPI_Send(out, count, MPI_DOUBLE, next, 0, MPI_COMM_WORLD);
        finish(&request);
    }
    MPI_Ssend(out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

/* The type is the target's alone, and the same handle is likely to come back for the next. */
static void put_into(MPI_Datatype type, int count, const char *phase)
{
    int size;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &size);
    pcntr_phase_begin(phase);
    for (int round = 0; round < 2; round++) {
        MPI_Put(out, count * size / 8, MPI_DOUBLE, (rank + 1) % RANKS, 0, count, type, win);
        MPI_Win_fence(0, win);
    }
    pcntr_phase_end();
    MPI_Type_free(&type);
}

static void datatypes(void)
{
    MPI_Datatype type, column;
    MPI_Win_fence(0, win);
    MPI_Type_vector(64, 1, 16, MPI_DOUBLE, &type);
    put_into(type, 2, "vector");
    MPI_Type_vector(64, 2, 2, MPI_DOUBLE, &type);
    put_into(type, 2, "dense");
    MPI_Type_create_indexed_block(6, 1, (int[]){0, 1, 2, 10, 11, 12}, MPI_DOUBLE, &type);
    put_into(type, 1, "indexed");
    MPI_Type_create_subarray(3, (int[]){8, 4, 6}, (int[]){5, 2, 6}, (int[]){0, 1, 0}, MPI_ORDER_C, MPI_DOUBLE, &type);
    put_into(type, 1, "subarray");
    MPI_Type_create_resized(MPI_DOUBLE, 0, 32, &type);
    put_into(type, 9, "resized");
    MPI_Type_vector(3, 2, 4, MPI_DOUBLE, &column);
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 64}, (MPI_Datatype[]){MPI_DOUBLE, column}, &type);
    put_into(type, 1, "struct");
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Type_commit(&column);
    MPI_Bcast(out, 2, column, 0, MPI_COMM_WORLD);
    MPI_Type_free(&column);
}

static void epochs(void)
{
    int next = (rank + 1) % RANKS;
    for (int round = 0; round < 600; round++) {
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
        MPI_Put(out, 1, MPI_DOUBLE, rank, 0, 1, MPI_DOUBLE, win);
        MPI_Win_unlock(rank, win);
    }
    /* The first flush synchronizes, but completes only what went to one rank. */
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < 20; round++) {
        for (int at = 0; at < 50; at++)
            MPI_Get(in + at, 1, MPI_DOUBLE, at % 2 ? rank : next, 8, 1, MPI_DOUBLE, win);
        MPI_Win_flush((rank + 2) % RANKS, win);
        MPI_Win_flush_all(win);
    }
    MPI_Win_unlock_all(win);
}

static const struct scene scenes[] = {SCENE(collectives), SCENE(messages), SCENE(datatypes), SCENE(epochs)};

int main(int argc, char **argv)
{
    double *memory;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    play_scenes(scenes, sizeof scenes / sizeof *scenes, argv + 1, line_up);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
