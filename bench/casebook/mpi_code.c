/* Ranks that lose their time in files, or in their own code. */
#include <mpi.h>
#include <unistd.h>

#include "casebook.h"

enum { FIELDS = 200, FIELD_BYTES = 1024, VALUES = 40000 };

static double values[VALUES];

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void sync_each(void)
{
    MPI_File file;
    char name[32] = "fields-XXXXXX";
    if (me == 0)
        close(mkstemp(name));
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    int together = faulty ? 1 : FIELDS;
    for (int field = 0; field < STEPS * FIELDS; field++) {
        MPI_Offset offset = (MPI_Offset)(field * pes + me * together) * FIELD_BYTES;
        if (field % together == 0)
            MPI_File_write_at(file, offset, values, together * FIELD_BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        if (faulty)
            MPI_File_sync(file); /* site: sync_each */
        work(0.05);
    }
    MPI_File_close(&file);
}

static void print_each(void)
{
    FILE *file = tmpfile();
    for (int step = 0; file && step < STEPS; step++) {
        work(10);
        rewind(file);
        for (int at = 0; faulty && at < VALUES; at++)
            fprintf(file, "%.17g\n", values[at] + at / 7.0); /* site: print_each */
        if (!faulty)
            fwrite(values, sizeof values, 1, file);
        barrier();
    }
}

static void serial(void)
{
    for (int step = 0; step < STEPS; step++) {
        if (faulty)
            work(24); /* site: serial */
#pragma omp parallel num_threads(2)
        work(faulty ? 6 : 18);
        barrier();
    }
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"sync_each", sync_each}, {"print_each", print_each}, {"serial", serial}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    play(argc, argv, scenes, sizeof scenes / sizeof *scenes, barrier);
    MPI_Finalize();
    return 0;
}
