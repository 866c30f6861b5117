/* One line puts to PE 1 for a long time, then to both PEs in turn, then to PE 0. It knows nothing of pcntr. */
#include <shmem.h>

enum { STAGE = 10000 };

int main(void)
{
    shmem_init();
    long *inbox = shmem_malloc(sizeof *inbox);
    for (volatile int made = 0; made < 4 * STAGE; made++)
        shmem_long_p(inbox, 1, made < 2 * STAGE ? 1 : made < 3 * STAGE ? made % 2 : 0);
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
