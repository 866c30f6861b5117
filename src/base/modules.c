#include "base/modules.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/cell.h"
#include "base/memory.h"
#include "base/start.h"

uint64_t pcntr_unloads;

static struct pcntr_module *modules;
static pthread_mutex_t modules_lock = PTHREAD_MUTEX_INITIALIZER;

void pcntr_modules_hold(void)
{
    pthread_mutex_lock(&modules_lock);
}

void pcntr_modules_release(void)
{
    pthread_mutex_unlock(&modules_lock);
}

static size_t padded(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void read_build_id(struct pcntr_module *module, const ElfW(Phdr) * segment)
{
    const unsigned char *notes = (const unsigned char *)(module->bias + segment->p_vaddr);
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t content = at + padded(sizeof *note + note->n_namesz, alignment);
        at = content + padded(note->n_descsz, alignment);
        if (at > segment->p_memsz || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof "GNU" ||
            memcmp(note + 1, "GNU", sizeof "GNU") != 0)
            continue;
        for (size_t byte = 0; byte < note->n_descsz && byte < PCNTR_LONGEST_BUILD_ID; byte++)
            snprintf(module->build_id + 2 * byte, 3, "%02x", notes[content + byte]);
    }
}

/* Fills in the module, and returns true, if the library holds the address. */
static bool measure(struct pcntr_module *module, const struct dl_phdr_info *library, uintptr_t address)
{
    *module = (struct pcntr_module){.bias = library->dlpi_addr, .first = UINTPTR_MAX, .loaded_as = library->dlpi_name};
    const ElfW(Phdr) *segments_end = library->dlpi_phdr + library->dlpi_phnum;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < segments_end; segment++) {
        if (segment->p_type == PT_LOAD) {
            module->first = pcntr_min(module->first, module->bias + segment->p_vaddr);
            module->end = pcntr_max(module->end, module->bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    if (address < module->first || address >= module->end)
        return false;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < segments_end; segment++)
        if (segment->p_type == PT_NOTE)
            read_build_id(module, segment);
    return true;
}

static bool are_same(const struct pcntr_module *one, const struct pcntr_module *other)
{
    return one->bias == other->bias && one->end == other->end && strcmp(one->build_id, other->build_id) == 0 &&
           strcmp(one->loaded_as, other->loaded_as) == 0;
}

static struct pcntr_module *copy(const struct pcntr_module *found, bool is_original)
{
    const char *name = *found->loaded_as ? found->loaded_as : "/proc/self/exe";
    char present[PATH_MAX];
    const char *directory = *name == '/'  ? NULL
                            : is_original ? pcntr_first_directory()
                                          : getcwd(present, sizeof present);
    size_t size = (directory ? strlen(directory) + 1 : 0) + strlen(name) + 1;
    struct pcntr_module *module = pcntr_allocate(sizeof *module + size);
    if (module) {
        *module = *found;
        snprintf(module->path, size, "%s%s%s", directory ? directory : "", directory ? "/" : "", name);
        module->loaded_as = module->path + size - 1 - strlen(found->loaded_as);
    }
    return module;
}

/* A library that comes back at the same address is the same module, so reloading it takes no more memory. */
static int keep_if_it_holds(struct dl_phdr_info *library, size_t size, void *address)
{
    (void)size;
    struct pcntr_module found;
    if (!measure(&found, library, (uintptr_t)address))
        return 0;
    struct pcntr_module **link = &modules;
    for (; *link && !are_same(*link, &found); link = &(*link)->next)
        found.index++;
    if (!*link && found.index < PCNTR_MAX_MODULES)
        PCNTR_STORE(*link, copy(&found, pcntr_is_original(library)));
    if (*link)
        PCNTR_STORE((*link)->is_loaded, true);
    return 1;
}

const struct pcntr_module *pcntr_known_module_at(uintptr_t address)
{
    for (const struct pcntr_module *module = PCNTR_LOAD(modules); module; module = PCNTR_LOAD(module->next))
        if (pcntr_module_holds(module, address) && PCNTR_LOAD(module->is_loaded))
            return module;
    return NULL;
}

static void search(uintptr_t address)
{
    pcntr_modules_hold();
    dl_iterate_phdr(keep_if_it_holds, (void *)address);
    pcntr_modules_release();
}

struct task {
    void (*run)(void *);
    void *argument;
};

static int run_task(struct dl_phdr_info *library, size_t size, void *task)
{
    (void)library, (void)size;
    ((struct task *)task)->run(((struct task *)task)->argument);
    return 1;
}

/* dl_iterate_phdr holds the lock under which _dl_close_worker unmaps. */
void pcntr_while_libraries_stay(void (*task)(void *), void *argument)
{
    pcntr_modules_hold();
    dl_iterate_phdr(run_task, &(struct task){task, argument});
    pcntr_modules_release();
}

bool pcntr_is_named(const char *path, const char *const *prefixes)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    for (; slash && *prefixes; prefixes++)
        if (strncmp(slash + 1, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

bool pcntr_is_runtime_library(const char *path)
{
    static const char *const prefixes[] = {"libmpi.",   "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpifort",
                                           "libmpicxx", "libmpich",     "liboshmem",     "libsma.",    "libopen-",
                                           "mca_",      "libmca_",      "libpcntr",      NULL};
    return pcntr_is_named(path, prefixes);
}

const struct pcntr_module *pcntr_executable(void)
{
    if (!PCNTR_LOAD(modules))
        search(getauxval(AT_ENTRY));
    return PCNTR_LOAD(modules);
}

const struct pcntr_module *pcntr_module_at(uintptr_t address)
{
    const struct pcntr_module *module = pcntr_known_module_at(address);
    if (module || !pcntr_executable())
        return module;
    search(address);
    return pcntr_known_module_at(address);
}

static int is_this_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    const struct pcntr_module *module = argument;
    struct pcntr_module found;
    return library->dlpi_addr == module->bias && measure(&found, library, module->first) && are_same(module, &found);
}

static int count_unloads(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = library->dlpi_subs;
    return 1;
}

bool pcntr_modules_check_unloads(void)
{
    uint64_t unloads = 0;
    pcntr_modules_hold();
    dl_iterate_phdr(count_unloads, &unloads);
    bool one_went = false;
    for (struct pcntr_module *module = unloads != pcntr_unloads ? modules : NULL; module; module = module->next) {
        if (module->is_loaded && !dl_iterate_phdr(is_this_library, module)) {
            PCNTR_STORE(module->is_loaded, false);
            one_went = true;
        }
    }
    PCNTR_STORE(pcntr_unloads, unloads);
    pcntr_modules_release();
    return one_went;
}
