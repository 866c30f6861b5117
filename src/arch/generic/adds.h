#include "base/cell.h"

PCNTR_INLINE void pcntr_add(uint64_t *cell, uint64_t amount)
{
    PCNTR_STORE(*cell, __atomic_load_n(cell, __ATOMIC_RELAXED) + amount);
}

PCNTR_INLINE uint64_t pcntr_plus(uint64_t value, const uint64_t *cell)
{
    return value + PCNTR_LOAD(*cell);
}

PCNTR_INLINE void pcntr_set_bits(uintptr_t *cell, uintptr_t bits)
{
    PCNTR_STORE(*cell, __atomic_load_n(cell, __ATOMIC_RELAXED) | bits);
}

PCNTR_INLINE bool pcntr_differs(const uintptr_t *cell, uintptr_t value)
{
    return __atomic_load_n(cell, __ATOMIC_RELAXED) != value;
}

PCNTR_INLINE bool pcntr_is_below(const uint64_t *cell, uint64_t value)
{
    return __atomic_load_n(cell, __ATOMIC_RELAXED) < value;
}

PCNTR_INLINE bool pcntr_count_down(int64_t *cell)
{
    int64_t left = __atomic_load_n(cell, __ATOMIC_RELAXED) - 1;
    __atomic_store_n(cell, left, __ATOMIC_RELAXED);
    return left < 0;
}

PCNTR_INLINE uint64_t pcntr_top_bit(uint64_t value)
{
    return 63 - (uint64_t)__builtin_clzll(value);
}
