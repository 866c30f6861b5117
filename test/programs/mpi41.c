/* mpi41 CASE, on 2 ranks that share no memory: what MPI 4 and 4.1 have added. */
#include <mpi.h>

#include <shmemx/mpi_pcntr.h>

#include "check.h"

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41

static int has_completed(MPI_Request *request, int form)
{
    int flag = 0, index;
    if (form == 0)
        MPI_Request_get_status_all(1, request, &flag, MPI_STATUSES_IGNORE);
    else if (form == 1)
        MPI_Request_get_status_any(1, request, &index, &flag, MPI_STATUS_IGNORE);
    else
        MPI_Request_get_status_some(1, request, &flag, &index, MPI_STATUSES_IGNORE);
    return flag;
}

/* Three gets and three messages, each seen complete in another way and then freed. */
static void work(MPI_Comm communicator)
{
    int me, unit;
    long *memory, values[4] = {0};
    MPI_Aint size;
    MPI_Win window;
    MPI_Comm_rank(communicator, &me);
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, communicator, &memory, &window);
    MPI_Win_shared_query(window, !me, &size, &unit, &memory);
    CHECK_EQUAL(size, 0);
    MPI_Win_lock_all(0, window);
    for (int form = 0; form < 3; form++) {
        MPI_Request get, receive;
        uint64_t completed;
        MPI_Irecv(values + 2, 2, MPI_LONG, !me, 0, communicator, &receive);
        MPI_Send(values + 1, 1, MPI_LONG, !me, 0, communicator);
        MPI_Rget(values, 1, MPI_LONG, !me, 0, 1, MPI_LONG, window, &get);
        while (!has_completed(&get, form) || !has_completed(&receive, form))
            continue;
        CHECK_EQUAL(MPIX_Pcntr_get_completed_read(window, &completed), PCNTR_SUCCESS);
        CHECK_EQUAL(completed, form + 1);
        MPI_Request_free(&get);
        MPI_Request_free(&receive);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void work_in_session(MPI_Session *session)
{
    MPI_Group group;
    MPI_Comm communicator;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicator);
    work(communicator);
    MPI_Comm_free(&communicator);
    MPI_Group_free(&group);
}

int main(int argc, char **argv)
{
    MPI_Session first, second;
    if (is(argv[1], "world")) {
        MPI_Init(&argc, &argv);
        work(MPI_COMM_WORLD);
        work_in_session(&first);
        MPI_Session_finalize(&first);
        return MPI_Finalize();
    }
    work_in_session(&first);
    if (is(argv[1], "in-turn"))
        MPI_Session_finalize(&first);
    work_in_session(&second);
    if (is(argv[1], "at-once"))
        MPI_Session_finalize(&first);
    return MPI_Session_finalize(&second);
}

#else

int main(void)
{
    print_line("no MPI 4.1");
    return 0;
}

#endif
