/* What the process was like when pcntr was loaded, which is normally before the program's first statement. */
#ifndef PCNTR_START_H
#define PCNTR_START_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* The working directory; NULL if it has no name. */
const char *pcntr_first_directory(void);

/* What glibc takes out of each thread's stack for the thread-local data of the original libraries. */
size_t pcntr_thread_local_bytes(void);

/* Whether the library was loaded by then. It is never unloaded, and the loader searches it before any later one. */
bool pcntr_is_original(const struct dl_phdr_info *library);

#endif
