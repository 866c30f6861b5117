/* Decodes the table that a code object of CPython has of its lines. */
#ifndef PCNTR_PYTHON_LINES_H
#define PCNTR_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

/* These give the line of the instruction with that index, counted from the function's first line. */
int64_t pcntr_line_in_python_3_10(const uint8_t *table, size_t size, int64_t instruction);
int64_t pcntr_line_in_python_3_11(const uint8_t *table, size_t size, int64_t instruction);

#endif
