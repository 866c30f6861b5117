#include "base/start.h"

#include <limits.h>
#include <pthread.h>
#include <unistd.h>

enum { MOST_ORIGINALS = 1024 };

static const char *directory;
static size_t thread_local_bytes;
static const void *originals[MOST_ORIGINALS];
static int original_count;

static int note_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (original_count < MOST_ORIGINALS)
        originals[original_count++] = library->dlpi_phdr;
    /* glibc aligns each block, then their sum, and then the stack. */
    for (int at = 0; at < library->dlpi_phnum; at++)
        if (library->dlpi_phdr[at].p_type == PT_TLS)
            thread_local_bytes += library->dlpi_phdr[at].p_memsz + 3 * library->dlpi_phdr[at].p_align;
    return 0;
}

static void note_start(void)
{
    static char path[PATH_MAX];
    directory = getcwd(path, sizeof path);
    dl_iterate_phdr(note_library, NULL);
}

/* Another library's constructor can start the runtime before this one has run. */
__attribute__((constructor)) static void note_start_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, note_start);
}

const char *pcntr_first_directory(void)
{
    note_start_once();
    return directory;
}

size_t pcntr_thread_local_bytes(void)
{
    note_start_once();
    return thread_local_bytes;
}

bool pcntr_is_original(const struct dl_phdr_info *library)
{
    note_start_once();
    for (int at = 0; at < original_count; at++)
        if (originals[at] == library->dlpi_phdr)
            return true;
    return false;
}
