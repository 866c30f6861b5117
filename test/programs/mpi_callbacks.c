/* One rank calls MPI from inside other calls. It sends itself 4 bytes once outside them, and then as ARGV[1] says:
 *   destructor   100 times in MPI_Comm_free, on the world and on the communicator that is being freed
 *   nested       10 times in a destructor that another destructor's MPI_Comm_free calls
 *   finalize     10 times in MPI_Finalize, with 5 puts
 *   handler      10 times in the error handler of a failed MPI_Isend
 *   jump         once in a destructor that ends in that call, by a jump
 *   freed        400 bytes, to a receive that it has freed
 *   both         4 bytes by MPI_Isendrecv, to a buffer of 400 */
#include <mpi.h>

#include "check.h"

static int sent[100], received[100];
static MPI_Win window;

static void exchange(int times, MPI_Comm communicator)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    while (times-- > 0) {
        MPI_Irecv(received, 1, MPI_INT, 0, 0, communicator, &requests[0]);
        MPI_Isend(sent, 1, MPI_INT, 0, 0, communicator, &requests[1]); /* site: send */
        MPI_Waitall(2, requests, statuses);
    }
}

static MPI_Comm with_destructor(MPI_Comm communicator, MPI_Comm_delete_attr_function *destructor)
{
    int key;
    if (communicator == MPI_COMM_NULL)
        MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destructor, &key, NULL);
    MPI_Comm_set_attr(communicator, key, NULL);
    return communicator;
}

#define DESTRUCTOR(name)                                                                                               \
    static int name(__attribute__((unused)) MPI_Comm going, __attribute__((unused)) int key,                           \
                    __attribute__((unused)) void *value, __attribute__((unused)) void *state)

DESTRUCTOR(use_both)
{
    exchange(50, MPI_COMM_WORLD);
    exchange(50, going);
    return MPI_SUCCESS;
}

DESTRUCTOR(use_world)
{
    exchange(10, MPI_COMM_WORLD);
    return MPI_SUCCESS;
}

DESTRUCTOR(free_another)
{
    MPI_Comm inner = with_destructor(MPI_COMM_NULL, use_world);
    MPI_Comm_free(&inner);
    return MPI_SUCCESS;
}

DESTRUCTOR(clean_up)
{
    exchange(10, MPI_COMM_WORLD);
    for (int put = 0; put < 5; put++)
        MPI_Put(sent, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_SUCCESS;
}

DESTRUCTOR(end_in_send)
{
    return MPI_Send(sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void handle(MPI_Comm *communicator, int *code, ...)
{
    (void)communicator, (void)code;
    exchange(10, MPI_COMM_SELF);
}

static void fail_to_send(void)
{
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Isend(sent, -1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Errhandler_free(&handler);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
int main(int argc, char **argv)
{
    const char *deed = argv[1];
    MPI_Request request;
    MPI_Comm own = MPI_COMM_NULL;
    int *memory;
    MPI_Init(&argc, &argv);
    exchange(1, MPI_COMM_WORLD);
    if (is(deed, "destructor") || is(deed, "nested")) {
        own = with_destructor(own, is(deed, "nested") ? free_another : use_both);
        MPI_Comm_free(&own);
    } else if (is(deed, "finalize")) {
        MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
        MPI_Win_fence(0, window);
        with_destructor(MPI_COMM_SELF, clean_up);
    } else if (is(deed, "handler")) {
        fail_to_send();
    } else if (is(deed, "jump")) {
        MPI_Irecv(received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        own = with_destructor(own, end_in_send);
        MPI_Comm_free(&own);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (is(deed, "freed")) {
        MPI_Irecv(received, 100, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
        MPI_Send(sent, 100, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else {
#if MPI_VERSION >= 4
        MPI_Isendrecv(sent, 1, MPI_INT, 0, 0, received, 100, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
#else
        print_line("no MPI 4");
#endif
    }
    MPI_Finalize();
    return 0;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
