/* usage: mpi_generated MEMBERS STEP...; see generated.h. The groups are the world, the world in reverse, the PEs whose
 * bits are set in MEMBERS, and a duplicate of that one which is made for the step. */
#include <mpi.h>
#include <pthread.h>

#include "generated.h"

#if MPI_VERSION >= 4
#define ALLREDUCE_INIT MPI_Allreduce_init
#elif defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define ALLREDUCE_INIT MPIX_Allreduce_init
#else
#define ALLREDUCE_INIT MPI_Allreduce_init
#endif

#define FILE_MODE (MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE)

enum { WORLD, REVERSED, PART, FRESH };
enum { MOST_PES = 40, LARGE = 1 << 18, FROM_EACH = 12, MOST_REQUESTS = MOST_PES * FROM_EACH, MANY_COMMUNICATORS = 520 };

static MPI_Comm comm;
static MPI_Win win;
static MPI_Request requests[MOST_REQUESTS];
static MPI_Status statuses[1];
/* Through a variable, since gcc takes MPICH's constant for an array that is too short. */
static MPI_Status *volatile ignored = MPI_STATUSES_IGNORE;
static int rank, size, steps_taken, in[LARGE], out[LARGE], ones[MOST_PES], ranks[MOST_PES];

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it follows neither tests nor arrays of requests. */
static void be_late(void)
{
    if (rank == step.late)
        sleep_ms(step.delay_ms);
}

static void send_late(void)
{
    be_late();
    if (rank == step.late)
        MPI_Send(out, 1, MPI_INT, step.waiter, 0, comm);
}

static void receive_late(int source)
{
    be_late();
    if (rank == step.late)
        MPI_Recv(in, LARGE, MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);
}

/* Every member sends the waiter several messages. Only the very last of the late one is late. */
static int post_many(void)
{
    int count = rank == step.waiter ? size * FROM_EACH : 0;
    for (int at = 0; at < count; at++)
        MPI_Irecv(in + at, 1, MPI_INT, at % size, 0, comm, &requests[at]);
    for (int at = 0; at < FROM_EACH; at++) {
        if (at == FROM_EACH - 1)
            be_late();
        MPI_Send(out, 1, MPI_INT, step.waiter, 0, comm);
    }
    return count;
}

static MPI_Group other_of_the_two(void)
{
    MPI_Group all, other;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, rank == step.waiter ? &step.late : &step.waiter, &other);
    MPI_Group_free(&all);
    return other;
}

static void hold_lock(void)
{
    if (rank == step.late) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, step.waiter, 0, win);
        MPI_Get(in, 1, MPI_INT, step.waiter, 0, 1, MPI_INT, win);
        MPI_Win_flush(step.waiter, win);
    }
    MPI_Barrier(comm);
    be_late();
    if (rank == step.late)
        MPI_Win_unlock(step.waiter, win);
}

static const char *file_name(void)
{
    static char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/step-%d", getenv("SCRATCH"), steps_taken);
    return name;
}

static void barrier(void)
{
    be_late();
    MPI_Barrier(comm);
}

static void allreduce(void)
{
    be_late();
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, comm);
}

static void broadcast(void)
{
    be_late();
    MPI_Bcast(in, 1, MPI_INT, step.late, comm);
}

static void large_broadcast(void)
{
    be_late();
    MPI_Bcast(in, LARGE, MPI_INT, step.waiter, comm);
}

static void reduce(void)
{
    be_late();
    MPI_Reduce(out, in, 1, MPI_INT, MPI_MAX, step.waiter, comm);
}

static void gather(void)
{
    be_late();
    MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, step.waiter, comm);
}

static void scatter(void)
{
    be_late();
    MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, step.late, comm);
}

static void allgather(void)
{
    be_late();
    MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, comm);
}

static void alltoall(void)
{
    be_late();
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm);
}

static void alltoallv(void)
{
    be_late();
    MPI_Alltoallv(out, ones, ranks, MPI_INT, in, ones, ranks, MPI_INT, comm);
}

static void reduce_scatter(void)
{
    be_late();
    MPI_Reduce_scatter(out, in, ones, MPI_INT, MPI_MAX, comm);
}

static void scan(void)
{
    be_late();
    MPI_Scan(out, in, 1, MPI_INT, MPI_MAX, comm);
}

static void neighbours(void)
{
    MPI_Comm graph;
    MPI_Dist_graph_create_adjacent(comm, rank == step.waiter, &step.late, ones, rank == step.late, &step.waiter, ones,
                                   MPI_INFO_NULL, 0, &graph);
    be_late();
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, graph);
    MPI_Comm_free(&graph);
}

static void ibarrier(void)
{
    be_late();
    MPI_Ibarrier(comm, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void iallreduce(void)
{
    be_late();
    MPI_Iallreduce(out, in, 1, MPI_INT, MPI_MAX, comm, requests);
    for (int done = 0; !done;)
        MPI_Test(requests, &done, MPI_STATUS_IGNORE);
}

static void ibroadcast(void)
{
    be_late();
    MPI_Ibcast(in, 1, MPI_INT, step.late, comm, requests);
    MPI_Waitany(1, requests, &(int){0}, MPI_STATUS_IGNORE);
}

static void persistent_allreduce(void)
{
    ALLREDUCE_INIT(out, in, 1, MPI_INT, MPI_MAX, comm, MPI_INFO_NULL, requests);
    be_late();
    MPI_Start(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Request_free(requests);
}

static void split(void)
{
    MPI_Comm part;
    be_late();
    MPI_Comm_split(comm, rank % 2, 0, &part);
    MPI_Comm_free(&part);
}

static void window_made(void)
{
    MPI_Win other;
    void *memory;
    be_late();
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, comm, &memory, &other);
    MPI_Win_free(&other);
}

static void window_freed(void)
{
    MPI_Win other;
    void *memory;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, comm, &memory, &other);
    be_late();
    MPI_Win_free(&other);
}

static void fence(void)
{
    MPI_Win_fence(0, win);
    be_late();
    MPI_Put(out, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void file_opened(void)
{
    MPI_File file;
    be_late();
    MPI_File_open(comm, file_name(), FILE_MODE, MPI_INFO_NULL, &file);
    MPI_File_close(&file);
}

static void file_written(void)
{
    MPI_File file;
    MPI_File_open(comm, file_name(), FILE_MODE, MPI_INFO_NULL, &file);
    be_late();
    MPI_File_write_at_all(file, (MPI_Offset)sizeof(int) * rank, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void receive(void)
{
    send_late();
    if (rank == step.waiter)
        MPI_Recv(in, 1, MPI_INT, step.late, 0, comm, MPI_STATUS_IGNORE);
}

static void receive_any(void)
{
    send_late();
    if (rank == step.waiter)
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
}

static void probe(void)
{
    send_late();
    if (rank == step.waiter) {
        MPI_Probe(step.late, 0, comm, MPI_STATUS_IGNORE);
        MPI_Recv(in, 1, MPI_INT, step.late, 0, comm, MPI_STATUS_IGNORE);
    }
}

static void matched_probe(void)
{
    MPI_Message message;
    send_late();
    if (rank == step.waiter) {
        MPI_Mprobe(step.late, 0, comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
}

static void probe_loop(void)
{
    send_late();
    for (int found = rank != step.waiter; !found;)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, comm, &found, MPI_STATUS_IGNORE);
    if (rank == step.waiter)
        MPI_Recv(in, 1, MPI_INT, step.late, 0, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
}

static void persistent_receive(void)
{
    send_late();
    if (rank == step.waiter) {
        MPI_Recv_init(in, 1, MPI_INT, step.late, 0, comm, requests);
        MPI_Startall(1, requests);
        MPI_Waitall(1, requests, statuses);
        MPI_Request_free(requests);
    }
}

static void exchange(void)
{
    int other = step.waiter + step.late - rank;
    be_late();
    if (rank == step.waiter || rank == step.late)
        MPI_Sendrecv(out, 1, MPI_INT, other, 0, in, 1, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
}

static void synchronous_send(void)
{
    receive_late(step.waiter);
    if (rank == step.waiter)
        MPI_Ssend(out, 1, MPI_INT, step.late, 0, comm);
}

static void large_send(void)
{
    receive_late(step.waiter);
    if (rank == step.waiter)
        MPI_Send(out, LARGE, MPI_INT, step.late, 0, comm);
}

static void send_to_any(void)
{
    receive_late(MPI_ANY_SOURCE);
    if (rank == step.waiter) {
        MPI_Isend(out, LARGE, MPI_INT, step.late, 0, comm, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(comm);
}

static void wait_all(void)
{
    int count = post_many();
    MPI_Waitall(count, requests, ignored);
}

static void wait_some(void)
{
    int count = post_many();
    for (int done = 0; done != MPI_UNDEFINED;)
        MPI_Waitsome(count, requests, &done, in + MOST_REQUESTS, ignored);
}

static void test_all(void)
{
    int count = post_many();
    for (int done = 0; !done;)
        MPI_Testall(count, requests, &done, ignored);
}

static void late_post(void)
{
    MPI_Group partner = other_of_the_two();
    be_late();
    if (rank == step.waiter) {
        MPI_Win_start(partner, 0, win);
        MPI_Get(in, 1, MPI_INT, step.late, 0, 1, MPI_INT, win);
        MPI_Win_complete(win);
    } else if (rank == step.late) {
        MPI_Win_post(partner, 0, win);
        MPI_Win_wait(win);
    }
    MPI_Group_free(&partner);
    MPI_Barrier(comm);
}

static void late_complete(void)
{
    MPI_Group partner = other_of_the_two();
    be_late();
    if (rank == step.waiter) {
        MPI_Win_post(partner, 0, win);
        MPI_Win_wait(win);
    } else if (rank == step.late) {
        MPI_Win_start(partner, 0, win);
        MPI_Win_complete(win);
    }
    MPI_Group_free(&partner);
    MPI_Barrier(comm);
}

static void lock(void)
{
    hold_lock();
    if (rank == step.waiter) {
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
        MPI_Win_unlock(rank, win);
    }
    MPI_Barrier(comm);
}

static void lock_all(void)
{
    hold_lock();
    if (rank == step.waiter) {
        MPI_Win_lock_all(0, win);
        MPI_Get(in, 1, MPI_INT, rank, 0, 1, MPI_INT, win);
        MPI_Win_unlock_all(win);
    }
    MPI_Barrier(comm);
}

static void get_from_all(void)
{
    for (int target = 0; target < size; target++)
        MPI_Get(in + target, 1, MPI_INT, target, 0, 1, MPI_INT, win);
}

/* The first flush takes the locks, which a library may put off. */
static void flush(void)
{
    MPI_Win_lock_all(0, win);
    get_from_all();
    MPI_Win_flush_all(win);
    MPI_Barrier(comm);
    be_late();
    if (rank == step.waiter) {
        sleep_ms(step.delay_ms / 10);
        get_from_all();
        MPI_Win_flush_all(win);
    }
    MPI_Barrier(comm);
    MPI_Win_unlock_all(win);
    MPI_Barrier(comm);
}

/* The last three are never the planted step. They use up what pcntr keeps, or put its counts out of step. */
static void many_communicators(void)
{
    for (int made = 0; made < MANY_COMMUNICATORS; made++) {
        MPI_Comm other;
        MPI_Comm_dup(MPI_COMM_SELF, &other);
        MPI_Sendrecv(out, 1, MPI_INT, 0, 0, in, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        MPI_Comm_free(&other);
    }
}

static void wildcards(void)
{
    for (int at = 0; at < size; at++) {
        MPI_Irecv(in + at, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[at]);
        MPI_Isend(out, 1, MPI_INT, at, 1, comm, &requests[size + at]);
    }
    MPI_Waitall(2 * size, requests, ignored);
    MPI_Barrier(comm);
}

static void cancelled(void)
{
    MPI_Irecv(in, 1, MPI_INT, step.late, 2, comm, requests);
    MPI_Cancel(requests);
    MPI_Waitall(1, requests, ignored);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static const struct kind kinds[] = {KIND(barrier),
                                    KIND(allreduce),
                                    KIND(broadcast),
                                    KIND(large_broadcast),
                                    KIND(reduce),
                                    KIND(gather),
                                    KIND(scatter),
                                    KIND(allgather),
                                    KIND(alltoall),
                                    KIND(alltoallv),
                                    KIND(reduce_scatter),
                                    KIND(scan),
                                    KIND(neighbours),
                                    KIND(ibarrier),
                                    KIND(iallreduce),
                                    KIND(ibroadcast),
                                    KIND(persistent_allreduce),
                                    KIND(split),
                                    KIND(window_made),
                                    KIND(window_freed),
                                    KIND(fence),
                                    KIND(file_opened),
                                    KIND(file_written),
                                    KIND(receive),
                                    KIND(receive_any),
                                    KIND(probe),
                                    KIND(matched_probe),
                                    KIND(probe_loop),
                                    KIND(persistent_receive),
                                    KIND(exchange),
                                    KIND(synchronous_send),
                                    KIND(large_send),
                                    KIND(send_to_any),
                                    KIND(wait_all),
                                    KIND(wait_some),
                                    KIND(test_all),
                                    KIND(late_post),
                                    KIND(late_complete),
                                    KIND(lock),
                                    KIND(lock_all),
                                    KIND(flush),
                                    KIND(many_communicators),
                                    KIND(wildcards),
                                    KIND(cancelled)};

static void *play(void *kind)
{
    ((const struct kind *)kind)->play();
    return NULL;
}

int main(int argc, char **argv)
{
    MPI_Comm groups[FRESH];
    MPI_Win windows[FRESH];
    void *memory;
    int pe;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &pe);
    for (int at = 0; at < MOST_PES; at++) {
        ones[at] = 1;
        ranks[at] = at;
    }
    groups[WORLD] = MPI_COMM_WORLD;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -pe, &groups[REVERSED]);
    MPI_Comm_split(MPI_COMM_WORLD, number(argv[1]) >> pe & 1 ? 0 : MPI_UNDEFINED, 0, &groups[PART]);
    for (int group = 0; group < FRESH && groups[group] != MPI_COMM_NULL; group++)
        MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, groups[group], &memory, &windows[group]);
    for (steps_taken = 0; steps_taken < argc - 2; steps_taken++) {
        void *kind = (void *)read_step(argv[steps_taken + 2], kinds, sizeof kinds / sizeof *kinds);
        int group = step.group == FRESH ? PART : step.group;
        comm = groups[group];
        if (step.group == FRESH && comm != MPI_COMM_NULL)
            MPI_Comm_dup(groups[group], &comm);
        if (step.delay_ms)
            MPI_Barrier(MPI_COMM_WORLD);
        if (comm == MPI_COMM_NULL)
            continue;
        win = windows[group];
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        pthread_t thread;
        if (step.in_thread)
            CHECK(pthread_create(&thread, NULL, play, kind) == 0 && pthread_join(thread, NULL) == 0);
        else
            play(kind);
        if (step.group == FRESH)
            MPI_Comm_free(&comm);
    }
    for (int group = 0; group < FRESH && groups[group] != MPI_COMM_NULL; group++)
        MPI_Win_free(&windows[group]);
    MPI_Finalize();
}
