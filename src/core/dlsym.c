/* Wraps dlsym, for two kinds of program. One opens the MPI library with dlopen and asks that handle for its functions,
 * which goes past any preload; it gets pcntr's wrappers. The other has no runtime, and asks whether it has one; it
 * must not find pcntr's wrappers. The same goes for a runtime that opens libfabric, or asks whether it has UCX.
 *
 * What dlsym finds depends on who calls it, so every other question is passed on by a jump. */
#include <stdio.h>
#include <string.h>

#include "arch/forward.h"
#include "base/symbols.h"

#if defined(PIC) && PCNTR_FORWARDS_BY_JUMP && defined(__GLIBC__)

typedef void *dlsym_function(void *handle, const char *name);

PCNTR_UNCHECKED static dlsym_function *real_dlsym(void)
{
    static void *real;
    if (!PCNTR_LOAD(real))
        PCNTR_STORE(real, dlvsym(RTLD_NEXT, "dlsym", PCNTR_FIRST_GLIBC));
    return (dlsym_function *)PCNTR_LOAD(real);
}

PCNTR_UNCHECKED static bool starts_with(const char *name, const char *prefix)
{
    while (*prefix && *prefix == *name)
        prefix++, name++;
    return !*prefix;
}

static bool are_in_one_library(const void *first, const void *second)
{
    Dl_info one;
    Dl_info other;
    return dladdr(first, &one) && dladdr(second, &other) && one.dli_fbase == other.dli_fbase;
}

/* The PMPI_ wrapper, which forwards straight to the library: whoever asks may itself be a tool behind pcntr. */
static void *wrapper_for(const char *name, void *function)
{
    char profiling_name[64];
    snprintf(profiling_name, sizeof profiling_name, "P%s", name + (name[0] == 'P'));
    void *wrapper = real_dlsym()(RTLD_DEFAULT, profiling_name);
    void *target = wrapper && pcntr_is_ours(wrapper) ? pcntr_find_next(profiling_name) : NULL;
    return target && are_in_one_library(target, function) ? wrapper : function;
}

static void *tapped(const char *name, void *function)
{
    void *(*substitute)(const char *, void *) = real_dlsym()(RTLD_DEFAULT, "pcntr_fabric_substitute");
    return substitute ? substitute(name, function) : function;
}

static void *look_up(void *handle, const char *name)
{
    void *function = real_dlsym()(handle, name);
    if (!function || pcntr_is_ours((void *)PCNTR_CALLER()))
        return function;
    bool is_ours = pcntr_is_ours(function);
    /* This look-up fails too, and so leaves dlerror a message. */
    if (is_ours && !pcntr_search_libraries(name))
        return real_dlsym()(RTLD_NEXT, "a function that only pcntr has");
    if (!is_ours && handle != RTLD_DEFAULT && starts_with(name + (name[0] == 'P'), "MPI_"))
        function = wrapper_for(name, function);
    else if (!is_ours && starts_with(name, "fi_fabric"))
        function = tapped(name, function);
    /* The program's own call succeeded. */
    dlerror();
    return function;
}

PCNTR_UNCHECKED __attribute__((used)) static void *choose_dlsym(void *handle, const char *name)
{
    bool may_be_wrapped =
        handle != RTLD_NEXT &&
        (starts_with(name + (name[0] == 'P'), "MPI_") || starts_with(name, "mpi_") || starts_with(name, "shmem_") ||
         starts_with(name, "fi_fabric") || starts_with(name, "ucp_") || starts_with(name, "uct_"));
    /* A name that the global scope lacks is none of pcntr's, and may be in the caller's own scope. */
    if (may_be_wrapped && handle == RTLD_DEFAULT)
        may_be_wrapped = pcntr_is_ours(real_dlsym()(RTLD_DEFAULT, name));
    return may_be_wrapped ? look_up : real_dlsym();
}

PCNTR_FORWARDING_ENTRY(dlsym, choose_dlsym);

#endif
