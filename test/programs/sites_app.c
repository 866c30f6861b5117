/* sites_app PUTS: transfers from its own lines, from an inlined function and through a middleware. It needs 4 ranks. */
#include "check.h"
#include "sites_middleware.h"

enum { RANKS = 4 };

int main(int argc, char **argv)
{
    static long values[512], fetched[2];
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int next = (rank + 1) % RANKS;
    long *memory;
    MPI_Win window;
    MPI_Win_allocate(2 * sizeof values, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(0, window);

#pragma GCC unroll 2
    for (int target = 0; target < RANKS; target++)
        MPI_Accumulate(values, 4, MPI_LONG, target, 600, 4, MPI_LONG, MPI_SUM, window); /* site: unrolled */

    inlined_get(&fetched[0], next, window); /* site: first get */
    inlined_get(&fetched[1], rank, window); /* site: second get */

    for (long put = number(argv[1]); put > 0; put--)
        layer_put(values, 1, next, window); /* site: small puts */
    for (int put = 0; put < 10; put++)
        layer_put(values, 512, next, window); /* site: large puts */

    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
