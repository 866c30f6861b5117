/* One rank starts MPI for a single thread, and later a session in which THREADS threads each send themselves MESSAGES
 * messages. It sends as many on the world, of which the last is pending while the session starts. */
#include <mpi.h>
#include <pthread.h>

#include "check.h"

enum { THREADS = 4, MESSAGES = 5000 };

#if MPI_VERSION >= 4
static void post(MPI_Comm communicator, int values[2], MPI_Request requests[2])
{
    MPI_Irecv(&values[0], 1, MPI_INT, 0, 0, communicator, &requests[0]);
    MPI_Isend(&values[1], 1, MPI_INT, 0, 0, communicator, &requests[1]);
}

static void exchange(MPI_Comm communicator, void (*before_last_wait)(void))
{
    int values[2] = {0};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int left = MESSAGES; left > 0; left--) {
        post(communicator, values, requests);
        if (left == 1 && before_last_wait)
            before_last_wait();
        MPI_Waitall(2, requests, statuses);
    }
}

static void *work(void *communicator)
{
    exchange(*(MPI_Comm *)communicator, NULL);
    return NULL;
}

static MPI_Session session;
static char level[32];

static void start_session(void)
{
    MPI_Info info;
    int length = sizeof level, found;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    MPI_Info_get_string(info, "thread_level", &length, level, &found);
    MPI_Info_free(&info);
}
#endif

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
#if MPI_VERSION >= 4
    MPI_Group self;
    MPI_Comm communicators[THREADS];
    pthread_t threads[THREADS];
    exchange(MPI_COMM_WORLD, start_session);
    MPI_Group_from_session_pset(session, "mpi://SELF", &self);
    for (int at = 0; at < THREADS; at++)
        MPI_Comm_create_from_group(self, "own", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicators[at]);
    /* A library may keep to the first level, and the threads then take turns. */
    int at_once = is(level, "MPI_THREAD_MULTIPLE") && argc > 1;
    for (int at = 0; at < THREADS; at++)
        if (at_once)
            CHECK_EQUAL(pthread_create(&threads[at], NULL, work, &communicators[at]), 0);
        else
            work(&communicators[at]);
    for (int at = 0; at < THREADS; at++) {
        if (at_once)
            CHECK_EQUAL(pthread_join(threads[at], NULL), 0);
        MPI_Comm_free(&communicators[at]);
    }
    MPI_Group_free(&self);
    MPI_Session_finalize(&session);
#else
    print_line("no MPI 4");
#endif
    MPI_Finalize();
    return 0;
}
