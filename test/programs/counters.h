/* For test programs that check their own counters. read_counters(context) is the including program's. */
#ifndef TEST_COUNTERS_H
#define TEST_COUNTERS_H

#include "check.h"

#define EXPECT_PENDING(context, writes, reads, undelivered)                                                            \
    do {                                                                                                               \
        pcntr_counters_t now = read_counters(context);                                                                 \
        CHECK_EQUAL(now.issued_write - now.completed_write, writes);                                                   \
        CHECK_EQUAL(now.issued_read - now.completed_read, reads);                                                      \
        CHECK_EQUAL(now.issued_write - now.delivered_write, undelivered);                                              \
    } while (0)

#define EXPECT_ISSUED(context, writes, reads, written, read)                                                           \
    do {                                                                                                               \
        pcntr_counters_t now = read_counters(context);                                                                 \
        CHECK_EQUAL(now.issued_write, writes);                                                                         \
        CHECK_EQUAL(now.issued_read, reads);                                                                           \
        CHECK_EQUAL(now.bytes_written, written);                                                                       \
        CHECK_EQUAL(now.bytes_read, read);                                                                             \
    } while (0)

#endif
