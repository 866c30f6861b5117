/* The only threads in which pcntr opens files. Each has a descriptor table of its own, so the program can neither close
 * nor write to pcntr's files, and gets the descriptor numbers that it would get without pcntr. The collector thread
 * cannot be such a thread, because libfabric and the program's callbacks run in it and need the program's descriptors.
 *
 * One thread at a time may call the functions below for each. Starting and ending allocate in glibc's heap, so they are
 * for the program's threads. */
#ifndef PCNTR_IO_THREAD_H
#define PCNTR_IO_THREAD_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef void pcntr_task(void *argument);

struct pcntr_io_thread {
    const char *name;
    pid_t process; /* in which it runs: 0 if there is no thread, and a forked child has none either */
    pthread_t thread;
    long id;        /* the kernel's; 0 until it has begun */
    bool must_stay; /* it has copies of the program's devices, which its end would close */
    sem_t asked, answered;
    pcntr_task *first_task;
    pcntr_task *task;
    void *argument;
    bool is_awaited;
};

/* The first writes the run, and can wait long for a file system. The second reads only /proc and /sys, which never
 * takes long. The third samples the program's code, and can wait for its threads to get a CPU. */
extern struct pcntr_io_thread pcntr_file_thread, pcntr_proc_thread, pcntr_code_thread;

/* Unless it is running. It begins with `first_task`, which may be NULL. Returns 0 or an errno. */
int pcntr_io_thread_start(struct pcntr_io_thread *thread, pcntr_task *first_task);

/* Returns at once. The task that was last handed over must have begun. */
void pcntr_io_thread_hand(struct pcntr_io_thread *thread, pcntr_task *task, void *argument);

/* Hands the task over and waits for it. */
void pcntr_io_thread_run(struct pcntr_io_thread *thread, pcntr_task *task, void *argument);

/* Waits for its tasks and ends it, if it is running. Its files must be closed. */
void pcntr_io_thread_end(struct pcntr_io_thread *thread);

uint64_t pcntr_io_thread_cpu_ns(const struct pcntr_io_thread *thread);

/* pthread_create for a thread that takes none of the program's signals, and has so much stack for its own use. */
int pcntr_create_thread(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument);

#endif
