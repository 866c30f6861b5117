/* usage: mpi_spawn [COMMAND...]
 * Spawns two ranks of the command, which runs this program again. A parent makes 3 barriers and a child 5. */
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Comm others;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&others);
    int barriers = others == MPI_COMM_NULL ? 3 : 5;
    if (others == MPI_COMM_NULL)
        MPI_Comm_spawn(argv[1], argv + 2, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
    while (barriers-- > 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_disconnect(&others);
    MPI_Finalize();
    return 0;
}
