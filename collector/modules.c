#include "collector/modules.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "core/process.h"

/* What the file system said of a module's file when it was first asked. */
static struct file {
    char *path;
    bool has_status;
    uint64_t size;
    uint64_t mtime_ns;
} * files[PCNTR_MAX_MODULES];

static const struct file *file_of(const struct pcntr_module *module)
{
    static const struct file unknown;
    struct stat status = {0};
    struct file *file = files[module->index] ? NULL : pcntr_allocate(sizeof *file);
    if (file) {
        bool has_status = stat(module->path, &status) == 0;
        char path[PATH_MAX];
        *file = (struct file){realpath(module->path, path) ? pcntr_copy_string(path) : NULL, has_status,
                              (uint64_t)status.st_size, pcntr_nanoseconds(status.st_mtim)};
        files[module->index] = file;
        pcntr_metadata_changed();
    }
    return files[module->index] ? files[module->index] : &unknown;
}

bool pcntr_module_place(const struct pcntr_module *module, uintptr_t address, uint64_t *index, uint64_t *offset)
{
    if (!module)
        return false;
    file_of(module);
    *index = module->index;
    *offset = address - module->bias;
    return true;
}

void pcntr_modules_describe(struct pcntr_document *metadata)
{
    for (const struct pcntr_module *module = pcntr_executable(); module; module = PCNTR_LOAD(module->next)) {
        const struct file *file = file_of(module);
        const char *path = file->path ? file->path : module->path;
        pcntr_doc_object(metadata, NULL);
        pcntr_doc_text(metadata, "path", path);
        pcntr_doc_text(metadata, "build_id", *module->build_id ? module->build_id : NULL);
        pcntr_doc_optional(metadata, "size", file->has_status, file->size);
        pcntr_doc_optional(metadata, "mtime_ns", file->has_status, file->mtime_ns);
        pcntr_doc_flag(metadata, "runtime", module->index > 0 && pcntr_is_runtime_library(path));
        pcntr_doc_end(metadata);
    }
}
