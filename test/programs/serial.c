/* A serial program that asks in three ways whether it has a runtime. With -DSTUBS it is the stubs instead, and with
 * -DCALLS_STUBS it calls them. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef CALLS_STUBS
#define MAYBE
#else
#define MAYBE __attribute__((weak))
#endif

MAYBE int MPI_Init(int *argc, char ***argv);
MAYBE int MPI_Barrier(int communicator);
MAYBE int MPI_Pcontrol(int level, ...);
MAYBE int MPI_Finalize(void);
MAYBE void mpi_barrier_(const int *communicator, int *error);
MAYBE void shmem_init(void);
MAYBE double shmem_double_g(const double *source, int pe);
MAYBE void shmem_quiet(void);
MAYBE void shmem_finalize(void);

#ifdef STUBS
#define STUB(signature, result)                                                                                        \
    signature                                                                                                          \
    {                                                                                                                  \
        printf("%s\n", __func__);                                                                                      \
        return result;                                                                                                 \
    }
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */
STUB(int MPI_Init(int *argc, char ***argv), 0)
STUB(int MPI_Barrier(int communicator), 0)
STUB(int MPI_Pcontrol(int level, ...), 0)
STUB(int MPI_Finalize(void), 0)
STUB(void mpi_barrier_(const int *communicator, int *error), )
STUB(void shmem_init(void), )
STUB(double shmem_double_g(const double *source, int pe), *source)
STUB(void shmem_quiet(void), )
STUB(void shmem_finalize(void), )
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
#endif

#if !defined(STUBS) || defined(CALLS_STUBS)

#define CALL(function, ...)                                                                                            \
    do {                                                                                                               \
        __auto_type volatile found = function;                                                                         \
        if (found)                                                                                                     \
            found(__VA_ARGS__);                                                                                        \
    } while (0)

int main(void)
{
    const char *const names[] = {"MPI_Init", "PMPI_Init", "mpi_send_", "shmem_init"};
    double value = 1;
    int zero = 0;
    CALL(MPI_Barrier, 0);
    CALL(MPI_Init, NULL, NULL);
    CALL(MPI_Barrier, 0);
    CALL(mpi_barrier_, &zero, &zero);
    CALL(MPI_Pcontrol, 1);
    CALL(MPI_Finalize);
    CALL(shmem_init);
    CALL(shmem_double_g, &value, 0);
    CALL(shmem_quiet);
    CALL(shmem_finalize);
    for (size_t at = 0; at < sizeof names / sizeof *names; at++) {
        int anywhere = dlsym(RTLD_DEFAULT, names[at]) != NULL;
        int explained = dlerror() != NULL;
        printf("%s %d %d %d\n", names[at], anywhere, explained, dlsym(dlopen(NULL, RTLD_LAZY), names[at]) != NULL);
    }
    return 0;
}

#endif
