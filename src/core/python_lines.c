/* Follows Objects/lnotab_notes.txt and InternalDocs/code_objects.md. An instruction that has no line of its own gets
 * that of the one before it. */
#include "core/python_lines.h"

enum { INSTRUCTION_BYTES = 2, NO_LINE = -128 };
enum { STARTS_ENTRY = 0x80, ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, GOES_ON = 0x40, DIGIT_BITS = 6 };

int64_t pcntr_line_in_python_3_10(const uint8_t *table, size_t size, int64_t instruction)
{
    int64_t line = 0;
    int64_t covered = 0;
    for (size_t at = 0; at + 1 < size && covered <= instruction * INSTRUCTION_BYTES; at += 2) {
        covered += table[at];
        line += (int8_t)table[at + 1] == NO_LINE ? 0 : (int8_t)table[at + 1];
    }
    return line;
}

static int64_t signed_number(const uint8_t *digit, const uint8_t *end)
{
    int64_t number = 0;
    for (int shift = 0; digit < end && shift < 32; shift += DIGIT_BITS) {
        number |= (int64_t)(*digit & (GOES_ON - 1)) << shift;
        if (!(*digit++ & GOES_ON))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

int64_t pcntr_line_in_python_3_11(const uint8_t *table, size_t size, int64_t instruction)
{
    int64_t line = 0;
    int64_t covered = 0;
    for (size_t at = 0; at < size && covered <= instruction; at++) {
        if (!(table[at] & STARTS_ENTRY))
            continue;
        int form = table[at] >> 3 & 15;
        covered += (table[at] & 7) + 1;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_number(table + at + 1, table + size);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
    }
    return line;
}
