/* Transfers from its own line, and through a function that two lines call. It knows nothing of pcntr. */
#include <shmem.h>

#include "check.h"

static long *inbox;
static long puts_made;

__attribute__((noinline)) static void put_to_next(void)
{
    shmem_long_p(inbox, puts_made, (shmem_my_pe() + 1) % shmem_n_pes()); /* site: put */
    puts_made++;
}

int main(void)
{
    shmem_init();
    inbox = shmem_malloc(sizeof *inbox);
    while (puts_made < 10)
        put_to_next(); /* site: few */
    shmem_fence();
    while (puts_made < 30)
        put_to_next(); /* site: many */
    shmem_barrier_all();
    CHECK(shmem_long_g(inbox, 0) < puts_made); /* site: get */
    shmem_finalize();
    return 0;
}
