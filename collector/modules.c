#include "collector/modules.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "core/process.h"

enum { MOST_MODULES = 512, LONGEST_BUILD_ID = 64 };

struct module {
    uintptr_t bias;
    uintptr_t first;
    uintptr_t end;
    char *path;
    char build_id[2 * LONGEST_BUILD_ID + 1];
    bool has_status;
    uint64_t size;
    uint64_t mtime_ns;
};

struct search {
    uintptr_t address;
    struct module module;
    char name[PATH_MAX];
};

static struct module *modules[MOST_MODULES];
static size_t module_count;
static pthread_mutex_t search_lock = PTHREAD_MUTEX_INITIALIZER;

void pcntr_modules_hold(void)
{
    pthread_mutex_lock(&search_lock);
}

void pcntr_modules_release(void)
{
    pthread_mutex_unlock(&search_lock);
}

static size_t padded(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void read_build_id(struct module *module, const ElfW(Phdr) * segment)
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
        for (size_t byte = 0; byte < note->n_descsz && byte < LONGEST_BUILD_ID; byte++)
            snprintf(module->build_id + 2 * byte, 3, "%02x", notes[content + byte]);
    }
}

static int match(struct dl_phdr_info *loaded, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    struct module module = {.bias = loaded->dlpi_addr, .first = UINTPTR_MAX};
    const ElfW(Phdr) *segments_end = loaded->dlpi_phdr + loaded->dlpi_phnum;
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr; segment < segments_end; segment++) {
        if (segment->p_type == PT_LOAD) {
            module.first = pcntr_min(module.first, module.bias + segment->p_vaddr);
            module.end = pcntr_max(module.end, module.bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    if (search->address < module.first || search->address >= module.end)
        return 0;
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr; segment < segments_end; segment++)
        if (segment->p_type == PT_NOTE)
            read_build_id(&module, segment);
    search->module = module;
    snprintf(search->name, sizeof search->name, "%s", *loaded->dlpi_name ? loaded->dlpi_name : "/proc/self/exe");
    return 1;
}

static bool add_module_at(uintptr_t address)
{
    struct search search = {.address = address};
    pcntr_modules_hold();
    bool found = module_count < MOST_MODULES && dl_iterate_phdr(match, &search);
    pcntr_modules_release();
    struct module *module = found ? malloc(sizeof *module) : NULL;
    if (!module)
        return false;
    *module = search.module;
    module->path = realpath(search.name, NULL);
    if (!module->path)
        module->path = strdup(search.name);
    struct stat status;
    module->has_status = stat(search.name, &status) == 0;
    if (module->has_status) {
        module->size = (uint64_t)status.st_size;
        module->mtime_ns = pcntr_nanoseconds(status.st_mtim);
    }
    modules[module_count++] = module;
    pcntr_metadata_changed();
    return true;
}

static void add_executable(void)
{
    if (module_count == 0)
        add_module_at(getauxval(AT_ENTRY));
}

bool pcntr_module_locate(uintptr_t address, uint64_t *index, uint64_t *offset)
{
    add_executable();
    size_t at = 0;
    while (at < module_count && (address < modules[at]->first || address >= modules[at]->end))
        at++;
    if (at == module_count && (!address || !add_module_at(address)))
        return false;
    *index = at;
    *offset = address - modules[at]->bias;
    return true;
}

static bool is_runtime(const char *path)
{
    static const char *const prefixes[] = {"libmpi.",    "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx",
                                           "libmpifort", "libmpicxx",    "libmpich",      "liboshmem",
                                           "libsma.",    "libopen-",     "mca_",          "libpcntr"};
    const char *slash = path ? strrchr(path, '/') : NULL;
    for (size_t at = 0; slash && at < sizeof prefixes / sizeof *prefixes; at++)
        if (strncmp(slash + 1, prefixes[at], strlen(prefixes[at])) == 0)
            return true;
    return false;
}

void pcntr_modules_describe(struct pcntr_text *json)
{
    add_executable();
    for (size_t at = 0; at < module_count; at++) {
        const struct module *module = modules[at];
        pcntr_text_comma(json);
        pcntr_text_json(json, "{\"path\":", module->path);
        pcntr_text_json(json, ",\"build_id\":", *module->build_id ? module->build_id : NULL);
        pcntr_text_optional(json, ",\"size\":", module->has_status, module->size, "null");
        pcntr_text_optional(json, ",\"mtime_ns\":", module->has_status, module->mtime_ns, "null");
        pcntr_text_bool(json, ",\"runtime\":", at > 0 && is_runtime(module->path));
        pcntr_text_add(json, "}");
    }
}
