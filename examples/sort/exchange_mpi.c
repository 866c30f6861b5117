#include "../common/job_mpi.h"
#include "exchange.h"

#include <stdlib.h>

#define FILLED ((MPI_Aint)offsetof(struct inbox, filled))
#define KEYS(offset) ((MPI_Aint)(offsetof(struct inbox, keys) + (offset) * sizeof(uint32_t)))

static MPI_Win windows[MAX_LANES];
static int lane_count;
static long *offsets;         /* by peer */
static MPI_Request *requests; /* by peer */

static void send_blocking(MPI_Win win, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++) {
        MPI_Fetch_and_op(&b->count, &offsets[b->peer], MPI_LONG, b->peer, FILLED, MPI_SUM, win);
        MPI_Win_flush_local(b->peer, win);
        MPI_Put(b->keys, (int)b->count, MPI_UINT32_T, b->peer, KEYS(offsets[b->peer]), (int)b->count, MPI_UINT32_T,
                win);
        MPI_Win_flush_local(b->peer, win);
    }
}

static void send_nb_put(MPI_Win win, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++) {
        MPI_Fetch_and_op(&b->count, &offsets[b->peer], MPI_LONG, b->peer, FILLED, MPI_SUM, win);
        MPI_Win_flush_local(b->peer, win);
        MPI_Put(b->keys, (int)b->count, MPI_UINT32_T, b->peer, KEYS(offsets[b->peer]), (int)b->count, MPI_UINT32_T,
                win);
    }
}

static void send_nb_all(MPI_Win win, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++)
        MPI_Fetch_and_op(&b->count, &offsets[b->peer], MPI_LONG, b->peer, FILLED, MPI_SUM, win);
    MPI_Win_flush_local_all(win);
    for (const struct bucket *b = buckets; b < buckets + count; b++)
        MPI_Put(b->keys, (int)b->count, MPI_UINT32_T, b->peer, KEYS(offsets[b->peer]), (int)b->count, MPI_UINT32_T,
                win);
}

static void send_pipelined(MPI_Win win, const struct bucket *buckets, int count)
{
    for (const struct bucket *b = buckets; b < buckets + count; b++)
        MPI_Rget_accumulate(&b->count, 1, MPI_LONG, &offsets[b->peer], 1, MPI_LONG, b->peer, FILLED, 1, MPI_LONG,
                            MPI_SUM, win, &requests[b->peer]);
    for (const struct bucket *b = buckets; b < buckets + count; b++) {
        MPI_Wait(&requests[b->peer], MPI_STATUS_IGNORE);
        MPI_Put(b->keys, (int)b->count, MPI_UINT32_T, b->peer, KEYS(offsets[b->peer]), (int)b->count, MPI_UINT32_T,
                win);
    }
}

static void (*const senders[])(MPI_Win, const struct bucket *, int) = {
    [BLOCKING] = send_blocking,
    [NB_PUT] = send_nb_put,
    [NB_ALL] = send_nb_all,
    [PIPELINED] = send_pipelined,
};

void exchange_send(enum method method, int lane, const struct bucket *buckets, int count)
{
    senders[method](windows[lane], buckets, count);
    MPI_Win_flush_all(windows[lane]);
}

void exchange_barrier(void)
{
    MPI_Win own = windows[job_pe() % lane_count];
    MPI_Win_sync(own);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(own);
}

/* Atomics are atomic only within one window, so a rank's inbox is in the one window that carries its keys. */
struct inbox *exchange_open(enum method method, int lanes, long capacity)
{
    struct inbox *inbox = NULL;
    (void)method;
    lane_count = lanes;
    offsets = job_allocate(job_pes(), sizeof *offsets);
    requests = job_allocate(job_pes(), sizeof(MPI_Request));
    for (int lane = 0; lane < lanes; lane++) {
        bool own = lane == job_pe() % lanes;
        void *memory = job_window(own ? KEYS(capacity) : 0, &windows[lane]);
        if (own)
            inbox = memory;
        MPI_Win_lock_all(MPI_MODE_NOCHECK, windows[lane]);
    }
    return inbox;
}

void exchange_close(void)
{
    for (int lane = 0; lane < lane_count; lane++) {
        MPI_Win_unlock_all(windows[lane]);
        MPI_Win_free(&windows[lane]);
    }
    free(offsets);
    free(requests);
}
