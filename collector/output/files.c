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

enum { NEW_FILE = O_WRONLY | O_CREAT | O_EXCL, STAT_BLOCK_SIZE = 512, TEMPORARY_SIZE = 2 * PATH_MAX };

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

bool pcntr_file_overwrite(const char *path, const struct pcntr_text *content)
{
    struct stat old;
    off_t size = (off_t)content->size;
    if (stat(path, &old) != 0 || size < old.st_size || size > old.st_blocks * STAT_BLOCK_SIZE)
        return false;
    return write_whole(pcntr_open(path, O_WRONLY), content->data, content->size);
}

static const char *temporary_for(const char *path, char temporary[TEMPORARY_SIZE])
{
    snprintf(temporary, TEMPORARY_SIZE, "%s.tmp", path);
    return temporary;
}

void pcntr_replacement_add(const struct pcntr_text *piece, void *replacement)
{
    struct pcntr_replacement *file = replacement;
    char temporary[TEMPORARY_SIZE];
    if (!file->has_begun && (file->descriptor = open_new(temporary_for(file->path, temporary))) < 0)
        file->error = errno;
    file->has_begun = true;
    if (!file->error && piece->failed)
        file->error = ENOMEM;
    if (!file->error && !pcntr_write_at(file->descriptor, &file->size, piece->data, piece->size))
        file->error = errno ? errno : EIO;
}

bool pcntr_replacement_end(struct pcntr_replacement *replacement)
{
    char temporary[TEMPORARY_SIZE];
    temporary_for(replacement->path, temporary);
    bool is_closed = replacement->descriptor >= 0 && pcntr_close(replacement->descriptor);
    if (replacement->error) {
        errno = replacement->error;
    } else if (is_closed) {
        /* Renaming over a file makes ext4 write it to the disk at once, which an exchange does not. */
        if (exchange(temporary, replacement->path))
            return unlink(temporary) == 0 || pcntr_report_write_error(temporary);
        if (rename(temporary, replacement->path) == 0)
            return true;
    }
    pcntr_report_write_error(replacement->path);
    unlink(temporary);
    return false;
}

bool pcntr_file_replace(const char *path, const struct pcntr_text *content)
{
    struct pcntr_replacement replacement = {.path = path};
    pcntr_replacement_add(content, &replacement);
    return pcntr_replacement_end(&replacement) || pcntr_file_overwrite(path, content);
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
