/* Who this process is: its run, job, host and command line. */
#ifndef PCNTR_IDENTITY_H
#define PCNTR_IDENTITY_H

#include <limits.h>

#include "core/text.h"

enum { PCNTR_ID_SIZE = 128 };

struct pcntr_identity {
    char run_id[PCNTR_ID_SIZE]; /* the same on every PE, and safe as a file name */
    char output[PATH_MAX];      /* absolute, so that the program can change directory */
    char job[64];
    char step[64];
};

extern struct pcntr_identity pcntr_identity;

/* Reads the environment, so it belongs in the thread that initializes the runtime. */
void pcntr_identify(int pes);

/* Adds the `host`, `pid`, `command` and `job` members. */
void pcntr_describe_process(struct pcntr_text *json);

/* Equal on processes that share a monotonic clock. */
void pcntr_describe_clock_domain(struct pcntr_text *json, const char *prefix);

/* Whether the launcher calls this process rank 0, or says nothing. */
bool pcntr_launched_first(void);

/* Reads the start of a small file as a string, and returns its size; 0 if it cannot be read. */
size_t pcntr_read_small_file(const char *path, char *content, size_t capacity);

#endif
