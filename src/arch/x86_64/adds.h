/* Compilers spend a separate load and store on each atomic access, where one instruction does the same. */
#include "base/cell.h"

PCNTR_INLINE void pcntr_add(uint64_t *cell, uint64_t amount)
{
    __asm__ volatile("addq %1, %0" : "+m"(*cell) : "er"(amount));
}

PCNTR_INLINE uint64_t pcntr_plus(uint64_t value, const uint64_t *cell)
{
    __asm__ volatile("addq %1, %0" : "+r"(value) : "m"(*cell));
    return value;
}

PCNTR_INLINE void pcntr_set_bits(uintptr_t *cell, uintptr_t bits)
{
    __asm__ volatile("orq %1, %0" : "+m"(*cell) : "er"(bits) : "memory");
}

PCNTR_INLINE bool pcntr_differs(const uintptr_t *cell, uintptr_t value)
{
    bool differs;
    __asm__ volatile("cmpq %2, %1" : "=@ccne"(differs) : "m"(*cell), "er"(value));
    return differs;
}

PCNTR_INLINE bool pcntr_is_below(const uint64_t *cell, uint64_t value)
{
    bool is_below;
    __asm__ volatile("cmpq %2, %1" : "=@ccb"(is_below) : "m"(*cell), "er"(value));
    return is_below;
}

PCNTR_INLINE bool pcntr_count_down(int64_t *cell)
{
    bool ran_out;
    __asm__ volatile("subq $1, %0" : "+m"(*cell), "=@ccs"(ran_out));
    return ran_out;
}

PCNTR_INLINE uint64_t pcntr_top_bit(uint64_t value)
{
    __asm__("bsrq %0, %0" : "+r"(value) : : "cc");
    return value;
}
