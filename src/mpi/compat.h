/* mpi.h, and the ways around what differs between MPI libraries. The shared library refers to no symbol of MPI at link
 * time. The static one, built without PIC, binds to PMPI_* directly, which also works where MPI is static too. */
#ifndef PCNTR_MPI_COMPAT_H
#define PCNTR_MPI_COMPAT_H

#include "config.h"

#include <mpi.h>
#include <string.h>

#include "base/symbols.h"

/* The wrappers declare every argument as one, which keeps them harmless to an MPI whose handles have another size. */
typedef uintptr_t pcntr_word;

/* The first keeps the compiler from working a value out anew for each use, or from preparing a short loop at length.
 * The second leaves an argument on the stack, where the compiler would save a register to load it early. */
#define PCNTR_OPAQUE(value) __asm__("" : "+r"(value))
#define PCNTR_STAYS_IN_MEMORY(argument) __asm__("" : "+m"(argument))

#ifdef PIC

/* Takes the place of a function that no library defines. */
static inline int pcntr_mpi_absent(void)
{
    return MPI_ERR_OTHER;
}

static inline void *pcntr_mpi_resolve(void **slot, const char *name)
{
    void *function = pcntr_resolve(slot, name);
    return function ? function : (void *)pcntr_mpi_absent;
}

/* Resolves MPI_X in any case, since its fast path may come to a site that PMPI_X has armed. */
static inline void *pcntr_mpi_next_of(void **slot, void **pmpi_slot, const char *pmpi_name, bool came_by_pmpi)
{
    void *function = pcntr_mpi_resolve(slot, pmpi_name + 1);
    return came_by_pmpi ? pcntr_mpi_resolve(pmpi_slot, pmpi_name) : function;
}

/* The library's own PMPI_function. */
#define REAL(function)                                                                                                 \
    __extension__({                                                                                                    \
        static void *slot;                                                                                             \
        (__typeof__(&PMPI_##function))pcntr_mpi_resolve(&slot, "PMPI_" #function);                                     \
    })

/* What a wrapper of `symbol` forwards to: the next tool, or the library. */
#define PCNTR_DECLARE_NEXT(symbol) __attribute__((used)) static void *next_##symbol
#define PCNTR_NEXT(symbol, name) ((type_##name *)pcntr_mpi_resolve(&next_##symbol, #symbol))
#define PCNTR_KNOWN_NEXT(name) ((type_##name *)next_##name)
#define PCNTR_NEXT_AFTER_MISS(name)                                                                                    \
    ((type_##name *)pcntr_mpi_next_of(&next_##name, &next_P##name, "P" #name, pcntr_mpi_miss.came_by_pmpi))

#ifdef OPEN_MPI
/* Its predefined handles are the addresses of variables. */
static inline void *pcntr_mpi_variable(void **slot, const char *name)
{
    if (!PCNTR_LOAD(*slot))
        PCNTR_STORE(*slot, pcntr_find_first(name));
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
#define PCNTR_NEXT_AFTER_MISS(name) next_##name

#endif

#ifdef OPEN_MPI
#define PCNTR_MPI_BUILT_FOR "Open MPI"
#elif defined(MPI_ABI_VERSION)
#define PCNTR_MPI_BUILT_FOR "MPI's standard ABI"
#else
#define PCNTR_MPI_BUILT_FOR "an MPI of the MPICH family"
#endif

#ifdef OPEN_MPI
#ifdef PIC
#define PCNTR_OPEN_MPI_PRIVATE(name) ((__typeof__(&(name)))pcntr_find_first(#name))
#else
#define PCNTR_OPEN_MPI_PRIVATE(name) (&(name))
#endif

/* Two private symbols of Open MPI, which PCNTR_OPEN_MPI_PRIVATE finds or gives as NULL. The first counts the users of
 * MPI_T. The second frees the failed ones among `requests`, and calls the error handler of the first. */
extern uint32_t ompi_mpit_init_count __attribute__((weak));
extern int ompi_errhandler_request_invoke(int count, MPI_Request *requests, const char *call) __attribute__((weak));
#define PCNTR_MPI_TOOL_USERS PCNTR_OPEN_MPI_PRIVATE(ompi_mpit_init_count)

/* Open MPI 4.1's MPI_Waitall reports a failed persistent request only if statuses are ignored. Where pcntr has supplied
 * them, it has to make the call that the library left out. */
#define PCNTR_MPI_RAISE_REQUEST_ERROR PCNTR_OPEN_MPI_PRIVATE(ompi_errhandler_request_invoke)

/* Open MPI 5's does the opposite: given no statuses, it passes over a receive that had already failed. Supplying them
 * could end a job that survives without pcntr. */
#define PCNTR_MPI_WAITALL_TAKES_STATUSES(library) ((library).major < 5)

#define PCNTR_MPI_MAY_SWALLOW_ERRORS 0
#define PCNTR_MPI_SETS_ISENDRECV_STATUS true

/* See statuses.h. */
#define PCNTR_MPI_STATUS_BYTES(status) ((uint64_t)(status)->_ucount)
#define PCNTR_MPI_STATUS_IS_CANCELLED(status) ((status)->_cancelled != 0)

/* Its codes are classes, and MPI_Error_class would raise an error for one that a handler has made up. */
static inline int pcntr_mpi_error_class(int code)
{
    return code;
}
#else
#define PCNTR_MPI_TOOL_USERS NULL
#define PCNTR_MPI_WAITALL_TAKES_STATUSES(library) true

/* See handlers.h. */
#define PCNTR_MPI_MAY_SWALLOW_ERRORS 1

/* Where statuses are ignored, a failed MPI_Waitall frees the requests behind the failed one too. Where pcntr has
 * supplied them, it has to free those itself. That is so from MPICH 4.2 on, and in the listed libraries that derive
 * from it. */
#define PCNTR_MPI_WAITALL_FREES_ALL(library)                                                                           \
    (strcmp((library).name, "MPICH") != 0 || (library).major * 100 + (library).minor >= 402)

/* MPICH leaves it unset. */
#define PCNTR_MPI_SETS_ISENDRECV_STATUS false

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 30100000 && !defined(MPI_ABI_VERSION)
#define PCNTR_MPI_STATUS_BYTES(status)                                                                                 \
    ((uint64_t)((unsigned)(status)->count_hi_and_cancelled >> 1) << 32 | (unsigned)(status)->count_lo)
#define PCNTR_MPI_STATUS_IS_CANCELLED(status) (((status)->count_hi_and_cancelled & 1) != 0)
#endif

static inline int pcntr_mpi_error_class(int code)
{
    int class = MPI_ERR_UNKNOWN;
    REAL(Error_class)(code, &class);
    return class;
}
#endif

#ifdef PIC
/* Whether the library's handles and constants are those of the header that pcntr was built with. */
static inline bool pcntr_mpi_has_our_abi(void)
{
    Dl_info library;
    bool is_standard =
        dladdr(REAL(Comm_rank), &library) && library.dli_fname && strstr(library.dli_fname, "libmpi_abi");
#if defined(OPEN_MPI)
    return !is_standard && pcntr_find_first("ompi_mpi_comm_world");
#elif defined(MPI_ABI_VERSION)
    return is_standard;
#else
    return !is_standard && !pcntr_find_first("ompi_mpi_comm_world");
#endif
}
#else
#define pcntr_mpi_has_our_abi() true
#endif

/* Each library's name in the safe list, and how MPI_Get_library_version begins there, as a format for sscanf. */
#define PCNTR_MPI_VERSION_TEXTS                                                                                        \
    {"Open MPI", "Open MPI v%d.%d"}, {"MPICH", "MPICH Version: %d.%d"}, {"MVAPICH", "MVAPICH%*[2 ]Version : %d.%d"},   \
        {"Intel MPI", "Intel(R) MPI Library %d.%d"}, {"Cray MPICH", "MPI VERSION : CRAY MPICH version %d.%d"},

/* In a static program, the Fortran bindings go past the wrappers. */
#ifdef PIC
#define PCNTR_MPI_SEES_EVERY_CALL true
#else
#define PCNTR_MPI_SEES_EVERY_CALL false
#endif

/* The standard ABI has no Fortran handles, only integers that serve as such. */
#if defined(MPI_ABI_VERSION)
#define PCNTR_WINDOW_FROM_FORTRAN REAL(Win_fromint)
#elif defined(MPI_Win_f2c)
#define PCNTR_WINDOW_FROM_FORTRAN MPI_Win_f2c
#else
#define PCNTR_WINDOW_FROM_FORTRAN REAL(Win_f2c)
#endif

/* Handles are pointers in one library and ints in another. */
#define PCNTR_HANDLE(handle) ((uintptr_t)(handle))

#endif
