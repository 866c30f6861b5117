/* The run directory and this PE's files in it. One thread uses these, and never with the lock held. */
#ifndef PCNTR_DIRECTORY_H
#define PCNTR_DIRECTORY_H

#include <sys/types.h>

#include "core/text.h"

/* Finds or makes the directory that belongs to this run, and creates this PE's metadata file, still empty, in it. Can
 * change the run id. Warns and returns false if there is nowhere to write. */
bool pcntr_directory_open(void);

/* Whether this PE is the first of its job to have the warning. */
bool pcntr_directory_claim_warning(const char *id);

/* Leaves a line in the output directory that says why the job has no data. */
void pcntr_directory_explain_no_data(const char *reason);

/* A file that grows. All zeros is one that is yet to be made. */
struct pcntr_growing_file {
    bool made;
    int descriptor;
    off_t kept; /* bytes, without the provisional rows */
    off_t size;
};

/* Writes `rows` and then `provisional` in place of the last provisional rows. False, with a warning, if they are lost.
 */
bool pcntr_file_append(struct pcntr_growing_file *file, const char *suffix, const char *header,
                       const struct pcntr_text *rows, const struct pcntr_text *provisional);

/* Replaces a file in one step, so that a reader sees the old one or the new. */
bool pcntr_file_replace(const char *suffix, const struct pcntr_text *content);

#endif
