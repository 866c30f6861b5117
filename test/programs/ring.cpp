// The ring in C++, through the public header.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <shmemx/mpi_pcntr.h>

#include <vector>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    std::vector<long> memory(1), values(1000, rank);
    MPI_Win window;
    MPI_Win_create(memory.data(), sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    for (const long &value : values)
        MPI_Put(&value, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, window);
    MPI_Win_fence(0, window);
    uint64_t completed = 0;
    MPIX_Pcntr_get_completed_write(window, &completed);
    MPI_Win_free(&window);
    MPI_Finalize();
    return completed == values.size() ? 0 : 1;
}
