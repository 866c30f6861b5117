/* A lock for a few stores, where a mutex would cost more than they do. It does nothing unless threads are `concurrent`.
 */
#ifndef PCNTR_MPI_SPIN_H
#define PCNTR_MPI_SPIN_H

#include "base/cell.h"

#pragma GCC visibility push(hidden)

PCNTR_INLINE bool pcntr_spin_try(bool *is_held, bool concurrent)
{
    return PCNTR_LIKELY(!concurrent) || PCNTR_LIKELY(!__atomic_exchange_n(is_held, true, __ATOMIC_ACQUIRE));
}

__attribute__((cold)) void pcntr_spin_await(bool *is_held);

PCNTR_INLINE void pcntr_spin_lock(bool *is_held, bool concurrent)
{
    if (!pcntr_spin_try(is_held, concurrent))
        pcntr_spin_await(is_held);
}

PCNTR_INLINE void pcntr_spin_unlock(bool *is_held, bool concurrent)
{
    if (PCNTR_UNLIKELY(concurrent))
        PCNTR_STORE(*is_held, false);
}

#pragma GCC visibility pop

#endif
