/* A file that the PEs of a host write to at once, without a lock. For the file thread. A function that returns false
 * has set errno, and gives no warning. */
#ifndef PCNTR_SHARED_FILE_H
#define PCNTR_SHARED_FILE_H

#include <sys/types.h>

#include "collector/output/directory.h"

/* All zeros is one that has no path yet. */
struct pcntr_shared_file {
    char path[PCNTR_PATH_SIZE];
    /* BeeGFS keeps appends apart only if the file was opened with O_APPEND, and Linux applies that flag to pwrite too.
     */
    struct pcntr_opening {
        bool is_open;
        int descriptor;
    } to_append, in_place;
    ino_t inode;
};

/* The first bytes of a write, and where they went. A file's size cannot show that it was emptied, since other PEs fill
 * it again. All zeros marks nothing. */
struct pcntr_mark {
    off_t offset;
    size_t size;
    char bytes[48];
};

/* Gives the file its path, and closes it if that no longer leads to it. Returns whether that has any content. */
bool pcntr_shared_follow(struct pcntr_shared_file *file, const char *path);

/* Makes the file if need be, and returns how many of the bytes it took. They go in a single write, so that no other
 * PE's can land inside it. If all were written it sets the mark, unless that is NULL; they must then begin with what no
 * other PE writes. The mark marks nothing if someone has deleted them already. */
size_t pcntr_shared_append(struct pcntr_shared_file *file, const char *bytes, size_t size, struct pcntr_mark *mark);

/* Makes the file if need be, and sets the mark if all was written. */
bool pcntr_shared_overwrite(struct pcntr_shared_file *file, off_t offset, const char *bytes, size_t size,
                            struct pcntr_mark *mark);

/* Whether the marked bytes are gone. A file that cannot be read just now has lost nothing. */
bool pcntr_shared_has_lost(struct pcntr_shared_file *file, const struct pcntr_mark *mark);

/* A network file system may report a full disk only here. The next write opens the file again. */
bool pcntr_shared_close(struct pcntr_shared_file *file);

#endif
