/* Writing one file so that a reader never sees half a row or half a document. For the file thread. A function that
 * returns false has set errno. */
#ifndef PCNTR_FILES_H
#define PCNTR_FILES_H

#include <sys/types.h>

#include "base/text.h"

/* Fails with EEXIST if the file exists. Leaves no file behind that could not be filled. */
bool pcntr_file_create(const char *path, const char *content, size_t size);

/* Replaces a file in one step, so that a reader sees the old one or the new. Warns if it fails. */
bool pcntr_file_replace(const char *path, const struct pcntr_text *content);

/* The same for content that comes in pieces. All zeros but for `path` is one that has not begun. */
struct pcntr_replacement {
    const char *path;
    bool has_begun;
    int descriptor;
    int error;
    off_t size;
};

/* `replacement` is one of those. */
void pcntr_replacement_add(const struct pcntr_text *piece, void *replacement);

/* After at least one piece. Warns if it fails. */
bool pcntr_replacement_end(struct pcntr_replacement *replacement);

/* On a full disk there is no room for a new copy, but the content may fit in the blocks that the file already has. */
bool pcntr_file_overwrite(const char *path, const struct pcntr_text *content);

/* A file that grows. All zeros is one that is yet to be made. */
struct pcntr_growing_file {
    bool made;
    bool is_open;
    int descriptor;
    off_t kept; /* bytes, without the provisional rows */
    off_t size;
};

/* Writes `header`, `rows` and `provisional` in place of the last provisional rows. Warns if any is lost. `kept` grows
 * only if all of `rows` was written. */
bool pcntr_file_append(struct pcntr_growing_file *file, const char *path, const struct pcntr_text *header,
                       const struct pcntr_text *rows, const struct pcntr_text *provisional);

/* Warns if that fails, since a network file system may report a full disk only then. The next append opens it again. */
bool pcntr_file_close(struct pcntr_growing_file *file, const char *path);

/* Whether someone has deleted or cut short the file. If so, the next append makes it again. */
bool pcntr_file_was_lost(struct pcntr_growing_file *file, const char *path);

bool pcntr_is_lack_of_space(int error);

/* Warns, by errno, that `path` cannot be written. Returns false. */
bool pcntr_report_write_error(const char *path);

/* What the user can do about an error in writing. */
const char *pcntr_write_advice(int error);

#endif
