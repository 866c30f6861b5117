/* shmem_stages STOP RELEASE: each PE puts to the next until the file STOP exists. Then PE 0 stays outside the library
 * until RELEASE exists, with 7 puts pending, while the others hang in a barrier. */
#include <shmem.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    shmem_init();
    /* A put to static memory can wait for its target to enter the library; one to the heap does not. */
    long *memory = shmem_malloc(sizeof *memory), value = 1;
    int next = (shmem_my_pe() + 1) % shmem_n_pes();
    while (access(argv[1], F_OK) != 0) {
        shmem_long_p(memory, value, next);
        sleep_ms(2);
    }
    shmem_quiet();
    if (shmem_my_pe() == 0) {
        for (int put = 0; put < 7; put++)
            shmem_long_put_nbi(memory, &value, 1, next);
        while (access(argv[2], F_OK) != 0)
            sleep_ms(10);
    }
    shmem_barrier_all(); /* hangs here */
    shmem_finalize();
    return 0;
}
