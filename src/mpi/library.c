#include "mpi/library.h"

#include <stdio.h>

struct pcntr_subject pcntr_mpi_library;
bool pcntr_mpi_threads_run_at_once;
bool pcntr_mpi_is_ending;
bool pcntr_mpi_has_world;
int pcntr_mpi_session_count;

void pcntr_mpi_identify(char *title, size_t capacity)
{
    static const char *const known[][2] = {PCNTR_MPI_VERSION_TEXTS};
    /* Larger than any library's limit, which can change within one ABI. */
    static char version[16384];
    int length;
    REAL(Get_library_version)(version, &length);
    size_t size = 0;
    for (const char *at = version; *at && *at != ',' && *at != '\n' && size + 1 < capacity; at++)
        if (*at != '\t' && *at != ' ')
            title[size++] = *at;
        else if (size > 0 && title[size - 1] != ' ')
            title[size++] = ' ';
    title[size] = '\0';

    pcntr_mpi_library = (struct pcntr_subject){.name = title};
    for (size_t at = 0; at < sizeof known / sizeof *known; at++)
        if (sscanf(title, known[at][1], &pcntr_mpi_library.major, &pcntr_mpi_library.minor) == 2)
            pcntr_mpi_library.name = known[at][0];
}

bool pcntr_mpi_may(enum pcntr_action action)
{
    return pcntr_may(action, pcntr_mpi_library);
}

#if MPI_VERSION >= 4

enum { MOST_SESSIONS = 64 };
static MPI_Session sessions[MOST_SESSIONS];

void pcntr_mpi_add_session(MPI_Session session)
{
    if (pcntr_mpi_session_count < MOST_SESSIONS)
        sessions[pcntr_mpi_session_count++] = session;
}

bool pcntr_mpi_remove_session(MPI_Session session)
{
    for (int at = 0; at < pcntr_mpi_session_count; at++) {
        if (sessions[at] == session) {
            sessions[at] = sessions[--pcntr_mpi_session_count];
            return true;
        }
    }
    return false;
}

#endif

bool pcntr_mpi_world_group(MPI_Group *group)
{
#if MPI_VERSION >= 4
    if (!pcntr_mpi_has_world && pcntr_mpi_session_count > 0)
        return REAL(Group_from_session_pset)(sessions[0], "mpi://WORLD", group) == MPI_SUCCESS;
#endif
    return pcntr_mpi_has_world && REAL(Comm_group)(MPI_COMM_WORLD, group) == MPI_SUCCESS;
}
