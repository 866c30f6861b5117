#include "mpi/statuses.h"

bool pcntr_mpi_statuses_are_known;

#ifdef PCNTR_MPI_STATUS_BYTES
static bool reads_back(MPI_Count bytes, bool cancelled)
{
    MPI_Status status = {0};
    return REAL(Status_set_elements_x)(&status, MPI_BYTE, bytes) == MPI_SUCCESS &&
           REAL(Status_set_cancelled)(&status, cancelled) == MPI_SUCCESS &&
           pcntr_mpi_known_bytes(&status) == (uint64_t)bytes && pcntr_mpi_known_cancelled(&status) == cancelled;
}
#endif

void pcntr_mpi_statuses_start(void)
{
#ifdef PCNTR_MPI_STATUS_BYTES
    pcntr_mpi_statuses_are_known = reads_back(INT64_C(0x587654321), false) && reads_back(3, true);
#else
    pcntr_mpi_statuses_are_known = true;
#endif
}

bool pcntr_mpi_was_cancelled(const MPI_Status *status)
{
#ifdef PCNTR_MPI_STATUS_BYTES
    if (PCNTR_LIKELY(pcntr_mpi_statuses_are_known))
        return pcntr_mpi_known_cancelled(status);
#endif
    int cancelled = 0;
    return REAL(Test_cancelled)(status, &cancelled) != MPI_SUCCESS || cancelled;
}

uint64_t pcntr_mpi_bytes_received(const MPI_Status *status)
{
#ifdef PCNTR_MPI_STATUS_BYTES
    if (PCNTR_LIKELY(pcntr_mpi_statuses_are_known))
        return pcntr_mpi_known_bytes(status);
#endif
    MPI_Count size = 0;
    return REAL(Get_elements_x)(status, MPI_BYTE, &size) == MPI_SUCCESS && size > 0 ? (uint64_t)size : 0;
}
