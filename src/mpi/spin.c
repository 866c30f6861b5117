#include "mpi/spin.h"

#include <sched.h>

#include "base/clock.h"

enum { SPINS = 64, YIELDS = 64 };

/* It sleeps in the end, since yielding does not let a holder of lower priority run. */
void pcntr_spin_await(bool *is_held)
{
    for (int tries = 0; PCNTR_LOAD(*is_held) || !pcntr_spin_try(is_held, true); tries += tries < SPINS + YIELDS) {
        if (tries == SPINS + YIELDS)
            clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = PCNTR_MICROSECOND}, NULL);
        else if (tries >= SPINS)
            sched_yield();
    }
}
