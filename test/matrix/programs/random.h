/* What the two random programs share. Each keeps its own counts and prints them as lines of a word and numbers:
 *
 *   transfers ORIGIN TARGET WRITES READS BYTES_WRITTEN BYTES_READ
 *   calls PE COUNT NAME
 *   digest PE HASH           of all data that the PE received; it depends on the seed alone
 *
 * They are not linked with pcntr. When it is preloaded, they also compare its live counters with theirs at every step.
 */
#ifndef TEST_RANDOM_H
#define TEST_RANDOM_H

#include <dlfcn.h>
#include <inttypes.h>
#include <shmemx/pcntr_types.h>

#include "check.h"

enum { MOST_PES = 8, MOST_NAMES = 64, STEPS = 12, SLOT_LONGS = 2048 };
enum direction { WRITE, READ };

/* Makes a call and counts it under its name. */
#define COUNTED(call, ...) (count_call(#call), call(__VA_ARGS__))

struct traffic {
    uint64_t operations[2], bytes[2];
};

extern int this_pe;
/* Every PE that takes part in a step draws the same numbers from `together`, and its own from `alone`. */
extern uint64_t together, alone;

/* Reads `SEED ROUNDS STATUS [AVOID...]`, and returns ROUNDS. The last PE is to exit with STATUS. */
int read_arguments(int argc, char **argv);
int exit_status(int pes);
int avoids(const char *feature);

void begin_round(int round);
/* From 0 to bound - 1. */
int draw(uint64_t *stream, int bound);
/* From 1 to `most`, and mostly small. */
int draw_count(uint64_t *stream, int most);
void fill(long *values, int count);
void digest(const void *data, size_t bytes);

void count_call(const char *name);
void count_transfer(struct traffic *of_context, int target, enum direction direction, size_t bytes);
void compare_live(const pcntr_counters_t *live, const struct traffic *issued, const uint64_t completed[2],
                  uint64_t delivered);
void print_counts(void);

#endif
