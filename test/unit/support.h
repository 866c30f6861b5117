/* For the unit tests, which drive the core and the collector as a source would. */
#ifndef TEST_UNIT_SUPPORT_H
#define TEST_UNIT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "core/transfer.h"

enum { PES = 100 };

/* Starts pcntr as PE 0 of PES, with a new directory for its output. */
void begin_pe(void);
void end_pe(void);

/* The size of the files of this PE. */
uint64_t output_bytes(void);

/* The one file of the run whose name matches. */
FILE *open_output(const char *pattern);

/* The samples file, positioned after its header. */
FILE *open_samples(void);

/* Column `index` of a row, from 0. */
uint64_t cell(const char *row, int index);

void open_context(uintptr_t handle, enum pcntr_scope scope, bool concurrent);
void close_context(uintptr_t handle);

/* One operation, by the fast path where that applies. */
struct pcntr_route issue(uintptr_t handle, int rank, enum pcntr_direction direction, uint64_t bytes);

struct pcntr_context *context_of(uintptr_t handle);
pcntr_counters_t counters_of(uintptr_t handle);

/* Seeded by its state. */
uint64_t random_below(uint64_t *state, uint64_t limit);

#endif
