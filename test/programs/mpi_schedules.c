/* mpi_schedules: one put site that walks its peers differently in each phase, on 8 ranks. It starts the collector. */
#include <mpi.h>
#include <shmemx/mpi_pcntr.h>

#include "check.h"

enum { PES = 8, ROUNDS = 40 };

static unsigned draw(void)
{
    static unsigned long long state;
    int me;
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    state = state * 6364136223846793005ULL + 2ULL * (unsigned)me + 1;
    return (unsigned)(state >> 40);
}

static void choose_peers(const char *phase, int me, int size, int *peers)
{
    for (int step = 0; step < size; step++)
        if (is(phase, "incast") || is(phase, "permuted"))
            peers[step] = step;
        else if (is(phase, "random"))
            peers[step] = (int)(draw() % (unsigned)size);
        else if (is(phase, "neighbours"))
            peers[step] = (me + (step % 2 ? 1 : size - 1)) % size;
        else
            peers[step] = (me + step) % size;
    for (int step = size - 1; step > 0 && is(phase, "permuted"); step--) {
        int other = (int)(draw() % (unsigned)(step + 1));
        int peer = peers[other];
        peers[other] = peers[step];
        peers[step] = peer;
    }
}

static void exchange(const char *phase, MPI_Comm comm, MPI_Win win)
{
    static const long value = 1;
    int me, size, peers[PES];
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &size);
    pcntr_phase_begin(phase);
    if (is(phase, "resumed"))
        MPI_Pcontrol(1);
    MPI_Win_fence(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        choose_peers(phase, me, size, peers);
        for (int step = 0; step < size; step++)
            MPI_Put(&value, 1, MPI_LONG, peers[step], me * ROUNDS * PES + round * PES + step, 1, MPI_LONG, win);
    }
    MPI_Win_fence(0, win);
    pcntr_phase_end();
}

static MPI_Win allocate(MPI_Comm comm)
{
    long *memory;
    MPI_Win win;
    MPI_Win_allocate(sizeof(long) * PES * ROUNDS * PES, sizeof(long), MPI_INFO_NULL, comm, (void *)&memory, &win);
    return win;
}

/* One half at a time: Open MPI 4.1 gives both the same shared-memory file, and one removes it under the other. */
static MPI_Win allocate_in_turn(MPI_Comm half, int colour)
{
    MPI_Win win = MPI_WIN_NULL;
    for (int turn = 0; turn < 2; turn++) {
        if (turn == colour)
            win = allocate(half);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return win;
}

int main(int argc, char **argv)
{
    int me, size;
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK_EQUAL(size, PES);
    /* The keys shuffle the ranks, so that a rotation of them is no rotation of the world's. */
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, me ^ (me >> 1 & 2), &half);
    MPI_Win world = allocate(MPI_COMM_WORLD), unregistered = allocate(MPI_COMM_WORLD);
    MPI_Win halves = allocate_in_turn(half, me % 2);
    start_collect();
    register_window(world);
    register_window(halves);

    pcntr_phase_begin("all-to-all");
    exchange("round-robin", MPI_COMM_WORLD, world);
    exchange("incast", MPI_COMM_WORLD, world);
    exchange("permuted", MPI_COMM_WORLD, world);
    pcntr_phase_end();
    exchange("halves", half, halves);
    exchange("random", MPI_COMM_WORLD, world);
    exchange("neighbours", MPI_COMM_WORLD, world);
    exchange("unregistered", MPI_COMM_WORLD, unregistered);
    MPI_Pcontrol(0);
    exchange("paused", MPI_COMM_WORLD, world);
    exchange("resumed", MPI_COMM_WORLD, world);

    stop_collect();
    MPI_Win_free(&world);
    MPI_Win_free(&halves);
    MPI_Win_free(&unregistered);
    MPI_Comm_free(&half);
    MPI_Finalize();
    return 0;
}
