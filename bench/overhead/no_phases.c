/* Stands in for pcntr when the examples are built as programs that know nothing of it. */
#include <shmemx/pcntr_collect.h>

int pcntr_phase_begin(const char *name)
{
    (void)name;
    return PCNTR_ESTATE;
}

int pcntr_phase_end(void)
{
    return PCNTR_ESTATE;
}
