#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cell.h"

/* From Linux 5.9, whose headers the build may lack. The call has this number on all processors that MPI runs on. */
enum { CLOSE_RANGE_CALL = 436, AFTER_UNSHARING = 2 };

/* In the program's table, a number that the program's own files are unlikely to reach. */
enum { HIGH_DESCRIPTOR = 900 };

enum { READ_SIZE = 1 << 15, LISTING_SIZE = 1 << 13, MOST_BYTES_SOUGHT = 256 };

static PCNTR_THREAD_LOCAL bool has_own_table;

static bool search_listing(int directory, bool (*visit)(const char *name, void *argument), void *argument)
{
    _Alignas(struct dirent64) char entries[LISTING_SIZE];
    for (long size; (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen) {
            const char *name = at + offsetof(struct dirent64, d_name);
            if (*name != '.' && visit(name, argument))
                return true;
        }
    }
    return false;
}

bool pcntr_search_directory(const char *path, bool (*visit)(const char *name, void *argument), void *argument)
{
    int directory = pcntr_open(path, O_RDONLY | O_DIRECTORY);
    if (directory < 0)
        return false;
    bool found = search_listing(directory, visit, argument);
    pcntr_close(directory);
    return found;
}

/* A driver can act on the closing of any copy of its descriptor: XPMEM's ends the whole process's segments. */
static bool close_unless_device(const char *name, void *has_devices)
{
    struct stat status;
    int descriptor = (int)strtol(name, NULL, 10);
    if (descriptor <= STDERR_FILENO)
        return false;
    if (fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode))
        *(bool *)has_devices = true;
    else
        pcntr_close(descriptor);
    return false;
}

/* Before Linux 5.9 the new table starts as a full copy, which would keep the program's pipes and sockets open. */
static void unshare_and_close(bool *has_devices)
{
    char own_descriptors[64];
    snprintf(own_descriptors, sizeof own_descriptors, "/proc/self/task/%ld/fd", syscall(SYS_gettid));
    has_own_table = access(own_descriptors, R_OK) == 0 && unshare(CLONE_FILES) == 0;
    if (!has_own_table)
        return;
    /* The listing then gets one of these numbers, and so is not closed with the rest. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        pcntr_close(stream);
    pcntr_search_directory(own_descriptors, close_unless_device, has_devices);
}

bool pcntr_leave_programs_descriptors(void)
{
    bool has_devices = false;
    has_own_table = syscall(CLOSE_RANGE_CALL, 0U, ~0U, AFTER_UNSHARING) == 0;
    if (!has_own_table)
        unshare_and_close(&has_devices);
    /* Nothing can be written to these, so a message of the C library's cannot land in a file of the run. */
    for (int stream = STDIN_FILENO; has_own_table && stream <= STDERR_FILENO; stream++)
        pcntr_open("/", O_PATH);
    return !has_devices;
}

bool pcntr_may_keep_files_open(void)
{
    return has_own_table;
}

/* The kernel gives out the lowest free number, and the program may still print to a stream that it has closed. */
static bool standard_streams_are_open(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (syscall(SYS_fcntl, stream, F_GETFD) < 0)
            return false;
    return true;
}

int pcntr_open(const char *path, int flags)
{
    if (!has_own_table && !standard_streams_are_open())
        return -1;
    int lowest = (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
    int high = has_own_table || lowest < 0 ? -1 : (int)syscall(SYS_fcntl, lowest, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return lowest;
    pcntr_close(lowest);
    return high;
}

bool pcntr_close(int descriptor)
{
    return syscall(SYS_close, descriptor) == 0;
}

bool pcntr_truncate(int descriptor, off_t size)
{
    return syscall(SYS_ftruncate, descriptor, size) == 0;
}

bool pcntr_write_at(int descriptor, off_t *offset, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = syscall(SYS_pwrite64, descriptor, bytes, size, *offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        bytes += written;
        size -= (size_t)written;
        *offset += written;
    }
    return true;
}

size_t pcntr_append(int descriptor, const char *bytes, size_t size)
{
    ssize_t written = TEMP_FAILURE_RETRY(syscall(SYS_write, descriptor, bytes, size));
    /* A short write gives no reason, and the next one does. */
    if (written >= 0 && (size_t)written < size && syscall(SYS_write, descriptor, "\n", 1) >= 0)
        errno = ENOSPC;
    return written > 0 ? (size_t)written : 0;
}

ssize_t pcntr_read_at(int descriptor, off_t offset, char *bytes, size_t size)
{
    return syscall(SYS_pread64, descriptor, bytes, size, offset);
}

off_t pcntr_search_file(int descriptor, off_t offset, const char *bytes, size_t size)
{
    char content[READ_SIZE];
    for (ssize_t length = READ_SIZE; length == READ_SIZE; offset += READ_SIZE - MOST_BYTES_SOUGHT) {
        length = pcntr_read_at(descriptor, offset, content, sizeof content);
        const char *found = length > 0 ? memmem(content, (size_t)length, bytes, size) : NULL;
        if (found)
            return offset + (found - content);
    }
    return -1;
}

size_t pcntr_read_small_file(const char *path, char *content, size_t capacity)
{
    int file = pcntr_open(path, O_RDONLY | O_NONBLOCK);
    ssize_t size = file < 0 ? 0 : syscall(SYS_read, file, content, capacity - 1);
    if (file >= 0)
        pcntr_close(file);
    size = size > 0 ? size : 0;
    content[size] = '\0';
    return (size_t)size;
}
