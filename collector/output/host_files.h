/* The names of the host layout's files, and whose records they hold. For the file thread. */
#ifndef PCNTR_HOST_FILES_H
#define PCNTR_HOST_FILES_H

#include "collector/output/directory.h"

#define PCNTR_METADATA_PART "metadata"

/* The path of one of this host's files. */
const char *pcntr_host_path(char path[PCNTR_PATH_SIZE], const char *suffix);

/* Whether an earlier run has left this PE's metadata in the host layout. */
bool pcntr_host_has_pe(void);

#endif
