/* mpi.h, and the ways around what differs between MPI libraries. The shared library refers to no symbol of MPI at link
 * time. The static one, built without PIC, binds to PMPI_* directly, which also works where MPI is static too. */
#ifndef PCNTR_MPI_COMPAT_H
#define PCNTR_MPI_COMPAT_H

#include "config.h"

#include <mpi.h>

#include "core/symbols.h"

#ifdef PIC

/* The library's own PMPI_function. */
#define REAL(function)                                                                                                 \
    __extension__({                                                                                                    \
        static void *slot;                                                                                             \
        (__typeof__(&PMPI_##function))pcntr_resolve(&slot, "PMPI_" #function);                                         \
    })

/* What a wrapper of `symbol` forwards to: the next tool, or the library. */
#define PCNTR_DECLARE_NEXT(symbol) __attribute__((used)) static void *next_##symbol
#define PCNTR_NEXT(symbol, name) ((type_##name *)pcntr_resolve(&next_##symbol, #symbol))
#define PCNTR_KNOWN_NEXT(name) ((type_##name *)next_##name)

#ifdef OPEN_MPI
/* Its predefined handles are the addresses of variables. */
static inline void *pcntr_mpi_variable(void **slot, const char *name)
{
    if (!PCNTR_LOAD(*slot))
        PCNTR_STORE(*slot, pcntr_find_variable(name));
    return PCNTR_LOAD(*slot);
}

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global)                                                                           \
    __extension__({                                                                                                    \
        static void *variable;                                                                                         \
        (type) pcntr_mpi_variable(&variable, #global);                                                                 \
    })
#endif

#else

#define REAL(function) PMPI_##function
#define PCNTR_DECLARE_NEXT(symbol) extern type_##symbol next_##symbol __asm__("P" #symbol)
#define PCNTR_NEXT(symbol, name) next_##symbol
#define PCNTR_KNOWN_NEXT(name) next_##name

#endif

#ifdef OPEN_MPI
#define PCNTR_MPI_BUILT_FOR "Open MPI"
#else
#define PCNTR_MPI_BUILT_FOR "an MPI of the MPICH family"
#endif

/* Handles are pointers in one library and ints in another. */
#define PCNTR_HANDLE(handle) ((uintptr_t)(handle))

#endif
