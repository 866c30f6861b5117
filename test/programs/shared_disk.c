/* Preloaded, it gives pcntr's files the habit of a cluster's file system that $HABIT names.
 *   slow     each stat of the run's id takes as long as the file $HOLD exists; a process that waits makes $HOLD.<pid>
 *   beegfs   appends are kept apart only in a file that was opened with O_APPEND, and leave the offset where it was, as
 *            with global append locks: write_common in client_module/source/filesystem/FhgfsOpsFile.c
 *   lustre   a file that is made without O_APPEND is striped widely, which here is mode 0700 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "check.h"

enum { ARGUMENTS = 6, ROUND_TRIP_MS = 1, MOST_DESCRIPTORS = 1024 };

static __thread bool was_set_to_append[MOST_DESCRIPTORS];

static bool has(const char *habit)
{
    const char *chosen = getenv("HABIT");
    return chosen && is(chosen, habit);
}

static void wait_for_removal(const char *hold)
{
    char mark[PATH_MAX];
    snprintf(mark, sizeof mark, "%s.%d", hold, getpid());
    while (access(hold, F_OK) == 0) {
        mknod(mark, S_IFREG | S_IRUSR, 0);
        sleep_ms(10);
    }
}

int stat(const char *path, struct stat *status)
{
    const char *hold = getenv("HOLD");
    if (has("slow") && hold && strstr(path, "run-id"))
        wait_for_removal(hold);
    return fstatat(AT_FDCWD, path, status, 0);
}

static long write_as_beegfs(int file, const void *bytes, size_t size)
{
    off_t before = lseek(file, 0, SEEK_CUR);
    if (was_set_to_append[file]) {
        lseek(file, 0, SEEK_END);
        sleep_ms(ROUND_TRIP_MS);
    }
    ssize_t written = write(file, bytes, size);
    if (fcntl(file, F_GETFL) & O_APPEND)
        lseek(file, before, SEEK_SET);
    return written;
}

/* It reads all of its arguments, as the C library's does, whatever the call has. */
long syscall(long number, ...)
{
    long word[ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int at = 0; at < ARGUMENTS; at++)
        word[at] = va_arg(arguments, long);
    va_end(arguments);
    unsigned file = (unsigned)word[0];
    if (has("beegfs") && number == SYS_fcntl && (int)word[1] == F_SETFL && file < MOST_DESCRIPTORS)
        return was_set_to_append[file] = word[2] & O_APPEND, 0;
    if (has("beegfs") && number == SYS_write && file < MOST_DESCRIPTORS)
        return write_as_beegfs((int)file, (const void *)word[1], (size_t)word[2]);
    if (has("lustre") && number == SYS_openat && !(word[2] & O_APPEND))
        word[3] = S_IRWXU;
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, word[0], word[1], word[2], word[3], word[4],
                                                              word[5]);
}
