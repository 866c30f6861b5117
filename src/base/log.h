/* Warnings. Each is kept for the metadata, and printed once for the whole job. Thread safe. */
#ifndef PCNTR_LOG_H
#define PCNTR_LOG_H

#include <stdbool.h>

struct pcntr_warning {
    struct pcntr_warning *next;
    char id[48];
    char message[720];
    enum pcntr_announcement { PCNTR_UNCLAIMED, PCNTR_TO_PRINT, PCNTR_SETTLED } announcement;
};

extern struct pcntr_warning *pcntr_warnings; /* newest first */

/* Keeps the first warning of each id. The message names the cause and the remedy. */
void pcntr_warn(const char *id, const char *format, ...) __attribute__((format(printf, 2, 3)));

void pcntr_warn_out_of_memory(void);

/* Decides of each new warning, by `is_our_turn`, whether this PE is the one to print it. */
void pcntr_claim_warnings(bool (*is_our_turn)(const char *id));

/* Prints those that it is to. The file thread cannot, since it has no standard error. */
void pcntr_print_warnings(void);

/* Writes to standard error, without stdio. Writes nothing once the program has closed or replaced it. */
void pcntr_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* strerror, in English whatever the program's locale. */
const char *pcntr_errno_text(int error);

#endif
