/* For 2 PEs: shmem_pe_quiet completes the operations to the PEs that it names. With -DLIBRARY this is that function,
 * for a runtime older than OpenSHMEM 1.6. */
#include <shmem.h>

void shmem_pe_quiet(const int *pes, size_t count);

#ifdef LIBRARY
void shmem_pe_quiet(const int *pes, size_t count)
{
    (void)pes, (void)count;
    shmem_quiet();
}
#else
#include <shmemx/pcntr.h>

#include "check.h"

#define EXPECT(writes, deliveries, reads)                                                                              \
    do {                                                                                                               \
        pcntr_counters_t counters;                                                                                     \
        CHECK_EQUAL(shmemx_pcntr_read(SHMEM_CTX_DEFAULT, PCNTR_LAYER_CALL, &counters), PCNTR_SUCCESS);                 \
        CHECK_EQUAL(counters.completed_write, writes);                                                                 \
        CHECK_EQUAL(counters.delivered_write, deliveries);                                                             \
        CHECK_EQUAL(counters.completed_read, reads);                                                                   \
    } while (0)

static void issue(int pe, int each)
{
    static long cells[3];
    for (int at = 0; at < each; at++) {
        shmem_long_put_nbi(cells, cells + 2, 1, pe);
        shmem_long_get_nbi(cells + 1, cells + 2, 1, pe);
        shmem_long_p(cells, 1, pe);
    }
}

int main(void)
{
    const int pes[] = {0, 1};
    shmem_init();
    issue(0, 1000);
    issue(1, 7);
    shmem_pe_quiet(pes, 0);
    EXPECT(1007, 0, 0);
    shmem_pe_quiet(pes + 1, 1);
    shmem_pe_quiet(pes + 1, 1);
    EXPECT(1014, 14, 7);
    shmem_quiet();
    issue(1, 5);
    shmem_pe_quiet(pes, 1);
    EXPECT(2019, 2014, 1007);
    issue(0, 1);
    shmem_pe_quiet(pes, 2);
    EXPECT(2026, 2026, 1013);
    shmem_finalize();
    return 0;
}
#endif
