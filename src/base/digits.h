/* Decimal numbers, eight digits at a time: writing them is most of what a row costs. */
#ifndef PCNTR_DIGITS_H
#define PCNTR_DIGITS_H

#include <endian.h>
#include <string.h>

#include "base/cell.h"

/* What pcntr_put_number may write, also past the number's end. */
enum { PCNTR_NUMBER_ROOM = 20 };

#define PCNTR_EIGHT_DIGITS UINT64_C(100000000)

/* The four digits of each number below 10000, one in each byte, the first in the lowest. */
extern const uint32_t pcntr_four_digits[10000];

/* A number below PCNTR_EIGHT_DIGITS. Without `padded`, its leading zeros are left out. */
PCNTR_INLINE char *pcntr_put_digits(char *at, uint64_t number, bool padded)
{
    uint64_t digits =
        pcntr_four_digits[(uint32_t)number / 10000] | (uint64_t)pcntr_four_digits[(uint32_t)number % 10000] << 32;
    int zeros = padded ? 0 : __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    uint64_t text = htole64((digits | UINT64_C(0x3030303030303030)) >> 8 * zeros);
    memcpy(at, &text, sizeof text);
    return at + sizeof text - zeros;
}

/* Returns the number's end. */
PCNTR_INLINE char *pcntr_put_number(char *at, uint64_t number)
{
    if (number < 10) {
        *at = (char)('0' + number);
        return at + 1;
    }
    if (number < PCNTR_EIGHT_DIGITS)
        return pcntr_put_digits(at, number, false);
    uint64_t upper = number / PCNTR_EIGHT_DIGITS;
    bool has_three_parts = upper >= PCNTR_EIGHT_DIGITS;
    if (has_three_parts)
        at = pcntr_put_digits(at, upper / PCNTR_EIGHT_DIGITS, false);
    at = pcntr_put_digits(at, has_three_parts ? upper % PCNTR_EIGHT_DIGITS : upper, has_three_parts);
    return pcntr_put_digits(at, number % PCNTR_EIGHT_DIGITS, true);
}

#endif
