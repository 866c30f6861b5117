/* Prints, on rank 0 of 2, the events that it subscribes to. */
#include <shmemx/mpi_pcntr.h>

#include "check.h"

static int rank;
static uint64_t last_sampled, requests_open;

static void print_event(const pcntr_event_t *event, void *unused)
{
    (void)unused;
    int begins = event->kind == PCNTR_EVENT_EPOCH_BEGIN || event->kind == PCNTR_EVENT_REQUEST_BEGIN;
    if (event->kind & (PCNTR_EVENT_REQUEST_BEGIN | PCNTR_EVENT_REQUEST_END))
        requests_open ^= event->request;
    if (rank == 0)
        printf("%s %s %s %d %d\n", event->call, begins ? "begins" : "ends", event->what, event->peer,
               (int)event->bytes);
}

static void keep_sample(const pcntr_event_t *event, void *window)
{
    uint64_t now;
    if (event->layer != PCNTR_LAYER_CALL)
        return;
    CHECK(is(event->context, "win:1") && event->counters->issued_write >= last_sampled);
    CHECK_EQUAL(MPIX_Pcntr_get_issued_write(*(MPI_Win *)window, &now), PCNTR_SUCCESS);
    last_sampled = event->counters->issued_write;
}

static void epochs(MPI_Win window)
{
    static long value;
    int other = 1 - rank;
    MPI_Group world, peer;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &other, &peer);
    MPI_Win_fence(0, window);
    MPI_Put(&value, 1, MPI_LONG, other, 0, 1, MPI_LONG, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_post(peer, 0, window);
    MPI_Win_start(peer, 0, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window);
    MPI_Put(&value, 1, MPI_LONG, other, 0, 1, MPI_LONG, window);
    MPI_Win_unlock(other, window);
    MPI_Group_free(&world);
    MPI_Group_free(&peer);
}

static void exchange(MPI_Comm communicator)
{
    int out[3] = {0}, in[3];
    MPI_Request request;
    MPI_Irecv(in, 3, MPI_INT, 1 - rank, 0, communicator, &request);
    MPI_Send(out, 3, MPI_INT, 1 - rank, 0, communicator);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long *memory;
    MPI_Win watched, ignored;
    MPI_Comm duplicate;
    MPI_Win_allocate(sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &watched);
    MPI_Win_allocate(sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &ignored);
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);

    pcntr_subscription_t of_window, of_communicator;
    unsigned calls = PCNTR_EVENT_ALL & ~PCNTR_EVENT_SAMPLE;
    CHECK_EQUAL(pcntr_subscribe(calls, PCNTR_SCOPE(watched), print_event, NULL, &of_window), PCNTR_SUCCESS);
    CHECK_EQUAL(pcntr_subscribe(calls, PCNTR_SCOPE(duplicate), print_event, NULL, &of_communicator), PCNTR_SUCCESS);
    CHECK_EQUAL(pcntr_subscribe(PCNTR_EVENT_SAMPLE, PCNTR_SCOPE(watched), keep_sample, &watched, NULL), PCNTR_SUCCESS);
    CHECK_EQUAL(pcntr_subscribe(calls, PCNTR_EVERYTHING, NULL, NULL, NULL), PCNTR_EINVAL);
    register_window(watched);
    register_window(ignored);
    start_collect();
    epochs(watched);
    epochs(ignored);
    exchange(duplicate);
    exchange(MPI_COMM_WORLD);

    CHECK_EQUAL(pcntr_unsubscribe(of_window), PCNTR_SUCCESS);
    CHECK_EQUAL(pcntr_unsubscribe(of_communicator), PCNTR_SUCCESS);
    CHECK_EQUAL(pcntr_unsubscribe(of_window), PCNTR_EINVAL);
    exchange(duplicate);
    stop_collect();
    CHECK_EQUAL(last_sampled, 2);
    CHECK_EQUAL(requests_open, 0);
    MPI_Win_free(&watched);
    MPI_Win_free(&ignored);
    MPI_Comm_free(&duplicate);
    MPI_Finalize();
    return 0;
}
