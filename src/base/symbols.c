#include "base/symbols.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

struct nth_library {
    int to_skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct nth_library *nth = argument;
    if (nth->to_skip-- > 0)
        return 0;
    snprintf(nth->path, sizeof nth->path, "%s", library->dlpi_name);
    return 1;
}

bool pcntr_is_ours(const void *symbol)
{
    Dl_info info;
    if (!dladdr(symbol, &info) || !info.dli_fname)
        return false;
    const char *slash = strrchr(info.dli_fname, '/');
    return strncmp(slash ? slash + 1 : info.dli_fname, "libpcntr", strlen("libpcntr")) == 0;
}

void *pcntr_search_libraries(const char *name)
{
    /* One library a pass, since dlopen must not be called from inside the iteration. The first is the program. */
    for (int index = 1;; index++) {
        struct nth_library nth = {.to_skip = index};
        if (!dl_iterate_phdr(copy_path, &nth))
            break;
        void *library = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        void *symbol = dlsym(library, name);
        /* The library that has it stays open, so the address outlives the program's own dlclose. */
        if (symbol && !pcntr_is_ours(symbol))
            return symbol;
        dlclose(library);
    }
    dlerror();
    return NULL;
}

void *pcntr_find_variable(const char *name)
{
    /* The executable comes first: it may hold the copy that everything uses. */
    void *symbol = dlsym(RTLD_DEFAULT, name);
    return symbol ? symbol : pcntr_search_libraries(name);
}
