/* A distributed hash table in OpenSHMEM. An insert is two fetching atomics and a put; a look-up is a get of the
 * chain's head and a get for each entry on the way. The owner takes no part in either. */
#include "common/job_shmem.h"
#include "common/options.h"
#include "common/random.h"

#include <shmemx/collector.h>
#include <stdio.h>

struct entry {
    uint64_t key, value;
    long next;
};

/* Entries are numbered from 1, so that 0 ends a chain. */
static struct entry *entries;
static long *heads, entries_used, capacity;
static int chains;

static long *chain_of(uint64_t key, int *owner)
{
    uint64_t hash = scramble(key);
    *owner = (int)(hash % job_pes());
    return &heads[hash / job_pes() % chains];
}

static bool insert(uint64_t key, uint64_t value)
{
    int owner;
    long *head = chain_of(key, &owner);
    long index = shmem_long_atomic_fetch_inc(&entries_used, owner) + 1;
    if (index > capacity)
        return false;
    struct entry entry = {key, value, shmem_long_atomic_swap(head, index, owner)};
    shmem_putmem(&entries[index], &entry, sizeof entry, owner);
    return true;
}

static bool look_up(uint64_t key, uint64_t *value)
{
    int owner;
    long *head = chain_of(key, &owner);
    struct entry entry = {.next = shmem_long_g(head, owner)};
    while (entry.next) {
        shmem_getmem(&entry, &entries[entry.next], sizeof entry, owner);
        if (entry.key == key) {
            *value = entry.value;
            return true;
        }
    }
    return false;
}

int main(int argc, char **argv)
{
    int keys = 10000;
    options_parse(argc, argv, (struct option_spec[]){{"--keys", &keys, 1, 1 << 26, NULL}, {0}});
    job_start(false);
    chains = keys;
    capacity = 2L * keys + 64;
    heads = job_symmetric(chains, sizeof *heads);
    entries = job_symmetric(capacity + 1, sizeof *entries);
    long long errors = 0;

    pcntr_phase_begin("insert");
    uint64_t first = (uint64_t)job_pe() * keys;
    for (uint64_t key = first; key < first + keys; key++)
        errors += !insert(key, ~key);
    shmem_barrier_all();
    pcntr_phase_end();

    pcntr_phase_begin("look-up");
    first = (uint64_t)((job_pe() + 1) % job_pes()) * keys;
    for (uint64_t key = first, value; key < first + keys; key++)
        errors += !look_up(key, &value) || value != ~key;
    shmem_barrier_all();
    pcntr_phase_end();

    shmem_free(entries);
    shmem_free(heads);
    if (job_pe() == 0)
        printf("hashtable keys=%d", keys);
    return job_verdict(errors);
}
