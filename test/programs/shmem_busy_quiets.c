/* Random transfers and quiets from a few busy sites, with long runs of empty quiets. After each call it checks the
 * counters against a model. It ends with a blocking get beside 1,000 pending ones, which is the peak. */
#include <shmemx/pcntr.h>

#include "counters.h"

enum { STRETCHES = 100, STRETCH = 300, LAST_GETS = 1000 };
enum step { PUT, GET, BLOCKING_PUT, BLOCKING_GET, QUIET };

static long *remote;

static pcntr_counters_t read_counters(shmem_ctx_t context)
{
    pcntr_counters_t counters;
    CHECK_EQUAL(shmemx_pcntr_read(context, PCNTR_LAYER_CALL, &counters), PCNTR_SUCCESS);
    return counters;
}

static __attribute__((noinline)) void take(enum step step)
{
    static long out, in, writes, reads, undelivered;
    if (step == PUT)
        shmem_long_put_nbi(remote, &out, 1, 0);
    else if (step == GET)
        shmem_long_get_nbi(&in, remote, 1, 0);
    else if (step == BLOCKING_PUT)
        shmem_long_put(remote, &out, 1, 0);
    else if (step == BLOCKING_GET)
        shmem_long_get(&in, remote, 1, 0);
    else
        shmem_quiet();
    writes = step == QUIET ? 0 : writes + (step == PUT);
    reads = step == QUIET ? 0 : reads + (step == GET);
    undelivered = step == QUIET ? 0 : undelivered + (step == PUT || step == BLOCKING_PUT);
    EXPECT_PENDING(SHMEM_CTX_DEFAULT, writes, reads, undelivered);
}

int main(void)
{
    shmem_init();
    remote = shmem_calloc(1, sizeof *remote);
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        long calls_per_transfer = random() % 2 ? 2 : STRETCH;
        for (int at = 0; at < STRETCH; at++)
            take(random() % calls_per_transfer ? QUIET : (enum step)(random() % QUIET));
    }
    take(QUIET);
    for (int at = 0; at < LAST_GETS; at++)
        take(GET);
    take(BLOCKING_GET);
    take(QUIET);
    shmem_finalize();
    return 0;
}
