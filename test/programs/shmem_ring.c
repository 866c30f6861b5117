/* shmem_ring PUTS: each PE puts PUTS longs to the next and gets one from it. It knows nothing of pcntr. */
#include <shmem.h>

#include "check.h"

static long memory[2];

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    long value = me;
    for (long put = number(argv[1]); put > 0; put--)
        shmem_putmem_nbi(&memory[0], &value, sizeof value, (me + 1) % pes);
    shmem_long_g(&memory[1], (me + 1) % pes);
    shmem_barrier_all();

    CHECK_EQUAL(memory[0], (me + pes - 1) % pes);
    if (me == 0)
        print_line("ring done");
    shmem_finalize();
    return 0;
}
