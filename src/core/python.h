/* The lines that a thread of CPython is at. They are read from copies, without the interpreter's lock, so a frame that
 * changes meanwhile can end the list early. Thread safe. */
#ifndef PCNTR_PYTHON_H
#define PCNTR_PYTHON_H

#include "base/modules.h"

/* A place's address holds a function's `index` above these bits, and the line in them. */
enum { PCNTR_PYTHON_LINE_BITS = 32 };

struct pcntr_python_function {
    struct pcntr_python_function *next; /* in the order of `index` */
    uint32_t index;
    const char *name;
    char file[];
};

extern struct pcntr_python_function *pcntr_python_functions;

/* Looks for an interpreter that is on the safe list. Once, in a thread of the program. */
void pcntr_python_start(void);

/* The interpreter's state for the calling thread; 0 if it has none. */
uintptr_t pcntr_python_state(void);

/* Returns how many it has listed, innermost first. */
int pcntr_python_frames(uintptr_t state, struct pcntr_place *places, int capacity);

/* How many of a stack's native frames lie inside its innermost frame of the interpreter. */
int pcntr_frames_under_python(const struct pcntr_place *places, int depth);

#endif
