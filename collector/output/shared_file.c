#include "collector/output/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cell.h"
#include "base/io.h"

static bool close_opening(struct pcntr_opening *opening)
{
    bool was_open = opening->is_open;
    opening->is_open = false;
    return !was_open || pcntr_close(opening->descriptor);
}

bool pcntr_shared_close(struct pcntr_shared_file *file)
{
    bool closed = close_opening(&file->to_append);
    return close_opening(&file->in_place) && closed;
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

static bool open_as(struct pcntr_shared_file *file, struct pcntr_opening *opening, int flags)
{
    struct stat status;
    if (opening->is_open)
        return true;
    bool is_first = !file->to_append.is_open && !file->in_place.is_open;
    opening->descriptor = pcntr_open(file->path, flags);
    opening->is_open = opening->descriptor >= 0;
    if (opening->is_open && is_first)
        file->inode = stat(file->path, &status) == 0 ? status.st_ino : 0;
    return opening->is_open;
}

/* Only this makes the file: Lustre gives a single stripe to one that is made with O_APPEND. */
static bool open_to_append(struct pcntr_shared_file *file)
{
    return open_as(file, &file->to_append, O_RDWR | O_APPEND | O_CREAT);
}

static bool open_in_place(struct pcntr_shared_file *file)
{
    return open_as(file, &file->in_place, O_RDWR);
}

static void set_mark(struct pcntr_mark *mark, off_t offset, const char *bytes, size_t size)
{
    mark->offset = offset;
    mark->size = pcntr_min(size, sizeof mark->bytes);
    memcpy(mark->bytes, bytes, mark->size);
}

size_t pcntr_shared_append(struct pcntr_shared_file *file, const char *bytes, size_t size, struct pcntr_mark *mark)
{
    struct stat before = {0};
    if (!open_to_append(file))
        return 0;
    if (mark)
        fstat(file->to_append.descriptor, &before);
    size_t written = pcntr_append(file->to_append.descriptor, bytes, size);
    if (!mark || written < size)
        return written;
    /* With its global append locks, BeeGFS does not say where the bytes went. */
    off_t offset =
        pcntr_search_file(file->to_append.descriptor, before.st_size, bytes, pcntr_min(size, sizeof mark->bytes));
    set_mark(mark, offset, bytes, offset < 0 ? 0 : size);
    return written;
}

bool pcntr_shared_overwrite(struct pcntr_shared_file *file, off_t offset, const char *bytes, size_t size,
                            struct pcntr_mark *mark)
{
    off_t end = offset;
    bool is_open = open_in_place(file) || (errno == ENOENT && open_to_append(file) && open_in_place(file));
    if (!is_open || !pcntr_write_at(file->in_place.descriptor, &end, bytes, size))
        return false;
    set_mark(mark, offset, bytes, size);
    return true;
}

bool pcntr_shared_has_lost(struct pcntr_shared_file *file, const struct pcntr_mark *mark)
{
    char found[sizeof mark->bytes];
    if (!mark->size)
        return false;
    if (!open_in_place(file))
        return errno == ENOENT;
    ssize_t size = pcntr_read_at(file->in_place.descriptor, mark->offset, found, mark->size);
    return size >= 0 && ((size_t)size < mark->size || memcmp(found, mark->bytes, mark->size) != 0);
}
