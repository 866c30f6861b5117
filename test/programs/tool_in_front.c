/* A program that puts from two lines. With -DTOOL it is a profiling tool, which makes one put of its own at the end,
 * and with -DBOTH it is the two together. -DSHMEM is for OpenSHMEM. */
#include <dlfcn.h>
#include <stddef.h>

#ifdef SHMEM
#include <shmem.h>
#define PUT shmem_long_p
#define PUT_SIGNATURE(name) void name(long *to, long value, int pe)
#define PUT_ARGUMENTS to, value, pe
#define FINALIZE shmem_finalize
#define FINALIZE_SIGNATURE void shmem_finalize(void)
#define PUT_WITH(function) function(cell, 1, 0)
#else
#include <mpi.h>
#define PUT MPI_Put
#define PUT_SIGNATURE(name)                                                                                            \
    int name(const void *from, int count, MPI_Datatype type, int rank, MPI_Aint to, int to_count,                      \
             MPI_Datatype to_type, MPI_Win on)
#define PUT_ARGUMENTS from, count, type, rank, to, to_count, to_type, on
#define FINALIZE MPI_Win_unlock_all
#define FINALIZE_SIGNATURE int MPI_Win_unlock_all(MPI_Win window)
#define PUT_WITH(function) function(cell, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window)
#endif

#define QUOTE(name) #name
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, QUOTE(name)))

#ifdef BY_PMPI
#define NEXT_PUT PMPI_Put
#else
#define NEXT_PUT NEXT(PUT)
#endif

#ifdef SHMEM
static long *cell;
#else
static long cell[1];
#endif

#if defined(TOOL) || defined(BOTH)
static volatile long seen;

static __attribute__((noinline)) PUT_SIGNATURE(helper)
{
    NEXT_PUT(PUT_ARGUMENTS);
    seen++;
#ifndef SHMEM
    return MPI_SUCCESS;
#endif
}

/* In a library this jumps to the helper. In the executable that would leave no sign of a tool on the stack. */
#ifdef BOTH
__attribute__((optimize("no-optimize-sibling-calls")))
#endif
__attribute__((noipa)) PUT_SIGNATURE(PUT)
{
    return helper(PUT_ARGUMENTS);
}

__attribute__((noipa)) FINALIZE_SIGNATURE
{
#ifdef SHMEM
    cell = shmem_malloc(sizeof *cell);
#endif
    PUT_WITH(NEXT_PUT); /* site: own */
    seen++;
#ifdef SHMEM
    NEXT(FINALIZE)();
#else
    return NEXT(FINALIZE)(window);
#endif
}
#endif

#ifndef TOOL
int main(void)
{
#ifdef SHMEM
    shmem_init();
    cell = shmem_malloc(sizeof *cell);
#else
    long *memory;
    MPI_Win window;
    MPI_Init(NULL, NULL);
    MPI_Win_allocate(sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
#endif
    for (int round = 0; round < 1000; round++) {
        PUT_WITH(PUT); /* site: often */
        if (round % 10 == 0)
            PUT_WITH(PUT); /* site: seldom */
    }
#ifdef SHMEM
    shmem_finalize();
#else
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
#endif
    return 0;
}
#endif
