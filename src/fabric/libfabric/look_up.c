/* Wraps dlvsym, with which Intel MPI takes fi_fabric from the libfabric that it has opened, past any preload.
 *
 * What dlvsym finds depends on who calls it, so every other question is passed on by a jump. */
#include <link.h>
#include <stddef.h>

#include "arch/forward.h"
#include "base/exports.h"
#include "base/symbols.h"
#include "fabric/libfabric/fabric.h"

#if defined(PIC) && PCNTR_FORWARDS_BY_JUMP && defined(__GLIBC__)

typedef void *dlvsym_function(void *handle, const char *name, const char *version);

/* What follows the prefix, or NULL if the text does not start with it. */
PCNTR_UNCHECKED static const char *after(const char *text, const char *prefix)
{
    while (*prefix && *prefix == *text)
        prefix++, text++;
    return *prefix ? NULL : text;
}

PCNTR_UNCHECKED static bool is_glibcs(const struct link_map *library)
{
    for (const char *at = library->l_name; *at; at++)
        if (after(at, "libc.so") || after(at, "libdl.so") || after(at, "libc-2.") || after(at, "libdl-2."))
            return true;
    return false;
}

/* Not by dlsym, whose own wrapper finds the real one with dlvsym. */
PCNTR_UNCHECKED static dlvsym_function *real_dlvsym(void)
{
    static void *real;
    for (const struct link_map *library = _r_debug.r_map; library && !PCNTR_LOAD(real); library = library->l_next) {
        const ElfW(Sym) *found = is_glibcs(library) ? pcntr_export_of(library->l_addr, library->l_ld, "dlvsym") : NULL;
        if (found)
            PCNTR_STORE(real, (void *)(library->l_addr + found->st_value));
    }
    return (dlvsym_function *)PCNTR_LOAD(real);
}

static void *look_up(void *handle, const char *name, const char *version)
{
    void *function = real_dlvsym()(handle, name, version);
    if (!function || pcntr_is_ours((void *)PCNTR_CALLER()))
        return function;
    function = pcntr_fabric_substitute(name, function);
    /* The runtime's own call succeeded. */
    dlerror();
    return function;
}

PCNTR_UNCHECKED __attribute__((used)) static void *choose_dlvsym(void *handle, const char *name)
{
    return handle != RTLD_NEXT && handle != RTLD_DEFAULT && after(name, "fi_fabric") ? look_up : real_dlvsym();
}

PCNTR_FORWARDING_ENTRY(dlvsym, choose_dlvsym);

#endif
