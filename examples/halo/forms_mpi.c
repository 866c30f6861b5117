#include "../common/job_mpi.h"
#include "../common/tile.h"
#include "form.h"

#include <sched.h>
#include <stdlib.h>

static double *inbox;
static MPI_Aint inbox_bytes;
/* Each axis has its own window over the one inbox. MPICH 4.0 counts posts without looking at who sent them, and
 * hangs if the groups change between the epochs of one window. */
static MPI_Win windows[2] = {MPI_WIN_NULL, MPI_WIN_NULL};
static MPI_Group axis_neighbours[2];
static MPI_Aint peer_inbox[SIDES]; /* where the neighbour's inbox starts in the window: 0 unless it is dynamic */

static double *open_buffer(size_t slots, const int *neighbours)
{
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    for (int axis = 0; axis < 2; axis++) {
        int members[2], count = 0;
        for (int side = 2 * axis; side < 2 * axis + 2; side++)
            if (neighbours[side] != NO_NEIGHBOUR)
                members[count++] = neighbours[side];
        MPI_Group_incl(world, count, members, &axis_neighbours[axis]);
    }
    MPI_Group_free(&world);
    /* One arrival count per side follows the slots; only `notify` uses them. */
    inbox_bytes = (MPI_Aint)(slots * sizeof *inbox);
    inbox = job_allocate(inbox_bytes + SIDES * sizeof(long), 1);
    return inbox;
}

static void create_window(MPI_Win *window)
{
    MPI_Win_create(inbox, inbox_bytes + (MPI_Aint)(SIDES * sizeof(long)), 1, MPI_INFO_NULL, MPI_COMM_WORLD, window);
}

static double *open_window(size_t slots, const int *neighbours)
{
    open_buffer(slots, neighbours);
    for (int axis = 0; axis < 2; axis++)
        create_window(&windows[axis]);
    return inbox;
}

static double *open_dynamic(size_t slots, const int *neighbours)
{
    MPI_Aint own, *all = job_allocate(job_pes(), sizeof *all);
    MPI_Get_address(open_buffer(slots, neighbours), &own);
    MPI_Allgather(&own, 1, MPI_AINT, all, 1, MPI_AINT, MPI_COMM_WORLD);
    for (int side = 0; side < SIDES; side++)
        if (neighbours[side] != NO_NEIGHBOUR)
            peer_inbox[side] = all[neighbours[side]];
    free(all);
    for (int axis = 0; axis < 2; axis++)
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &windows[axis]);
    return inbox;
}

static double *open_passive(size_t slots, const int *neighbours)
{
    open_window(slots, neighbours);
    for (int axis = 0; axis < 2; axis++)
        MPI_Win_lock_all(MPI_MODE_NOCHECK, windows[axis]);
    return inbox;
}

static void close_form(void)
{
    for (int axis = 0; axis < 2; axis++) {
        if (windows[axis] != MPI_WIN_NULL)
            MPI_Win_free(&windows[axis]);
        if (axis_neighbours[axis] != MPI_GROUP_EMPTY)
            MPI_Group_free(&axis_neighbours[axis]);
    }
    free(inbox);
}

static void close_passive(void)
{
    for (int axis = 0; axis < 2; axis++)
        MPI_Win_unlock_all(windows[axis]);
    close_form();
}

static void put_edges(const struct exchange *exchange)
{
    for (const struct link *l = exchange->link; l < exchange->link + exchange->links; l++) {
        MPI_Aint place = peer_inbox[l->side] + (MPI_Aint)(l->peer_slot * sizeof *inbox);
        MPI_Put(l->edge, l->length, MPI_DOUBLE, l->peer, place, l->length, MPI_DOUBLE, windows[exchange->axis]);
    }
}

static void exchange_send_receive(const struct exchange *exchange)
{
    MPI_Request requests[4];
    MPI_Status statuses[4];
    int count = 0;
    for (const struct link *l = exchange->link; l < exchange->link + exchange->links; l++) {
        MPI_Irecv(inbox + l->own_slot, l->length, MPI_DOUBLE, l->peer, 0, MPI_COMM_WORLD, &requests[count++]);
        MPI_Isend(l->edge, l->length, MPI_DOUBLE, l->peer, 0, MPI_COMM_WORLD, &requests[count++]);
    }
    MPI_Waitall(count, requests, statuses);
}

static void exchange_fence(const struct exchange *exchange)
{
    MPI_Win window = windows[exchange->axis];
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    put_edges(exchange);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void exchange_pscw(const struct exchange *exchange)
{
    MPI_Win window = windows[exchange->axis];
    if (!exchange->links)
        return;
    MPI_Win_post(axis_neighbours[exchange->axis], 0, window);
    MPI_Win_start(axis_neighbours[exchange->axis], 0, window);
    put_edges(exchange);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
}

static void exchange_new_window(const struct exchange *exchange)
{
    create_window(&windows[exchange->axis]);
    exchange_pscw(exchange);
    MPI_Win_free(&windows[exchange->axis]);
}

static void exchange_dynamic(const struct exchange *exchange)
{
    MPI_Win window = windows[exchange->axis];
    MPI_Win_attach(window, inbox, inbox_bytes);
    exchange_pscw(exchange);
    MPI_Win_detach(window, inbox);
}

static MPI_Aint arrivals_from(int side)
{
    return inbox_bytes + (MPI_Aint)(side * sizeof(long));
}

static void await_arrival(MPI_Win window, int side, int step)
{
    for (;;) {
        long arrivals;
        MPI_Fetch_and_op(NULL, &arrivals, MPI_LONG, job_pe(), arrivals_from(side), MPI_NO_OP, window);
        MPI_Win_flush(job_pe(), window);
        if (arrivals > step)
            return;
        sched_yield(); /* the neighbour may need this core */
    }
}

static void exchange_notify(const struct exchange *exchange)
{
    MPI_Win window = windows[exchange->axis];
    static const long one = 1;
    const struct link *end = exchange->link + exchange->links;
    put_edges(exchange);
    MPI_Win_flush_all(window);
    for (const struct link *l = exchange->link; l < end; l++)
        MPI_Accumulate(&one, 1, MPI_LONG, l->peer, arrivals_from(opposite(l->side)), 1, MPI_LONG, MPI_SUM, window);
    MPI_Win_flush_all(window);
    for (const struct link *l = exchange->link; l < end; l++)
        await_arrival(window, l->side, exchange->step);
    MPI_Win_sync(window);
}

const char *const form_names[] = {"send-receive", "fence", "pscw-new-window", "pscw", "dynamic", "notify", NULL};
const struct form forms[] = {
    {open_buffer, exchange_send_receive, close_form}, {open_window, exchange_fence, close_form},
    {open_buffer, exchange_new_window, close_form},   {open_window, exchange_pscw, close_form},
    {open_dynamic, exchange_dynamic, close_form},     {open_passive, exchange_notify, close_passive},
};
