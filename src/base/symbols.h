/* Finding the runtime. pcntr's libraries link against none, so that any process can inherit the preload. A
 * library in which something is found stays loaded. */
#ifndef PCNTR_SYMBOLS_H
#define PCNTR_SYMBOLS_H

#include <dlfcn.h>

#include "base/cell.h"

/* Whether the address lies in one of pcntr's shared libraries. */
bool pcntr_is_ours(const void *symbol);

/* Searches every loaded library but pcntr's, those that dlopen loaded privately too. NULL if none has it. */
void *pcntr_search_libraries(const char *name);

/* A variable or function, as the program sees it. NULL if there is none. */
void *pcntr_find_first(const char *name);

/* As pcntr_search_libraries, but those that come after the one that holds the address are searched first. */
void *pcntr_find_after(const void *address, const char *name);

/* The first definition in a library whose name begins with one of `prefixes`. It may be unloaded later. */
void *pcntr_find_in(const char *const *prefixes, const char *name);

/* The function that the program would have called without pcntr. NULL if there is none. */
static inline void *pcntr_find_next(const char *name)
{
    static const char in_this_library;
    return pcntr_find_after(&in_this_library, name);
}

/* The same, kept in `slot` once it is found. NULL if no library has it: a program without a runtime can still reach a
 * wrapper, through a weak reference. */
static inline void *pcntr_resolve(void **slot, const char *name)
{
    void *symbol = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (PCNTR_LIKELY(symbol))
        return symbol;
    symbol = pcntr_find_next(name);
    __atomic_store_n(slot, symbol, __ATOMIC_RELAXED);
    return symbol;
}

#endif
