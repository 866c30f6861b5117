// mpi_throws throw|jump: an error handler leaves a send and a wait that way, and the program goes on. For 2 ranks.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <csetjmp>
#include <stdexcept>

#include "check.h"

static std::jmp_buf escape;
static bool jumps;
static int escapes;

// NOLINTNEXTLINE(readability-non-const-parameter)
static void leave(MPI_Comm *, int *, ...)
{
    if (jumps)
        std::longjmp(escape, 1);
    throw std::runtime_error("MPI");
}

template <typename Call> static void survive(Call call)
{
    if (setjmp(escape) == 0) {
        try {
            call();
            return;
        } catch (const std::runtime_error &) {
        }
    }
    escapes++;
}

int main(int argc, char **argv)
{
    static int out[8], in[8], me;
    static MPI_Request requests[2];
    int *memory;
    MPI_Win window;
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    jumps = is(argv[1], "jump");
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Comm_create_errhandler(leave, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);

    survive([] { MPI_Send(out, 1, MPI_INT, !me, -7, MPI_COMM_WORLD); });
    MPI_Irecv(in, 1, MPI_INT, !me, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Send(out, 2, MPI_INT, !me, 0, MPI_COMM_WORLD);
    survive([] { MPI_Wait(&requests[0], MPI_STATUS_IGNORE); });
    CHECK_EQUAL(escapes, 2);

    for (int round = 0; round < 100; round++) {
        MPI_Win_fence(0, window);
        MPI_Put(out, 1, MPI_INT, !me, 0, 1, MPI_INT, window); // site: put
        MPI_Win_fence(0, window);
        MPI_Irecv(in, 8, MPI_INT, !me, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, 3, MPI_INT, !me, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Errhandler_free(&handler);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
