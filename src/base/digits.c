#include "base/digits.h"

/* Each macro is given the leading digits, and goes through the next one. */
#define LAST(x)                                                                                                        \
    (x), (x) | 1 << 24, (x) | 2 << 24, (x) | 3 << 24, (x) | 4 << 24, (x) | 5 << 24, (x) | 6 << 24, (x) | 7 << 24,      \
        (x) | 8 << 24, (x) | 9 << 24
#define THIRD(x)                                                                                                       \
    LAST(x), LAST((x) | 1 << 16), LAST((x) | 2 << 16), LAST((x) | 3 << 16), LAST((x) | 4 << 16), LAST((x) | 5 << 16),  \
        LAST((x) | 6 << 16), LAST((x) | 7 << 16), LAST((x) | 8 << 16), LAST((x) | 9 << 16)
#define SECOND(x)                                                                                                      \
    THIRD(x), THIRD((x) | 1 << 8), THIRD((x) | 2 << 8), THIRD((x) | 3 << 8), THIRD((x) | 4 << 8), THIRD((x) | 5 << 8), \
        THIRD((x) | 6 << 8), THIRD((x) | 7 << 8), THIRD((x) | 8 << 8), THIRD((x) | 9 << 8)

const uint32_t pcntr_four_digits[10000] = {SECOND(0), SECOND(1), SECOND(2), SECOND(3), SECOND(4),
                                           SECOND(5), SECOND(6), SECOND(7), SECOND(8), SECOND(9)};
