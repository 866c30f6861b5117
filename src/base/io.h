/* Files, for the threads of base/io_thread.h. This calls the kernel directly: a preloaded I/O profiler would take these
 * descriptors for the program's that have the same numbers. Failures set errno. */
#ifndef PCNTR_IO_H
#define PCNTR_IO_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Gives the calling thread a descriptor table of its own, if the kernel allows it. Returns whether the thread may end
 * before the process does. */
bool pcntr_leave_programs_descriptors(void);

/* False if the kernel refused the thread a table of its own. A task must then close what it opens. */
bool pcntr_may_keep_files_open(void);

/* Returns a descriptor or -1. In the program's table it fails with EBADF while a standard stream is closed. */
int pcntr_open(const char *path, int flags);

bool pcntr_close(int descriptor);
bool pcntr_truncate(int descriptor, off_t size);

/* Moves `*offset` past what was written, even if that was not all. */
bool pcntr_write_at(int descriptor, off_t *offset, const char *bytes, size_t size);

/* Adds the bytes to a file that was opened with O_APPEND, in a single write. Returns how many the kernel took. It does
 * not try again, since the rest could land behind another process's. */
size_t pcntr_append(int descriptor, const char *bytes, size_t size);

/* As pread. */
ssize_t pcntr_read_at(int descriptor, off_t offset, char *bytes, size_t size);

/* Where the bytes, of which there are at most 256, first stand from `offset` on; -1 if nowhere. */
off_t pcntr_search_file(int descriptor, off_t offset, const char *bytes, size_t size);

/* Reads the start of a small file as a string, and returns its size; 0 if it cannot be read. */
size_t pcntr_read_small_file(const char *path, char *content, size_t capacity);

/* Calls `visit` with each name in the directory that has no dot in front, until it returns true. Returns whether it
 * did.
 */
bool pcntr_search_directory(const char *path, bool (*visit)(const char *name, void *argument), void *argument);

#endif
