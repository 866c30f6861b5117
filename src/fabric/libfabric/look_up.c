/* Wraps dlvsym, with which Intel MPI takes fi_fabric from the libfabric that it has opened, past any preload.
 *
 * What dlvsym finds depends on who calls it, so every other question is passed on by a jump. */
#include <link.h>
#include <stddef.h>

#include "arch/forward.h"
#include "base/symbols.h"
#include "fabric/libfabric/fabric.h"

#if defined(PIC) && PCNTR_FORWARDS_BY_JUMP && defined(__GLIBC__)

/* A sanitizer calls dlvsym while it starts, before its checks and its string functions work. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

typedef void *dlvsym_function(void *handle, const char *name, const char *version);

/* What follows the prefix, or NULL if the text does not start with it. */
UNCHECKED static const char *after(const char *text, const char *prefix)
{
    while (*prefix && *prefix == *text)
        prefix++, text++;
    return *prefix ? NULL : text;
}

UNCHECKED static bool is_glibcs(const struct link_map *library)
{
    for (const char *at = library->l_name; *at; at++)
        if (after(at, "libc.so") || after(at, "libdl.so") || after(at, "libc-2.") || after(at, "libdl-2."))
            return true;
    return false;
}

/* Searches the library's DT_GNU_HASH table: four words, a filter, the buckets, and a word for each hashed symbol whose
 * lowest bit ends its bucket. */
UNCHECKED static void *dlvsym_in(const struct link_map *library)
{
    const uint32_t *table = NULL;
    const ElfW(Sym) *symbols = NULL;
    const char *names = NULL;
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_GNU_HASH)
            table = (const uint32_t *)entry->d_un.d_ptr;
        else if (entry->d_tag == DT_SYMTAB)
            symbols = (const ElfW(Sym) *)entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRTAB)
            names = (const char *)entry->d_un.d_ptr;
    }
    if (!table || !symbols || !names)
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = "dlvsym"; *letter; letter++)
        hash = hash * 33 + (uint32_t)*letter;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(table + 4) + table[2]);
    for (uint32_t at = buckets[hash % table[0]]; at; at = buckets[table[0] + at - table[1]] & 1 ? 0 : at + 1) {
        const char *rest = after(names + symbols[at].st_name, "dlvsym");
        if (rest && !*rest && symbols[at].st_shndx != SHN_UNDEF)
            return (void *)(library->l_addr + symbols[at].st_value);
    }
    return NULL;
}

/* Not by dlsym, whose own wrapper finds the real one with dlvsym. */
UNCHECKED static dlvsym_function *real_dlvsym(void)
{
    static void *real;
    for (const struct link_map *library = _r_debug.r_map; library && !PCNTR_LOAD(real); library = library->l_next) {
        void *found = is_glibcs(library) ? dlvsym_in(library) : NULL;
        if (found)
            PCNTR_STORE(real, found);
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

UNCHECKED __attribute__((used)) static void *choose_dlvsym(void *handle, const char *name)
{
    return handle != RTLD_NEXT && handle != RTLD_DEFAULT && after(name, "fi_fabric") ? look_up : real_dlvsym();
}

PCNTR_FORWARDING_ENTRY(dlvsym, choose_dlvsym);

#endif
