// usage: compare_noise STEPS PUTS WORK
// Each step does WORK units of arithmetic, makes PUTS large puts, and fetches a few small values one by one.

#include <mpi.h>
#include <stdlib.h>

enum { BLOCK = 1 << 16, FETCHES = 400 };

static char block[BLOCK];

static void compute(long units)
{
    volatile double sum = 0;
    for (long unit = 0; unit < units; unit++)
        sum = sum * 0.5 + 1;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc != 4)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    long steps = strtol(argv[1], NULL, 10);
    long puts = strtol(argv[2], NULL, 10);
    long work = strtol(argv[3], NULL, 10);
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size;
    char *base = NULL;
    MPI_Win window;
    MPI_Win_allocate(2L * BLOCK, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_lock_all(0, window);
    for (long step = 0; step < steps; step++) {
        MPI_Barrier(MPI_COMM_WORLD); // before the work
        compute(work);
        for (long put = 0; put < puts; put++)
            MPI_Put(block, BLOCK, MPI_BYTE, next, 0, BLOCK, MPI_BYTE, window); // the large put
        MPI_Win_flush_all(window);
        for (int fetch = 0; fetch < FETCHES; fetch++) {
            long value = 0;
            MPI_Get(&value, 1, MPI_LONG, next, BLOCK, 1, MPI_LONG, window);
            MPI_Win_flush(next, window);
        }
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
