/* polling STEPS: a ring of ranks that work while a message is on its way. After every few hundred nanoseconds of work
 * each one tests its receive and probes for a request to stop, as codes with dynamic load balancing do. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { POLLS_PER_STEP = 200, WORK_PER_POLL = 300, DATA_TAG = 0, STOP_TAG = 1 };

static double work(double value)
{
    for (int turn = 0; turn < WORK_PER_POLL; turn++)
        value = value * 0.999 + 1;
    return value;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    double value = 0, arrived = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (long steps = strtol(argv[1], NULL, 10); steps > 0; steps--) {
        MPI_Request request;
        MPI_Irecv(&arrived, 1, MPI_DOUBLE, (rank + ranks - 1) % ranks, DATA_TAG, MPI_COMM_WORLD, &request);
        for (int poll = 0, has_arrived = 0, stops = 0; poll < POLLS_PER_STEP && !stops; poll++) {
            value = work(value);
            if (!has_arrived)
                MPI_Test(&request, &has_arrived, MPI_STATUS_IGNORE);
            MPI_Iprobe(MPI_ANY_SOURCE, STOP_TAG, MPI_COMM_WORLD, &stops, MPI_STATUS_IGNORE);
        }
        MPI_Send(&value, 1, MPI_DOUBLE, (rank + 1) % ranks, DATA_TAG, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        value = (value + arrived) / 2;
    }
    if (rank == 0)
        printf("%f\n", value);
    return MPI_Finalize();
}
