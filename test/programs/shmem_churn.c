/* usage: shmem_churn ROUNDS
 * Each round makes a context, puts through it and destroys it. PE 0 prints its peak memory in kB at the end. */
#include <shmem.h>

#include "check.h"

static long inbox;

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    shmem_init();
    int me = shmem_my_pe();
    for (long round = number(argv[1]); round > 0; round--) {
        shmem_ctx_t context;
        CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_SERIALIZED, &context), 0);
        shmem_ctx_long_p(context, &inbox, round, (me + 1) % shmem_n_pes());
        shmem_ctx_quiet(context);
        shmem_ctx_destroy(context);
    }
    shmem_finalize();
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (me == 0 && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("memory %ld\n", number(line + 6));
    fclose(status);
    return 0;
}
