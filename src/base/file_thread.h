/* The only thread in which pcntr opens files. It has a descriptor table of its own, so the program can neither close
 * nor write to pcntr's files, and gets the descriptor numbers that it would get without pcntr. The collector thread
 * cannot be that thread, because libfabric and the program's callbacks run in it and need the program's descriptors. */
#ifndef PCNTR_FILE_THREAD_H
#define PCNTR_FILE_THREAD_H

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Runs `task` there and waits for it. The first call starts the thread, which inherits the caller's CPUs. */
void pcntr_in_file_thread(void (*task)(void *argument), void *argument);

/* Ends the thread, whose files must be closed. A later task starts another. */
void pcntr_end_file_thread(void);

/* The CPU time of the present file thread, up to the end of its last task. */
uint64_t pcntr_file_thread_cpu_ns(void);

/* pthread_create for a thread that takes none of the program's signals. */
int pcntr_create_thread(pthread_t *thread, void *(*run)(void *));

/* The rest is for tasks. It calls the kernel directly: a preloaded I/O profiler would take these descriptors for the
 * program's that have the same numbers. Failures set errno. */

/* False if the kernel refused the thread a table of its own. A task must then close what it opens. */
bool pcntr_may_keep_files_open(void);

/* Returns a descriptor or -1. In the program's table it fails with EBADF while a standard stream is closed. */
int pcntr_open(const char *path, int flags);

/* As opendir. */
DIR *pcntr_open_directory(const char *path);

bool pcntr_close(int descriptor);
bool pcntr_truncate(int descriptor, off_t size);

/* Moves `*offset` past what was written, even if that was not all. */
bool pcntr_write_at(int descriptor, off_t *offset, const char *bytes, size_t size);

/* Adds the bytes to the end of the file in a single write, and gives the offset at which they begin. Fails if the
 * kernel took only some, since the rest could land behind another process's. */
bool pcntr_append(int descriptor, const char *bytes, size_t size, off_t *offset);

/* As pread. */
ssize_t pcntr_read_at(int descriptor, off_t offset, char *bytes, size_t size);

/* Reads the start of a small file as a string, and returns its size; 0 if it cannot be read. */
size_t pcntr_read_small_file(const char *path, char *content, size_t capacity);

#endif
