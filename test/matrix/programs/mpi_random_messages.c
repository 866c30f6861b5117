/* The two-sided part of mpi_random. All ranks go through one list of messages in order, so blocking calls cannot
 * deadlock. It prints
 *
 *   messages PE PEER SENDS BYTES_SENT RECEIVES_ISSUED RECEIVES_COMPLETED BYTES_RECEIVED
 *
 * where PEER is -1 for the receives that were posted for any source.
 */
#include <sched.h>

#include "mpi_random.h"

struct message {
    int step, tag, sender, receiver;
    struct payload payload;
};

static long outgoing[STEPS][SLOT_LONGS], incoming[STEPS][SLOT_LONGS + 1];
static MPI_Request requests[2 * STEPS];
static int open_requests;
static struct counts {
    long sends, bytes_sent, receives_issued, receives_completed, bytes_received;
} with_peer[MOST_PES], with_any;

static void count_send(int peer, size_t bytes)
{
    with_peer[peer].sends++;
    with_peer[peer].bytes_sent += (long)bytes;
}

static void count_receive(int peer, int from_any, size_t bytes)
{
    (from_any ? &with_any : &with_peer[peer])->receives_issued++;
    with_peer[peer].receives_completed++;
    with_peer[peer].bytes_received += (long)bytes;
}

static void send_message(const struct communicator *communicator, const struct message *message)
{
    MPI_Comm comm = communicator->handle;
    MPI_Datatype type = message->payload.type;
    int count = message->payload.count, to = message->receiver, tag = message->tag;
    long *out = outgoing[message->step];
    fill(out, SLOT_LONGS);
    /* A blocking send to oneself could wait for ever. */
    switch (draw(&alone, to == message->sender ? 3 : 5)) {
    case 0:
        COUNTED(MPI_Isend, out, count, type, to, tag, comm, &requests[open_requests++]);
        break;
    case 1:
        COUNTED(MPI_Issend, out, count, type, to, tag, comm, &requests[open_requests++]);
        break;
    case 2:
        COUNTED(MPI_Send_init, out, count, type, to, tag, comm, &requests[open_requests]);
        COUNTED(MPI_Start, &requests[open_requests++]);
        break;
    case 3:
        COUNTED(MPI_Send, out, count, type, to, tag, comm);
        break;
    default:
        COUNTED(MPI_Ssend, out, count, type, to, tag, comm);
    }
    count_send(communicator->world_rank[to], message->payload.bytes);
}

static void receive_message(const struct communicator *communicator, const struct message *message)
{
    MPI_Comm comm = communicator->handle;
    MPI_Datatype type = message->payload.basic;
    MPI_Message matched;
    int way = draw(&alone, 6), room = message->payload.elements + draw(&alone, 2), tag = message->tag;
    /* After a matched probe, the receive knows its sender. */
    int from = draw(&alone, 4) ? message->sender : MPI_ANY_SOURCE, from_any = from == MPI_ANY_SOURCE && way < 4;
    long *in = incoming[message->step];
    switch (way) {
    case 0:
        COUNTED(MPI_Irecv, in, room, type, from, tag, comm, &requests[open_requests++]);
        break;
    case 1:
        COUNTED(MPI_Recv_init, in, room, type, from, tag, comm, &requests[open_requests]);
        COUNTED(MPI_Startall, 1, &requests[open_requests++]);
        break;
    case 2:
        COUNTED(MPI_Recv, in, room, type, from, tag, comm, MPI_STATUS_IGNORE);
        break;
    case 3:
        COUNTED(MPI_Probe, from, tag, comm, MPI_STATUS_IGNORE);
        COUNTED(MPI_Recv, in, room, type, from, tag, comm, MPI_STATUS_IGNORE);
        break;
    case 4:
        COUNTED(MPI_Mprobe, from, tag, comm, &matched, MPI_STATUS_IGNORE);
        COUNTED(MPI_Mrecv, in, room, type, &matched, MPI_STATUS_IGNORE);
        break;
    default:
        for (int found = 0; !found; sched_yield())
            MPI_Improbe(from, tag, comm, &found, &matched, MPI_STATUS_IGNORE);
        COUNTED(MPI_Imrecv, in, room, type, &matched, &requests[open_requests++]);
    }
    count_receive(communicator->world_rank[message->sender], from_any, message->payload.bytes);
}

/* Along a chain, whose ends talk to MPI_PROC_NULL. */
static void shift(const struct communicator *communicator, int tag)
{
    int rank = communicator->rank;
    int to = rank + 1 < communicator->size ? rank + 1 : MPI_PROC_NULL, from = rank ? rank - 1 : MPI_PROC_NULL;
    long values[] = {rank, tag, 0, 0};
    MPI_Comm comm = communicator->handle;
    if (draw(&alone, 2))
        COUNTED(MPI_Sendrecv, values, 2, MPI_LONG, to, tag, values + 2, 2, MPI_LONG, from, tag, comm,
                MPI_STATUS_IGNORE);
    else
        COUNTED(MPI_Sendrecv_replace, values, 2, MPI_LONG, to, tag, from, tag, comm, MPI_STATUS_IGNORE);
    digest(values, sizeof values);
    if (to != MPI_PROC_NULL)
        count_send(communicator->world_rank[to], 2 * sizeof(long));
    if (from != MPI_PROC_NULL)
        count_receive(communicator->world_rank[from], 0, 2 * sizeof(long));
}

void exchange_messages(const struct communicator *communicator, int round)
{
    memset(incoming, 0, sizeof incoming);
    for (int step = draw(&together, STEPS); step < STEPS; step++) {
        struct message message = {.step = step, .tag = round * (STEPS + 1) + step};
        message.sender = draw(&together, communicator->size);
        message.receiver = draw(&together, communicator->size);
        message.payload = draw_payload(&together);
        if (message.sender == communicator->rank)
            send_message(communicator, &message);
        if (message.receiver == communicator->rank)
            receive_message(communicator, &message);
    }
    shift(communicator, round * (STEPS + 1) + STEPS);
    finish_requests(open_requests, requests);
    /* The persistent ones are left. */
    while (open_requests)
        if (requests[--open_requests] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[open_requests]);
    digest(incoming, sizeof incoming);
}

void print_messages(void)
{
    for (int peer = -1; peer < MOST_PES; peer++) {
        const struct counts *with = peer < 0 ? &with_any : &with_peer[peer];
        if (with->sends + with->receives_issued + with->receives_completed)
            dprintf(STDOUT_FILENO, "messages %d %d %ld %ld %ld %ld %ld\n", this_pe, peer, with->sends, with->bytes_sent,
                    with->receives_issued, with->receives_completed, with->bytes_received);
    }
}
