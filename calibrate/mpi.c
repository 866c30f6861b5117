#include "runtime.h"
#include "timing.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_ATOMIC = 1 << 16, SMALL_WINDOW = 4096 };

const char runtime_api[] = "mpi";

struct window {
    MPI_Win handle;
    void *own_memory;
};

static bool allocated;
static int world_rank;
static struct window transfers;
static _Alignas(64) char local[LARGEST_TRANSFER], fetched[LARGEST_ATOMIC];

/* The ranks whose synchronization is being measured. */
static MPI_Comm team;
static struct window team_window;

static struct window open_window(MPI_Comm comm, MPI_Aint bytes)
{
    struct window window = {.own_memory = NULL};
    void *memory;
    if (allocated) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, &memory, &window.handle);
    } else {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
        MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, comm, &window.handle);
        window.own_memory = memory;
    }
    memset(memory, 0, bytes);
    return window;
}

static void close_window(struct window *window)
{
    MPI_Win_free(&window->handle);
    if (window->own_memory)
        MPI_Free_mem(window->own_memory);
}

void runtime_start(bool allocated_window, int *pe, int *pes)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, pes);
    *pe = world_rank;
    allocated = allocated_window;
    memset(local, 1, sizeof local); /* untouched pages all share one, which would flatter large puts */
    /* A lone rank measures nothing, and some libraries cannot make it a window. */
    transfers.handle = MPI_WIN_NULL;
    if (*pes > 1)
        transfers = open_window(MPI_COMM_WORLD, LARGEST_TRANSFER);
}

void runtime_end(void)
{
    if (transfers.handle != MPI_WIN_NULL)
        close_window(&transfers);
    MPI_Finalize();
}

void runtime_name(char name[RUNTIME_NAME_SIZE])
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    snprintf(name, RUNTIME_NAME_SIZE, "%.*s", RUNTIME_NAME_SIZE - 1, version);
}

void runtime_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

void runtime_gather(uint64_t own, uint64_t *all)
{
    MPI_Allgather(&own, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, MPI_COMM_WORLD);
}

void runtime_open_epoch(void)
{
    MPI_Win_lock_all(0, transfers.handle);
}

void runtime_close_epoch(void)
{
    MPI_Win_unlock_all(transfers.handle);
}

size_t runtime_largest(enum transfer transfer)
{
    return transfer == PUT || transfer == GET ? LARGEST_TRANSFER : LARGEST_ATOMIC;
}

void runtime_issue(enum transfer transfer, size_t offset, size_t bytes, int peer)
{
    MPI_Datatype type = MPI_UINT64_T;
    MPI_Aint place = (MPI_Aint)offset;
    int words = (int)(bytes / sizeof(uint64_t));
    if (transfer == PUT)
        MPI_Put(local + offset, words, type, peer, place, words, type, transfers.handle);
    else if (transfer == GET)
        MPI_Get(local + offset, words, type, peer, place, words, type, transfers.handle);
    else if (transfer == ATOMIC)
        MPI_Accumulate(local + offset, words, type, peer, place, words, type, MPI_SUM, transfers.handle);
    else if (words == 1)
        MPI_Fetch_and_op(local + offset, fetched + offset, type, peer, place, MPI_SUM, transfers.handle);
    else
        MPI_Get_accumulate(local + offset, words, type, fetched + offset, words, type, peer, place, words, type,
                           MPI_SUM, transfers.handle);
}

void runtime_complete(int peer)
{
    MPI_Win_flush(peer, transfers.handle);
}

static double team_agrees(double value)
{
    double largest;
    MPI_Allreduce(&value, &largest, 1, MPI_DOUBLE, MPI_MAX, team);
    return largest;
}

static void fence_step(const void *unused)
{
    (void)unused;
    MPI_Win_fence(0, team_window.handle);
}

static void window_step(const void *unused)
{
    (void)unused;
    struct window window = open_window(team, SMALL_WINDOW);
    close_window(&window);
}

static void pscw_step(const void *argument)
{
    const MPI_Group *origins_and_targets = argument;
    MPI_Win_post(origins_and_targets[0], 0, team_window.handle);
    MPI_Win_start(origins_and_targets[1], 0, team_window.handle);
    MPI_Win_complete(team_window.handle);
    MPI_Win_wait(team_window.handle);
}

/* With a put inside, since a library may otherwise never take the lock. */
static void lock_step(const void *lock_type)
{
    MPI_Win_lock(*(const int *)lock_type, 1, 0, team_window.handle);
    MPI_Put(local, 1, MPI_UINT64_T, 1, 0, 1, MPI_UINT64_T, team_window.handle);
    MPI_Win_unlock(1, team_window.handle);
}

static void flush_step(const void *unused)
{
    (void)unused;
    MPI_Win_flush(1, team_window.handle);
}

/* The `count` ranks that start at `first`, around the ring. */
static MPI_Group ring_group(int first, int count, int size)
{
    MPI_Group all, group;
    int start = first % size, end = start + count;
    int ranges[2][3] = {{start, (end < size ? end : size) - 1, 1}, {0, end - size - 1, 1}};
    MPI_Comm_group(team, &all);
    MPI_Group_range_incl(all, end > size ? 2 : 1, ranges, &group);
    MPI_Group_free(&all);
    return group;
}

static void measure_pscw(const char *locality, int rank, int size)
{
    enum { MOST_NEIGHBOURS = 32 };
    int most = size - 1 < MOST_NEIGHBOURS ? size - 1 : MOST_NEIGHBOURS;
    for (int count = 1; count <= most; count = timing_next_count(count, most)) {
        MPI_Group groups[2] = {ring_group(rank + size - count, count, size), ring_group(rank + 1, count, size)};
        timing_print(locality, "pscw", count, timing_measure(pscw_step, groups, team_agrees));
        MPI_Group_free(&groups[0]);
        MPI_Group_free(&groups[1]);
    }
}

static void measure_passive_target(const char *locality)
{
    timing_print(locality, "lock_shared", 1, timing_measure(lock_step, &(int){MPI_LOCK_SHARED}, NULL));
    timing_print(locality, "lock_exclusive", 1, timing_measure(lock_step, &(int){MPI_LOCK_EXCLUSIVE}, NULL));
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, team_window.handle);
    timing_print(locality, "flush", 1, timing_measure(flush_step, NULL, NULL));
    MPI_Win_unlock(1, team_window.handle);
}

static void measure_team(const struct group *group, int rank, int size)
{
    timing_print(group->locality, "window", size, timing_measure(window_step, NULL, team_agrees));
    team_window = open_window(team, SMALL_WINDOW);
    timing_print(group->locality, "fence", size, timing_measure(fence_step, NULL, team_agrees));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, team_window.handle);
    if (size == group->size) {
        measure_pscw(group->locality, rank, size);
        if (rank == 0)
            measure_passive_target(group->locality);
        MPI_Barrier(team);
    }
    close_window(&team_window);
}

void runtime_measure_synchronization(const struct group *group)
{
    int rank = 0;
    while (rank < group->size && group->members[rank] != world_rank)
        rank++;
    for (int size = 2; size <= group->size; size = timing_next_count(size, group->size)) {
        MPI_Comm_split(MPI_COMM_WORLD, rank < size ? 0 : MPI_UNDEFINED, rank, &team);
        if (team != MPI_COMM_NULL) {
            measure_team(group, rank, size);
            MPI_Comm_free(&team);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
}
