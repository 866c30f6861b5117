#include "keys.h"

#include "../common/job.h"
#include "../common/random.h"

void keys_generate(uint32_t *keys, long count, int round)
{
    uint64_t seed = scramble((uint64_t)round << 32 | (uint64_t)job_pe());
    uint64_t limit = (uint64_t)job_pes() * KEY_RANGE;
    for (long i = 0; i < count; i++)
        keys[i] = (uint32_t)((scramble(seed + i) >> 32) * limit >> 32);
}

void keys_partition(const uint32_t *keys, long count, uint32_t *outbox, struct bucket *buckets)
{
    int pes = job_pes();
    for (int peer = 0; peer < pes; peer++)
        buckets[peer] = (struct bucket){.peer = peer};
    for (long i = 0; i < count; i++)
        buckets[keys[i] / KEY_RANGE].count++;
    for (int peer = 0; peer < pes; peer++) {
        outbox += buckets[peer].count;
        buckets[peer].keys = outbox;
    }
    for (long i = 0; i < count; i++)
        *--buckets[keys[i] / KEY_RANGE].keys = keys[i];
}

long keys_sort(uint32_t *keys, long count)
{
    long tally[KEY_RANGE] = {0};
    long strays = 0;
    uint32_t first = (uint32_t)job_pe() * KEY_RANGE;
    for (long i = 0; i < count; i++) {
        if (keys[i] - first < KEY_RANGE)
            tally[keys[i] - first]++;
        else
            strays++;
    }
    for (uint32_t key = 0; key < KEY_RANGE; key++)
        for (long i = 0; i < tally[key]; i++)
            *keys++ = first + key;
    return strays;
}

long keys_out_of_order(const uint32_t *keys, long count)
{
    long wrong = 0;
    for (long i = 1; i < count; i++)
        wrong += keys[i - 1] > keys[i];
    return wrong;
}

long long keys_checksum(const uint32_t *keys, long count)
{
    long long sum = 0;
    for (long i = 0; i < count; i++)
        sum += (long long)(scramble(keys[i]) >> 48) + 1;
    return sum;
}
