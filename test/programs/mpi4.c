/* The ring in MPI 4: from a session, with no MPI_COMM_WORLD, and with large counts. */
#include <mpi.h>

#include "check.h"

int main(void)
{
#if MPI_VERSION >= 4
    MPI_Session session;
    MPI_Group world;
    MPI_Comm communicator;
    MPI_Win window;
    int rank, size;
    long *memory, values[3] = {0}, fetched[3];
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Comm_create_from_group(world, "ring", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicator);
    MPI_Comm_rank(communicator, &rank);
    MPI_Comm_size(communicator, &size);
    MPI_Datatype pair;
    MPI_Type_contiguous_c(2, MPI_LONG, &pair);
    MPI_Type_commit(&pair);

    MPI_Win_allocate_c(8 * sizeof(long), sizeof(long), MPI_INFO_NULL, communicator, &memory, &window);
    MPI_Win_fence(0, window);
    for (int repeat = 0; repeat < 1000; repeat++)
        MPI_Put_c(values, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, window);
    MPI_Accumulate_c(values, 1, pair, (rank + 1) % size, 1, 1, pair, MPI_SUM, window);
    MPI_Get_c(fetched, 3, MPI_LONG, (rank + 1) % size, 4, 3, MPI_LONG, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_Type_free(&pair);
    MPI_Comm_free(&communicator);
    MPI_Group_free(&world);
    MPI_Session_finalize(&session);
#else
    print_line("no MPI 4");
#endif
    return 0;
}
