/* shmem_endings global_exit|return|start_pes: three puts, and then no call of finalize. */
#include <shmem.h>

#include "check.h"

static long remote;

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (is(argv[1], "start_pes"))
        start_pes(0);
    else
        shmem_init();
    for (int put = 0; put < 3; put++)
        shmem_long_p(&remote, put, (shmem_my_pe() + 1) % shmem_n_pes());
    shmem_barrier_all();
    if (is(argv[1], "global_exit") && shmem_my_pe() == 0)
        shmem_global_exit(4);
    shmem_barrier_all();
    return 0;
}
