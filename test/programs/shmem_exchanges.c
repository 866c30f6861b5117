/* shmem_exchanges ORDER ROUNDS REPEATS: in each round, REPEATS gets from every other PE, a quiet, and as many
 * puts. ORDER is incast, or else round-robin. */
#include <shmem.h>

#include "check.h"

static int peer_at(int step, int is_incast)
{
    return is_incast ? step - (step <= shmem_my_pe()) : (shmem_my_pe() + step) % shmem_n_pes();
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    shmem_init();
    int is_incast = is(argv[1], "incast");
    long repeats = number(argv[3]), *memory = shmem_calloc(2, sizeof *memory), fetched, sent = 1;
    for (long round = number(argv[2]); round > 0; round--) {
        shmem_barrier_all();
        for (long at = 0; at < (shmem_n_pes() - 1) * repeats; at++)
            shmem_long_get_nbi(&fetched, memory, 1, peer_at((int)(1 + at / repeats), is_incast)); /* reads */
        shmem_quiet();
        for (long at = 0; at < (shmem_n_pes() - 1) * repeats; at++)
            shmem_long_put_nbi(memory + 1, &sent, 1, peer_at((int)(1 + at / repeats), is_incast)); /* writes */
        shmem_barrier_all();
    }
    shmem_finalize();
    return 0;
}
