/* fabric_getters SHARED: reads the fabric layer of a window through pcntr, linked in. SHARED is what `shared` must be.
 */
#include <shmemx/mpi_pcntr.h>

#include "check.h"

enum { PUTS = 25 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    long memory[2], value = 1, fetched;
    MPI_Win window;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    CHECK_EQUAL(start_collect(), PCNTR_SUCCESS);
    CHECK_EQUAL(register_window(window), PCNTR_SUCCESS);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int put = 0; put < PUTS; put++)
        MPI_Put(&value, 1, MPI_LONG, !rank, 0, 1, MPI_LONG, window);
    MPI_Get(&fetched, 1, MPI_LONG, !rank, 1, 1, MPI_LONG, window);
    MPI_Win_flush_all(window);
    MPI_Barrier(MPI_COMM_WORLD);

    pcntr_counters_t fabric;
    uint64_t target;
    CHECK_EQUAL(MPIX_Pcntr_read(window, PCNTR_LAYER_FABRIC, &fabric), PCNTR_SUCCESS);
    CHECK_EQUAL(fabric.shared, number(argv[1]));
    CHECK_EQUAL(fabric.known, 511 & ~PCNTR_KNOWN_DELIVERED_WRITE);
    CHECK_EQUAL(fabric.issued_write, PUTS);
    CHECK_EQUAL(fabric.completed_write, PUTS);
    CHECK_EQUAL(fabric.completed_read, 1);
    CHECK_EQUAL(fabric.bytes_written, PUTS * sizeof value);
    CHECK_EQUAL(fabric.target, PUTS + 1);
    CHECK_EQUAL(MPIX_Pcntr_get_completed_target(&target), PCNTR_SUCCESS);
    CHECK_EQUAL(target, PUTS + 1);

    CHECK_EQUAL(stop_collect(), PCNTR_SUCCESS);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
