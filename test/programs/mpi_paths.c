/* mpi_paths assembly|c|slow SEED: the same random transfers through MPI_Put, MPI_Put_c or PMPI_Put and their like, for
 * which pcntr has a fast path in assembly, one in C and none. */
#include <mpi.h>

#include "check.h"

enum { WINDOWS = 3, MOST = 16, ROUNDS = 40, RUN = 500 };

#if MPI_VERSION >= 4

#define IN_THREE_FORMS(call, ...)                                                                                      \
    (form == 'a' ? MPI_##call(__VA_ARGS__) : form == 'c' ? MPI_##call##_c(__VA_ARGS__) : PMPI_##call(__VA_ARGS__))

int main(int argc, char **argv)
{
    static long out[MOST], in[MOST];
    int me, ranks;
    MPI_Win windows[WINDOWS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char form = argv[1][0];
    srandom((unsigned)(number(argv[2]) + me));
    for (int at = 0; at < WINDOWS; at++) {
        long *memory;
        MPI_Win_allocate(sizeof out, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &windows[at]);
        MPI_Win_lock_all(0, windows[at]);
    }
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Datatype type = random() % 4 ? MPI_LONG : MPI_INT;
        long call = random() % 3, in_turn = 1 + random() % WINDOWS;
        for (int step = 0; step < RUN; step++) {
            int count = (int)(random() % MOST), rank = random() % 50 ? (int)(random() % ranks) : MPI_PROC_NULL;
            MPI_Win window = windows[step % in_turn];
            if (call == 0)
                IN_THREE_FORMS(Put, out, count, type, rank, 0, count, type, window);
            else if (call == 1)
                IN_THREE_FORMS(Get, in, count, type, rank, 0, count, type, window);
            else
                IN_THREE_FORMS(Accumulate, out, count, type, rank, 0, count, type, MPI_SUM, window);
        }
        for (int at = 0; at < WINDOWS; at++)
            MPI_Win_flush_all(windows[at]);
    }
    for (int at = 0; at < WINDOWS; at++) {
        MPI_Win_unlock_all(windows[at]);
        MPI_Win_free(&windows[at]);
    }
    return MPI_Finalize();
}

#endif
