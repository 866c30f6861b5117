/* The one-sided part of mpi_random. Each origin has a slot of its own at each target for each step of an epoch, so no
 * two operations conflict and the data is the same in every run. */
#include <sched.h>
#include <shmemx/mpi_pcntr.h>

#include "mpi_random.h"

enum { EVERY_TARGET = -100, WINDOW_LONGS = MOST_PES * STEPS * SLOT_LONGS };
enum reach { AT_ORIGIN, AT_TARGET };

static long outgoing[STEPS][SLOT_LONGS], incoming[STEPS][SLOT_LONGS];

/* The requests of this epoch that no wait has seen. A flush may have completed their operations meanwhile. */
static int open_requests;
static MPI_Request requests[STEPS];
static struct {
    int target;
    enum direction direction;
    uint64_t flushes_before;
} requested[STEPS];

static void compare(const struct window *window)
{
    __typeof__(MPIX_Pcntr_read) *read_live = dlsym(RTLD_DEFAULT, "MPIX_Pcntr_read");
    if (!read_live)
        return;
    const uint64_t *issued = window->issued.operations;
    uint64_t completed[] = {issued[WRITE], issued[READ]}, delivered = issued[WRITE];
    for (int target = 0; target < MOST_PES; target++) {
        completed[WRITE] -= window->to[target].pending[WRITE];
        completed[READ] -= window->to[target].pending[READ];
        delivered -= window->to[target].undelivered;
    }
    pcntr_counters_t live;
    CHECK_EQUAL(read_live(window->handle, PCNTR_LAYER_CALL, &live), PCNTR_SUCCESS);
    compare_live(&live, &window->issued, completed, delivered);
}

static void completed(struct window *window, int which, enum reach reach)
{
    for (int target = 0; target < MOST_PES; target++) {
        if (which != target && which != EVERY_TARGET)
            continue;
        window->to[target].pending[WRITE] = window->to[target].pending[READ] = 0;
        window->to[target].flushes++;
        if (reach == AT_TARGET)
            window->to[target].undelivered = 0;
    }
    compare(window);
}

static void finish_operations(struct window *window)
{
    finish_requests(open_requests, requests);
    while (open_requests) {
        int target = requested[--open_requests].target;
        if (target != MPI_PROC_NULL && requested[open_requests].flushes_before == window->to[target].flushes)
            window->to[target].pending[requested[open_requests].direction]--;
    }
    compare(window);
}

static void issued(struct window *window, int target, enum direction direction, size_t bytes, int has_request)
{
    if (has_request) {
        requested[open_requests].target = target;
        requested[open_requests].direction = direction;
        requested[open_requests++].flushes_before = target == MPI_PROC_NULL ? 0 : window->to[target].flushes;
    }
    if (target != MPI_PROC_NULL) {
        count_transfer(&window->issued, window->communicator->world_rank[target], direction, bytes);
        window->to[target].pending[direction]++;
        window->to[target].undelivered += direction == WRITE;
    }
    compare(window);
}

static void transfer(struct window *window, int step, int target, int is_passive)
{
    enum { PUT, ACCUMULATE, GET, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP };
    int kind = draw(&alone, avoids("compare-and-swap") ? COMPARE_AND_SWAP : COMPARE_AND_SWAP + 1);
    MPI_Request *request = is_passive && kind < FETCH_AND_OP && draw(&alone, 2) ? &requests[open_requests] : NULL;
    MPI_Aint at = window->base[target] + (MPI_Aint)sizeof outgoing[0] * (window->communicator->rank * STEPS + step);
    if (draw(&alone, 20) == 0)
        target = MPI_PROC_NULL;

    /* One side has the payload's own type, and the other its elements in a row. */
    struct payload payload = draw_payload(&alone);
    if ((kind == GET_ACCUMULATE && avoids("long-get-accumulates")) || (request && avoids("long-requests")))
        payload = (struct payload){MPI_LONG, MPI_LONG, 2, 2, 2 * sizeof(long)};
    int flipped = draw(&alone, 2);
    int count = flipped ? payload.elements : payload.count, far_count = flipped ? payload.count : payload.elements;
    MPI_Datatype type = flipped ? payload.basic : payload.type, far_type = flipped ? payload.type : payload.basic;
    MPI_Op op = draw(&alone, 2) ? MPI_SUM : MPI_REPLACE, fetch_op = draw(&alone, 3) ? op : MPI_NO_OP;
    long *out = outgoing[step], *in = incoming[step];
    MPI_Win win = window->handle;
    fill(out, SLOT_LONGS);

    if (kind == PUT && request)
        MPI_Rput(out, count, type, target, at, far_count, far_type, win, request);
    else if (kind == PUT)
        MPI_Put(out, count, type, target, at, far_count, far_type, win);
    else if (kind == ACCUMULATE && request)
        MPI_Raccumulate(out, count, type, target, at, far_count, far_type, op, win, request);
    else if (kind == ACCUMULATE)
        MPI_Accumulate(out, count, type, target, at, far_count, far_type, op, win);
    else if (kind == GET && request)
        MPI_Rget(in, count, type, target, at, far_count, far_type, win, request);
    else if (kind == GET)
        MPI_Get(in, count, type, target, at, far_count, far_type, win);
    else if (kind == GET_ACCUMULATE && request)
        MPI_Rget_accumulate(out, count, type, in, count, type, target, at, far_count, far_type, fetch_op, win, request);
    else if (kind == GET_ACCUMULATE)
        MPI_Get_accumulate(out, count, type, in, count, type, target, at, far_count, far_type, fetch_op, win);
    else if (kind == FETCH_AND_OP)
        MPI_Fetch_and_op(out, in, MPI_LONG, target, at, fetch_op, win);
    else
        MPI_Compare_and_swap(out, out + 1, in, MPI_LONG, target, at, win);
    issued(window, target, kind < GET ? WRITE : READ, kind < FETCH_AND_OP ? payload.bytes : sizeof(long), !!request);
}

static void maybe_flush(struct window *window, int target)
{
    switch (draw(&alone, 12)) {
    case 0:
        COUNTED(MPI_Win_flush, target, window->handle);
        completed(window, target, AT_TARGET);
        break;
    case 1:
        COUNTED(MPI_Win_flush_local, target, window->handle);
        completed(window, target, AT_ORIGIN);
        break;
    case 2:
        COUNTED(MPI_Win_flush_all, window->handle);
        completed(window, EVERY_TARGET, AT_TARGET);
        break;
    case 3:
        COUNTED(MPI_Win_flush_local_all, window->handle);
        completed(window, EVERY_TARGET, AT_ORIGIN);
        break;
    case 4:
        finish_operations(window);
        break;
    default:
        break;
    }
}

static void transfers(struct window *window, int which, int is_passive)
{
    for (int step = draw(&alone, STEPS); step < STEPS; step++) {
        int target = which == EVERY_TARGET ? draw(&alone, window->communicator->size) : which;
        transfer(window, step, target, is_passive);
        if (is_passive)
            maybe_flush(window, target);
    }
    finish_operations(window);
}

static void post_start_complete_wait(struct window *window)
{
    COUNTED(MPI_Win_post, window->origins, 0, window->handle);
    COUNTED(MPI_Win_start, window->targets, 0, window->handle);
    transfers(window, (window->communicator->rank + 1) % window->communicator->size, 0);
    COUNTED(MPI_Win_complete, window->handle);
    completed(window, EVERY_TARGET, AT_ORIGIN);
    if (draw(&alone, 2))
        COUNTED(MPI_Win_wait, window->handle);
    else
        for (int over = 0; !over; sched_yield())
            MPI_Win_test(window->handle, &over);
}

void run_epoch(struct window *window)
{
    int target = draw(&alone, window->communicator->size);
    memset(incoming, 0, sizeof incoming);
    switch (draw(&together, 4)) {
    case 0:
        COUNTED(MPI_Win_fence, 0, window->handle);
        completed(window, EVERY_TARGET, AT_TARGET);
        transfers(window, EVERY_TARGET, 0);
        COUNTED(MPI_Win_fence, MPI_MODE_NOSUCCEED, window->handle);
        completed(window, EVERY_TARGET, AT_TARGET);
        break;
    case 1:
        post_start_complete_wait(window);
        break;
    case 2:
        COUNTED(MPI_Win_lock, draw(&alone, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, window->handle);
        transfers(window, target, 1);
        COUNTED(MPI_Win_unlock, target, window->handle);
        completed(window, target, AT_TARGET);
        break;
    default:
        COUNTED(MPI_Win_lock_all, 0, window->handle);
        transfers(window, EVERY_TARGET, 1);
        COUNTED(MPI_Win_unlock_all, window->handle);
        completed(window, EVERY_TARGET, AT_TARGET);
    }
    digest(incoming, sizeof incoming);
    COUNTED(MPI_Barrier, window->communicator->handle);
}

static MPI_Group neighbour(const struct communicator *communicator, int distance)
{
    MPI_Group all, one;
    int rank = (communicator->rank + distance) % communicator->size;
    MPI_Comm_group(communicator->handle, &all);
    MPI_Group_incl(all, 1, &rank, &one);
    MPI_Group_free(&all);
    return one;
}

void make_window(struct window *window, const struct communicator *communicator)
{
    const MPI_Aint bytes = WINDOW_LONGS * sizeof(long);
    MPI_Comm comm = communicator->handle;
    *window = (struct window){
        .communicator = communicator,
        .flavour = draw(&together, DYNAMIC + 1),
        .origins = neighbour(communicator, communicator->size - 1),
        .targets = neighbour(communicator, 1),
    };
    if (window->flavour == ALLOCATED)
        COUNTED(MPI_Win_allocate, bytes, 1, MPI_INFO_NULL, comm, &window->memory, &window->handle);
    else
        window->memory = malloc(bytes);
    CHECK(window->memory);
    memset(window->memory, 0, bytes);

    if (window->flavour == CREATED)
        COUNTED(MPI_Win_create, window->memory, bytes, 1, MPI_INFO_NULL, comm, &window->handle);
    if (window->flavour == DYNAMIC) {
        MPI_Aint address;
        COUNTED(MPI_Win_create_dynamic, MPI_INFO_NULL, comm, &window->handle);
        MPI_Win_attach(window->handle, window->memory, bytes);
        MPI_Get_address(window->memory, &address);
        COUNTED(MPI_Allgather, &address, 1, MPI_AINT, window->base, 1, MPI_AINT, comm);
    }
}

void free_window(struct window *window)
{
    digest(window->memory, WINDOW_LONGS * sizeof(long));
    if (window->flavour == DYNAMIC)
        MPI_Win_detach(window->handle, window->memory);
    COUNTED(MPI_Win_free, &window->handle);
    if (window->flavour != ALLOCATED)
        free(window->memory);
    MPI_Group_free(&window->origins);
    MPI_Group_free(&window->targets);
}
