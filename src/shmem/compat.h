/* The OpenSHMEM library's header, and the ways around what differs between vendors. Nothing here refers to a symbol of
 * the library at link time. */
#ifndef PCNTR_SHMEM_COMPAT_H
#define PCNTR_SHMEM_COMPAT_H

#include "config.h"

#include <shmem.h>
#include <string.h>
#if HAVE_SHMEMX_H
#include <shmemx.h>
#endif

#include "base/symbols.h"

/* The runtime's own function, past pcntr's wrapper; NULL if no library defines it. */
#define REAL(function)                                                                                                 \
    __extension__({                                                                                                    \
        static void *slot;                                                                                             \
        (__typeof__(&(function)))pcntr_resolve(&slot, #function);                                                      \
    })

/* The address of a predefined handle; NULL in another vendor's library. */
#if PCNTR_SHMEM_HANDLES_ARE_VARIABLES
#define PCNTR_QUOTE(text) #text
#define PCNTR_PREDEFINED(type, handle) ((const type *)pcntr_find_first(PCNTR_QUOTE(handle)))
#else
#define PCNTR_PREDEFINED(type, handle) (&(const type){handle})
#endif

/* From what shmem_info_get_name gives, which for Open MPI is a web address. */
static inline const char *pcntr_shmem_vendor_name(const char *given)
{
    return strstr(given, "open-mpi") ? "Open MPI" : given;
}

/* Open MPI 5 declares teams, but they do nothing there. */
#define PCNTR_HAS_TEAMS (SHMEM_MAJOR_VERSION * 100 + SHMEM_MINOR_VERSION >= 105)

#endif
