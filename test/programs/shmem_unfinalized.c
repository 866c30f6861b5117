/* Puts once, and leaves finalizing to the library. */
#include <shmem.h>

int main(void)
{
    static long cell;
    shmem_init();
    shmem_long_p(&cell, 1, !shmem_my_pe());
    shmem_barrier_all();
    return 0;
}
