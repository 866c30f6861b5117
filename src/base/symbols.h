/* Finding the runtime. pcntr's libraries link against none, so that any process can inherit the preload. */
#ifndef PCNTR_SYMBOLS_H
#define PCNTR_SYMBOLS_H

#include <dlfcn.h>

#include "base/cell.h"

/* Whether the address lies in one of pcntr's shared libraries. */
bool pcntr_is_ours(const void *symbol);

/* Searches every loaded library but pcntr's, those that dlopen loaded privately too. NULL if none has it. */
void *pcntr_search_libraries(const char *name);

/* A variable of the runtime, as the program sees it. NULL if there is none. */
void *pcntr_find_variable(const char *name);

/* The function that the program would have called without pcntr. Inline, since RTLD_NEXT goes by its caller. */
static inline void *pcntr_find_next(const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);
    return symbol ? symbol : pcntr_search_libraries(name);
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
