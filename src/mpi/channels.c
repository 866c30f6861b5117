#include "mpi/channels.h"

#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
#include "mpi/library.h"

static struct pcntr_map communicators; /* by key, each a map of its counters by theirs */
static struct pcntr_map lasting;       /* the one that those share which are never closed */
static pthread_mutex_t channels_lock = PTHREAD_MUTEX_INITIALIZER;

/* Makes a zeroed value if the map has none. NULL if memory ran out. */
static void *value_in(struct pcntr_map *map, uint64_t key, size_t size)
{
    void *value = pcntr_map_get(map, key);
    if (value)
        return value;
    value = pcntr_allocate(size);
    if (value && pcntr_map_put(map, key, value))
        return value;
    pcntr_free(value);
    pcntr_warn_out_of_memory();
    return NULL;
}

void pcntr_channels_open(uint64_t communicator_key, bool lasts)
{
    pcntr_mpi_lock(&channels_lock);
    if (communicator_key && !lasts)
        value_in(&communicators, communicator_key, sizeof(struct pcntr_map));
    else if (communicator_key && !pcntr_map_put(&communicators, communicator_key, &lasting))
        pcntr_warn_out_of_memory();
    pcntr_mpi_unlock(&channels_lock);
}

void pcntr_channels_close(uint64_t communicator_key)
{
    pcntr_mpi_lock(&channels_lock);
    struct pcntr_map *counters = pcntr_map_get(&communicators, communicator_key);
    counters = counters == &lasting ? NULL : counters;
    if (counters)
        pcntr_map_remove(&communicators, communicator_key);
    pcntr_mpi_unlock(&channels_lock);
    if (!counters)
        return;
    for (size_t at = 0; counters->cells && at <= counters->mask; at++) {
        struct pcntr_steps *steps = counters->cells[at].value;
        if (steps)
            pcntr_steps_end(steps);
        pcntr_free(steps);
    }
    pcntr_free(counters->cells);
    pcntr_free(counters);
}

/* With channels_lock held. */
static struct pcntr_steps *find(uint64_t communicator_key, uint64_t key)
{
    struct pcntr_map *counters = pcntr_map_get(&communicators, communicator_key);
    struct pcntr_steps *steps = counters ? value_in(counters, key, sizeof *steps) : NULL;
    if (steps)
        pcntr_steps_start(steps, key, PCNTR_COUNTS_MESSAGES);
    return steps;
}

struct pcntr_steps *pcntr_channel_counter(uint64_t communicator_key, uint64_t key)
{
    pcntr_mpi_lock(&channels_lock);
    struct pcntr_steps *steps = find(communicator_key, key);
    pcntr_mpi_unlock(&channels_lock);
    return steps;
}

uint64_t pcntr_channel_add(uint64_t communicator_key, uint64_t key, int steps)
{
    pcntr_mpi_lock(&channels_lock);
    struct pcntr_steps *own = find(communicator_key, key);
    uint64_t next = own ? PCNTR_LOAD(own->count) + 1 : 0;
    if (own && pcntr_mpi_threads_run_at_once)
        next = __atomic_fetch_add(&own->count, (uint64_t)steps, __ATOMIC_RELAXED) + 1;
    else if (own)
        pcntr_add(&own->count, (uint64_t)steps);
    pcntr_mpi_unlock(&channels_lock);
    return next;
}
