/* mpi_tools before|during|never: a program that starts MPI's tool interface then, and prints what it sees of it. */
#include <mpi.h>

#include "check.h"

static int me;

static void exchange(void)
{
    int value = 0;
    for (int round = 0; round < 4; round++) {
        MPI_Sendrecv_replace(&value, 1, MPI_INT, !me, 0, !me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        sleep_ms(5);
    }
}

static void look(void)
{
    int controls = -1, performance = -1, level = -1;
    int result = MPI_T_cvar_get_num(&controls);
    MPI_T_pvar_get_num(&performance);
    MPI_Query_thread(&level);
    if (me == 0)
        printf("started %d, %d control and %d performance variables, level %d\n", result == MPI_SUCCESS, controls,
               performance, level);
}

int main(int argc, char **argv)
{
    int provided;
    if (is(argv[1], "before"))
        MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    exchange();
    look();
    if (is(argv[1], "during"))
        MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    exchange();
    look();
    /* Open MPI 4.1 crashes, even bare, unless the tool interface ends first, and MPICH frees variables with it. */
#ifndef OPEN_MPI
    MPI_Finalize();
#endif
    if (!is(argv[1], "never"))
        CHECK_EQUAL(MPI_T_finalize(), MPI_SUCCESS);
#ifdef OPEN_MPI
    MPI_Finalize();
#endif
    return 0;
}
