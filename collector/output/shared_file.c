#include "collector/output/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cell.h"
#include "base/file_thread.h"

bool pcntr_shared_close(struct pcntr_shared_file *file)
{
    bool was_open = file->is_open;
    file->is_open = false;
    return !was_open || pcntr_close(file->descriptor);
}

bool pcntr_shared_follow(struct pcntr_shared_file *file, const char *path)
{
    struct stat status;
    bool is_known = stat(path, &status) == 0;
    bool exists = is_known || errno != ENOENT;
    if (!exists || (is_known && status.st_ino != file->inode) || strcmp(file->path, path) != 0)
        pcntr_shared_close(file);
    snprintf(file->path, sizeof file->path, "%s", path);
    return is_known ? status.st_size > 0 : exists;
}

static bool open_file(struct pcntr_shared_file *file, int flags)
{
    struct stat status;
    if (file->is_open)
        return true;
    file->descriptor = pcntr_open(file->path, O_RDWR | flags);
    file->is_open = file->descriptor >= 0;
    if (file->is_open)
        file->inode = stat(file->path, &status) == 0 ? status.st_ino : 0;
    return file->is_open;
}

static void set_mark(struct pcntr_mark *mark, off_t offset, const char *bytes, size_t size)
{
    mark->offset = offset;
    mark->size = pcntr_min(size, sizeof mark->bytes);
    memcpy(mark->bytes, bytes, mark->size);
}

bool pcntr_shared_append(struct pcntr_shared_file *file, const char *bytes, size_t size, struct pcntr_mark *mark)
{
    off_t offset;
    if (!open_file(file, O_CREAT) || !pcntr_append(file->descriptor, bytes, size, &offset))
        return false;
    set_mark(mark, offset, bytes, size);
    return true;
}

bool pcntr_shared_overwrite(struct pcntr_shared_file *file, off_t offset, const char *bytes, size_t size,
                            struct pcntr_mark *mark)
{
    off_t end = offset;
    if (!open_file(file, O_CREAT) || !pcntr_write_at(file->descriptor, &end, bytes, size))
        return false;
    set_mark(mark, offset, bytes, size);
    return true;
}

bool pcntr_shared_has_lost(struct pcntr_shared_file *file, const struct pcntr_mark *mark)
{
    char found[sizeof mark->bytes];
    if (!mark->size)
        return false;
    if (!open_file(file, 0))
        return errno == ENOENT;
    ssize_t size = pcntr_read_at(file->descriptor, mark->offset, found, mark->size);
    return size >= 0 && ((size_t)size < mark->size || memcmp(found, mark->bytes, mark->size) != 0);
}
