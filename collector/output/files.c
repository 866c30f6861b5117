#include "collector/output/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/memory.h"

enum { NEW_FILE = O_WRONLY | O_CREAT | O_EXCL, STAT_BLOCK_SIZE = 512 };

/* Linux has had renameat2 since 3.15, but glibc only since 2.28. */
static bool exchange(const char *one, const char *other)
{
#ifdef __NR_renameat2
    enum { BY_EXCHANGE = 2 };
    return syscall(__NR_renameat2, AT_FDCWD, one, AT_FDCWD, other, BY_EXCHANGE) == 0;
#else
    (void)one, (void)other;
    return false;
#endif
}

bool pcntr_is_lack_of_space(int error)
{
    return error == ENOSPC || error == EDQUOT;
}

const char *pcntr_write_advice(int error)
{
    switch (error) {
    case ENOSPC:
        return "free some space, or set PCNTR_OUTPUT to another file system";
    case EDQUOT:
        return "make room within your quota, or set PCNTR_OUTPUT to another file system";
    case EFBIG:
        return "raise the limit on a file's size (ulimit -f), or lower PCNTR_MAX_OUTPUT or PCNTR_MAX_WAITS";
    case EMFILE:
    case ENFILE:
        return "raise the limit on open files (ulimit -n)";
    case EBADF:
        return "pcntr has to share the program's descriptors here, and opens nothing while a standard stream is "
               "closed; "
               "redirect the stream to /dev/null instead";
    case EACCES:
    case EPERM:
    case EROFS:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ELOOP:
        return "set PCNTR_OUTPUT to a directory that the job may write to";
    case ENOENT:
    case EEXIST:
    case EISDIR:
    case ESTALE:
        return "set PCNTR_OUTPUT to a directory that nothing else changes while the job runs";
    default:
        return "have the file system checked, or set PCNTR_OUTPUT to another";
    }
}

bool pcntr_report_write_error(const char *path)
{
    int error = errno;
    pcntr_warn("write", "cannot write %.400s (%s), so part of the run is lost; %s", path, pcntr_errno_text(error),
               pcntr_write_advice(error));
    errno = error;
    return false;
}

/* Closes the descriptor, which may be -1. */
static bool write_whole(int descriptor, const char *bytes, size_t size)
{
    off_t offset = 0;
    if (descriptor < 0)
        return false;
    bool written = pcntr_write_at(descriptor, &offset, bytes, size);
    return pcntr_close(descriptor) && written;
}

/* With this flag Lustre gives the file one stripe. */
static int open_new(const char *path)
{
    return pcntr_open(path, NEW_FILE | O_APPEND);
}

bool pcntr_file_create(const char *path, const char *content, size_t size)
{
    int descriptor = open_new(path);
    bool written = write_whole(descriptor, content, size);
    int error = errno;
    if (descriptor >= 0 && !written)
        unlink(path);
    errno = error;
    return written;
}

static void gather_piece(const struct pcntr_text *piece, void *argument)
{
    struct pcntr_text *whole = argument;
    pcntr_text_bytes(whole, piece->data, piece->size);
    whole->failed |= piece->failed;
}

/* On a full disk there is no room for a new copy, but the content may fit in the blocks that the file already has. */
static bool overwrite(const char *path, pcntr_formatter *format, const void *content)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return false;
    struct pcntr_text whole = {0};
    format(content, gather_piece, &whole);
    off_t size = (off_t)whole.size;
    bool fits = !whole.failed && size >= old.st_size && size <= old.st_blocks * STAT_BLOCK_SIZE;
    bool written = fits && write_whole(pcntr_open(path, O_WRONLY), whole.data, whole.size);
    pcntr_free(whole.data);
    return written;
}

struct new_file {
    int descriptor;
    int error;
    off_t size; /* of all the pieces, written or not */
};

static void write_piece(const struct pcntr_text *piece, void *argument)
{
    struct new_file *file = argument;
    off_t offset = file->size;
    errno = piece->failed ? ENOMEM : EIO;
    if (!file->error && (piece->failed || !pcntr_write_at(file->descriptor, &offset, piece->data, piece->size)))
        file->error = errno;
    file->size += (off_t)piece->size;
}

static bool create_in_pieces(const char *path, pcntr_formatter *format, const void *content, uint64_t *size)
{
    struct new_file file = {.descriptor = open_new(path)};
    file.error = file.descriptor < 0 ? errno : 0;
    format(content, write_piece, &file);
    *size = (uint64_t)file.size;
    if (file.descriptor >= 0 && !pcntr_close(file.descriptor) && !file.error)
        return false;
    errno = file.error;
    return !file.error;
}

bool pcntr_file_replace(const char *path, pcntr_formatter *format, const void *content, uint64_t *size)
{
    char temporary[2 * PATH_MAX];
    snprintf(temporary, sizeof temporary, "%s.tmp", path);
    if (create_in_pieces(temporary, format, content, size)) {
        /* Renaming over a file makes ext4 write it to the disk at once, which an exchange does not. */
        if (exchange(temporary, path))
            return unlink(temporary) == 0 || pcntr_report_write_error(temporary);
        if (rename(temporary, path) == 0)
            return true;
    }
    if (errno == ENOMEM)
        pcntr_warn_out_of_memory();
    else
        pcntr_report_write_error(path);
    unlink(temporary);
    return overwrite(path, format, content);
}

bool pcntr_file_append(struct pcntr_growing_file *file, const char *path, const struct pcntr_text *header,
                       const struct pcntr_text *rows, const struct pcntr_text *provisional)
{
    if (!rows->size && !provisional->size && file->size == file->kept)
        return true;
    if (!file->is_open) {
        file->descriptor = pcntr_open(path, file->made ? O_WRONLY : NEW_FILE);
        if (file->descriptor < 0)
            return pcntr_report_write_error(path);
        file->made = file->is_open = true;
    }
    /* One write covers all of the last provisional rows, so that a kill leaves none of them behind the new rows. */
    static struct pcntr_text all;
    pcntr_text_clear(&all);
    pcntr_text_bytes(&all, header->data, header->size);
    pcntr_text_bytes(&all, rows->data, rows->size);
    off_t kept = file->kept + (off_t)all.size;
    pcntr_text_bytes(&all, provisional->data, provisional->size);
    off_t end = file->kept + (off_t)all.size;
    for (off_t at = end; at < file->size; at++)
        pcntr_text_add(&all, "\n");
    off_t reached = file->kept;
    errno = ENOMEM;
    bool written = !all.failed && pcntr_write_at(file->descriptor, &reached, all.data, all.size);
    if (reached >= kept)
        file->kept = kept;
    if (!written) {
        pcntr_report_write_error(path);
        end = file->kept;
    }
    if ((file->size > end || reached > end) && !pcntr_truncate(file->descriptor, end))
        written = pcntr_report_write_error(path);
    file->size = end;
    return written;
}

bool pcntr_file_close(struct pcntr_growing_file *file, const char *path)
{
    bool was_open = file->is_open;
    file->is_open = false;
    return !was_open || pcntr_close(file->descriptor) || pcntr_report_write_error(path);
}

bool pcntr_file_was_lost(struct pcntr_growing_file *file, const char *path)
{
    struct stat status;
    if (!file->made || (stat(path, &status) == 0 ? status.st_size >= file->size : errno != ENOENT))
        return false;
    if (file->is_open)
        pcntr_close(file->descriptor);
    unlink(path);
    *file = (struct pcntr_growing_file){0};
    return true;
}
