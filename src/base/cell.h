/* Compiler attributes, and access to words that one thread writes while others read. */
#ifndef PCNTR_CELL_H
#define PCNTR_CELL_H

#include <stdbool.h>
#include <stdint.h>

#define PCNTR_INLINE static inline __attribute__((always_inline))
#define PCNTR_EXPORT __attribute__((visibility("default")))
/* A fast path then spans few lines, and is not moved across one by the code that is linked before it. */
#define PCNTR_STARTS_LINE __attribute__((aligned(64)))
/* For what a sanitizer reaches through dlsym while it starts, before its checks and its string functions work. */
#define PCNTR_UNCHECKED __attribute__((no_sanitize("address", "thread")))
#define PCNTR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PCNTR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PCNTR_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define PCNTR_CALLER() ((uintptr_t)__builtin_extract_return_addr(__builtin_return_address(0)))

enum { PCNTR_CACHE_LINE = 64 };

#define PCNTR_LOAD(cell) __atomic_load_n(&(cell), __ATOMIC_ACQUIRE)
#define PCNTR_STORE(cell, value) __atomic_store_n(&(cell), (value), __ATOMIC_RELEASE)

/* Walks a list that may be growing at its head. */
#define PCNTR_EACH(item, head) for (__auto_type item = PCNTR_LOAD(head); (item); (item) = (item)->next)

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

/* `value` times a fraction of at most 1, rounded down. Floating point would raise the program's exception flags. */
PCNTR_INLINE uint64_t pcntr_share(uint64_t value, uint64_t part, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)value * part / whole);
}

#endif
