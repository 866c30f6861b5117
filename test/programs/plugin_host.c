/* plugin_host DIRECTORY (LIBRARY FUNCTION PUTS)...: loads, runs and closes each plug-in, and then leaves the directory.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

static void put_in_host(MPI_Win window)
{
    static const int one = 1;
    MPI_Accumulate(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, window);
}

int main(int argc, char **argv)
{
    int *memory;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    if (chdir(argv[1]) != 0)
        return 1;
    for (int at = 2; at + 2 < argc; at += 3) {
        void *plugin = dlopen(argv[at], RTLD_NOW);
        void (*step)(MPI_Win, int, void (*)(MPI_Win)) = dlsym(plugin, argv[at + 1]);
        step(window, (int)strtol(argv[at + 2], NULL, 10), put_in_host);
        dlclose(plugin);
    }
    if (chdir("/") != 0)
        return 1;
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
