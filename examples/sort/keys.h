/* The bucket sort's local work. PE p ends up with the keys from p * KEY_RANGE up to (p + 1) * KEY_RANGE. */
#ifndef KEYS_H
#define KEYS_H

#include "exchange.h"

enum { KEY_RANGE = 1 << 12 };

/* Uniform over all PEs' ranges, and different in every round. */
void keys_generate(uint32_t *keys, long count, int round);

/* Copies the keys to `outbox` grouped by owner, and describes each group in `buckets[owner]`. */
void keys_partition(const uint32_t *keys, long count, uint32_t *outbox, struct bucket *buckets);

/* Sorts this PE's keys in place. Returns how many were not its own. */
long keys_sort(uint32_t *keys, long count);

long keys_out_of_order(const uint32_t *keys, long count);

/* A sum that does not depend on the order of the keys, small enough to add up over PEs. */
long long keys_checksum(const uint32_t *keys, long count);

#endif
