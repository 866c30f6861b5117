/* A plug-in. Built twice, with -DSTEP=first_step and other_step, it has the same code at the same offsets. */
#include <mpi.h>

#ifndef STEP
#define STEP first_step
#endif

void STEP(MPI_Win window, int puts, void (*put_in_host)(MPI_Win))
{
    static const int one = 1;
    for (int put = 0; put < puts; put++) {
        MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        put_in_host(window);
    }
    MPI_Win_flush(0, window);
}
