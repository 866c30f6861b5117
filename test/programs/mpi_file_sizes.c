/* mpi_file_sizes PATH: every form of MPI-IO's reads and writes moves 3 doubles. */
#include <mpi.h>

#define DATA values, 3, MPI_DOUBLE

int main(int argc, char **argv)
{
    double values[3] = {0};
    MPI_File file;
    MPI_Status status;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_write(file, DATA, &status);
    MPI_File_write_at(file, 0, DATA, &status);
    MPI_File_write_all(file, DATA, &status);
    MPI_File_write_at_all(file, 0, DATA, &status);
    MPI_File_write_shared(file, DATA, &status);
    MPI_File_write_ordered(file, DATA, &status);
    MPI_File_write_all_begin(file, DATA);
    MPI_File_write_all_end(file, values, &status);
    MPI_File_read_at_all_begin(file, 0, DATA);
    MPI_File_read_at_all_end(file, values, &status);
    MPI_File_read_at(file, 0, DATA, &status);
    MPI_File_iwrite(file, DATA, &request);
    MPI_Waitany(1, &request, &argc, &status);
    MPI_File_iwrite_all(file, DATA, &request);
    MPI_Waitany(1, &request, &argc, &status);
    MPI_File_iread_at(file, 0, DATA, &request);
    MPI_Waitany(1, &request, &argc, &status);
    MPI_File_iread_at_all(file, 0, DATA, &request);
    MPI_Waitany(1, &request, &argc, &status);
    MPI_File_close(&file);
    return MPI_Finalize();
}
