#include "base/symbols.h"

#include <string.h>
#include <sys/auxv.h>

#include "base/exports.h"
#include "base/modules.h"
#include "base/start.h"

enum { MOST_KEPT_OPEN = 32 };

struct search {
    const char *name;
    const void *after; /* the search starts behind the module that holds this; NULL once it has started */
    bool takes_ours;

    /* The first definition, in the order of loading. */
    void *symbol;
    const char *later_library; /* that has it, unless that is an original one */
    bool is_uncertain;         /* only the loader knows which definition it would take */
};

static bool is_our_library(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, "libpcntr", strlen("libpcntr")) == 0;
}

bool pcntr_is_ours(const void *symbol)
{
    Dl_info info;
    return dladdr(symbol, &info) && info.dli_fname && is_our_library(info.dli_fname);
}

static const ElfW(Sym) * definition_in(const struct dl_phdr_info *library, const char *name)
{
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++)
        if (segment->p_type == PT_DYNAMIC)
            return pcntr_export_of(library->dlpi_addr, (const void *)(library->dlpi_addr + segment->p_vaddr), name);
    return NULL;
}

static bool holds(const struct dl_phdr_info *library, const void *address)
{
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && (uintptr_t)address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static int search_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    const ElfW(Sym) *definition = search->after ? NULL : definition_in(library, search->name);
    if (search->after && holds(library, search->after))
        search->after = NULL;
    if (!definition || (!search->takes_ours && is_our_library(library->dlpi_name)))
        return 0;
    search->is_uncertain = search->symbol || ELF64_ST_TYPE(definition->st_info) == STT_GNU_IFUNC;
    if (!search->symbol) {
        search->symbol = (void *)(library->dlpi_addr + definition->st_value);
        search->later_library = pcntr_is_original(library) ? NULL : library->dlpi_name;
    }
    return search->is_uncertain || !search->later_library;
}

/* So that its addresses outlive the program's own dlclose. The first time comes in the runtime's init. */
static void keep_open(const char *library)
{
    static const char *kept[MOST_KEPT_OPEN];
    for (int at = 0; at < MOST_KEPT_OPEN; at++) {
        const char *known = NULL;
        if (__atomic_compare_exchange_n(&kept[at], &known, library, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            break;
        if (known == library)
            return;
    }
    dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
}

/* `scope` is where to ask the loader if need be. */
static void *find(struct search search, void *scope)
{
    dl_iterate_phdr(search_library, &search);
    if (search.later_library)
        keep_open(search.later_library);
    if (!search.is_uncertain)
        return search.symbol;
    void *chosen = dlsym(scope, search.name);
    dlerror();
    return chosen && (search.takes_ours || !pcntr_is_ours(chosen)) ? chosen : search.symbol;
}

struct named_search {
    const char *const *prefixes;
    const char *name;
    void *symbol;
};

static int search_if_named(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct named_search *search = argument;
    const ElfW(Sym) *definition =
        pcntr_is_named(library->dlpi_name, search->prefixes) ? definition_in(library, search->name) : NULL;
    search->symbol = definition ? (void *)(library->dlpi_addr + definition->st_value) : NULL;
    return definition != NULL;
}

void *pcntr_find_in(const char *const *prefixes, const char *name)
{
    struct named_search search = {prefixes, name, NULL};
    pcntr_modules_hold();
    dl_iterate_phdr(search_if_named, &search);
    pcntr_modules_release();
    return search.symbol;
}

void *pcntr_search_libraries(const char *name)
{
    return find((struct search){.name = name, .after = (const void *)getauxval(AT_ENTRY)}, RTLD_NEXT);
}

void *pcntr_find_first(const char *name)
{
    return find((struct search){.name = name, .takes_ours = true}, RTLD_DEFAULT);
}

void *pcntr_find_after(const void *address, const char *name)
{
    void *symbol = find((struct search){.name = name, .after = address}, RTLD_NEXT);
    return symbol ? symbol : pcntr_search_libraries(name);
}
