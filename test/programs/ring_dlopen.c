/* ring_dlopen LIBRARY: the ring in a program that is not linked with MPI and asks the library's handle for each call.
 */
#include <dlfcn.h>
#include <mpi.h>

#include "check.h"

static void *library;

static void *find(const char *name)
{
    void *symbol = dlsym(library, name);
    CHECK(symbol && !dlerror());
    return symbol;
}

#define CALL(function) ((__typeof__(&(function)))find(#function))

#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)find(#global))
#endif

int main(int argc, char **argv)
{
    CHECK(dlsym(RTLD_NEXT, "malloc") && dlsym(RTLD_DEFAULT, "puts") && !dlsym(RTLD_DEFAULT, "MPI_Comm_rank"));
    CHECK(dlerror());
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    CHECK(library && !dlsym(library, "MPI_Nothing") && dlerror());
    CALL(MPI_Init)(&argc, &argv);
    int rank;
    long *memory, value = 1;
    MPI_Win window;
    CALL(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    CALL(MPI_Win_allocate)(sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    CALL(MPI_Win_fence)(0, window);
    __typeof__(&MPI_Put) put = CALL(MPI_Put);
    for (int repeat = 0; repeat < 1000; repeat++)
        put(&value, 1, MPI_LONG, 1 - rank, 0, 1, MPI_LONG, window);
    CALL(MPI_Win_fence)(0, window);
    CALL(MPI_Win_free)(&window);
    CALL(MPI_Finalize)();
    return dlclose(library);
}
