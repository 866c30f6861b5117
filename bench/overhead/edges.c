/* As a program, it times MPI_Init and MPI_Finalize from outside. Built with -DINNER and preloaded behind a tool, it
 * times them from inside. The difference is the tool's. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

#ifdef INNER

static double inside_ms;

int MPI_Init(int *argc, char ***argv)
{
    inside_ms = -now_ms();
    int result = PMPI_Init(argc, argv);
    inside_ms += now_ms();
    return result;
}

int MPI_Finalize(void)
{
    inside_ms -= now_ms();
    int result = PMPI_Finalize();
    inside_ms += now_ms();
    return result;
}

__attribute__((destructor)) static void print_inside(void)
{
    printf("inside %f\n", inside_ms);
}

#else

int main(int argc, char **argv)
{
    double outside_ms = -now_ms();
    MPI_Init(&argc, &argv);
    outside_ms += now_ms();
    long *memory, value = 1;
    MPI_Win window;
    MPI_Win_allocate(sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    outside_ms -= now_ms();
    MPI_Finalize();
    printf("outside %f\n", outside_ms + now_ms());
    return 0;
}

#endif
