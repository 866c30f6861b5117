/* The odd PEs, as a team, each put to the team's first member. Needs OpenSHMEM 1.5. */
#include <shmem.h>

#include "check.h"

int main(void)
{
#if SHMEM_MAJOR_VERSION * 100 + SHMEM_MINOR_VERSION >= 105
    static long remote, local;
    shmem_init();
    shmem_team_t odd;
    shmem_team_config_t config = {.num_contexts = 1};
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 2, shmem_n_pes() / 2, &config, SHMEM_TEAM_NUM_CONTEXTS, &odd);
    if (odd != SHMEM_TEAM_INVALID) {
        shmem_ctx_t ctx;
        CHECK_EQUAL(shmem_team_create_ctx(odd, 0, &ctx), 0);
        shmem_ctx_long_put_nbi(ctx, &remote, &local, 1, 0);
        shmem_team_destroy(odd);
    }
    shmem_finalize();
#else
    print_line("no teams");
#endif
    return 0;
}
