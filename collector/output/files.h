/* Writing one file so that a reader never sees half a row or half a document. For the file thread. A function that
 * returns false has set errno. */
#ifndef PCNTR_FILES_H
#define PCNTR_FILES_H

#include <sys/types.h>

#include "base/text.h"

/* Fails with EEXIST if the file exists. Leaves no file behind that could not be filled. */
bool pcntr_file_create(const char *path, const char *content, size_t size);

/* Hands the text of `content` to `take`, in at least one piece. */
typedef void pcntr_formatter(const void *content, pcntr_take_piece *take, void *argument);

/* Replaces a file in one step, so that a reader sees the old one or the new. Warns if it fails. Sets `*size` to that of
 * the text. */
bool pcntr_file_replace(const char *path, pcntr_formatter *format, const void *content, uint64_t *size);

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
