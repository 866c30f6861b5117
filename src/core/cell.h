/* Words that one thread writes while others read. None of these locks the bus. */
#ifndef PCNTR_CELL_H
#define PCNTR_CELL_H

#include <stdbool.h>
#include <stdint.h>

#define PCNTR_INLINE static inline __attribute__((always_inline))
#define PCNTR_EXPORT __attribute__((visibility("default")))
#define PCNTR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PCNTR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PCNTR_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define PCNTR_CALLER() ((uintptr_t)__builtin_extract_return_addr(__builtin_return_address(0)))

enum { PCNTR_CACHE_LINE = 64 };

#define PCNTR_LOAD(cell) __atomic_load_n(&(cell), __ATOMIC_ACQUIRE)
#define PCNTR_STORE(cell, value) __atomic_store_n(&(cell), (value), __ATOMIC_RELEASE)

/* Walks a list that may be growing at its head. */
#define PCNTR_EACH(item, head) for (__auto_type item = PCNTR_LOAD(head); (item); (item) = (item)->next)

#if defined(__x86_64__) && defined(__GCC_ASM_FLAG_OUTPUTS__) && !defined(__SANITIZE_THREAD__) &&                       \
    !defined(__SANITIZE_ADDRESS__) && !defined(__clang_analyzer__)
#define PCNTR_X86_64_ASSEMBLY 1

/* Compilers spend a separate load and store on each atomic access, where one instruction does the same. */

PCNTR_INLINE void pcntr_add(uint64_t *cell, uint64_t amount)
{
    __asm__ volatile("addq %1, %0" : "+m"(*cell) : "er"(amount));
}

PCNTR_INLINE bool pcntr_differs(const uintptr_t *cell, uintptr_t value)
{
    bool differs;
    __asm__ volatile("cmpq %2, %1" : "=@ccne"(differs) : "m"(*cell), "er"(value));
    return differs;
}

PCNTR_INLINE bool pcntr_count_down(int64_t *cell)
{
    bool ran_out;
    __asm__ volatile("subq $1, %0" : "+m"(*cell), "=@ccs"(ran_out));
    return ran_out;
}

#else

PCNTR_INLINE void pcntr_add(uint64_t *cell, uint64_t amount)
{
    PCNTR_STORE(*cell, __atomic_load_n(cell, __ATOMIC_RELAXED) + amount);
}

PCNTR_INLINE bool pcntr_differs(const uintptr_t *cell, uintptr_t value)
{
    return __atomic_load_n(cell, __ATOMIC_RELAXED) != value;
}

PCNTR_INLINE bool pcntr_count_down(int64_t *cell)
{
    int64_t left = __atomic_load_n(cell, __ATOMIC_RELAXED) - 1;
    __atomic_store_n(cell, left, __ATOMIC_RELAXED);
    return left < 0;
}

#endif

/* How far a wrapping counter is ahead of another; 0 if it is behind. */
PCNTR_INLINE uint64_t pcntr_ahead(uint64_t counter, uint64_t other)
{
    return (int64_t)(counter - other) > 0 ? counter - other : 0;
}

PCNTR_INLINE uint64_t pcntr_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

PCNTR_INLINE uint64_t pcntr_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

#endif
