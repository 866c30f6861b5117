/* Calls MPI_Pcontrol, or shmem_pcontrol with -DSHMEM, with more arguments than registers hold. With -DTOOL it is a
 * tool that prints them. */
#include <stdarg.h>
#include <stdio.h>

#ifdef SHMEM
#include <shmem.h>
#define START() shmem_init()
#define END() shmem_finalize()
#define SYMBOL "shmem_pcontrol"
#else
#include <mpi.h>
#define START() MPI_Init(NULL, NULL)
#define END() MPI_Finalize()
#define SYMBOL "MPI_Pcontrol"
#endif

int control(int level, const char *format, ...) __asm__(SYMBOL);

#ifdef TOOL
int control(int level, const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    printf("level %d ", level);
    vprintf(format, rest);
    va_end(rest);
    return 0;
}
#else
int main(void)
{
    START();
    for (int level = -1; level <= 1; level++)
        control(level, "%s %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g %d\n", "solve", 1, 2, 3, 4, 5, 6, 0.5, 1.5, 2.5,
                3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 7);
    END();
    return 0;
}
#endif
