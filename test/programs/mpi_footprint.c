/* What a program could notice of pcntr's threads and calls.
 *   space    prints its address space in kB, once pcntr has written the run
 *   state    checks that no call changes the floating-point flags or takes away the error that dlerror is to return
 *   device   opens a device before init, and checks that pcntr's threads never close their copies of it
 * It has THREAD_LOCAL_KB of thread-local data. */
#include <fcntl.h>
#include <fenv.h>
#include <glob.h>
#include <limits.h>
#include <mpi.h>

#include "check.h"
#include "old_kernel.h"

#ifndef THREAD_LOCAL_KB
#define THREAD_LOCAL_KB 1
#endif

static __thread volatile char scratch[THREAD_LOCAL_KB * 1024];
static MPI_Win window;

/* Enough to open shortcuts, batches and close-ups. */
static void communicate(int rounds)
{
    int rank, size, found;
    long values[4] = {0};
    MPI_Comm copy;
    MPI_Datatype strided;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_rank(copy, &rank);
    MPI_Comm_size(copy, &size);
    MPI_Type_vector(2, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    for (int round = 0; round < rounds; round++) {
        for (int put = 0; put < 7; put++)
            MPI_Put(values, 2, MPI_LONG, (rank + put) % size, 0, 1, strided, window);
        MPI_Win_flush_all(window);
        MPI_Irecv(values, 1, MPI_LONG, (rank + size - 1) % size, 0, copy, &requests[0]);
        MPI_Isend(values + 1, 1, MPI_LONG, (rank + 1) % size, 0, copy, &requests[1]);
        MPI_Iprobe(MPI_ANY_SOURCE, 1, copy, &found, MPI_STATUS_IGNORE);
        MPI_Waitall(2, requests, statuses);
        MPI_Barrier(copy);
    }
    MPI_Pcontrol(1);
    MPI_Type_free(&strided);
    MPI_Comm_free(&copy);
}

static void print_address_space(void)
{
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmSize:", 7) == 0)
            printf("%ld\n", number(line + 7));
    fclose(status);
}

/* How many threads other than the first have the device under a table of their own, which has no standard error. */
static int copies_of_device(int device)
{
    char pattern[64], path[PATH_MAX];
    int copies = 0;
    glob_t links;
    snprintf(pattern, sizeof pattern, "/proc/self/task/*/fd/%d", device);
    CHECK_EQUAL(glob(pattern, 0, NULL, &links), 0);
    for (size_t at = 0; at < links.gl_pathc; at++) {
        char target[16] = "", stream[16] = "";
        snprintf(path, sizeof path, "%.*s2", (int)(strrchr(links.gl_pathv[at], '/') + 1 - links.gl_pathv[at]),
                 links.gl_pathv[at]);
        copies += readlink(links.gl_pathv[at], target, sizeof target - 1) > 0 && is(target, "/dev/full") &&
                  readlink(path, stream, sizeof stream - 1) > 0 && is(stream, "/");
    }
    globfree(&links);
    return copies;
}

int main(int argc, char **argv)
{
    const char *deed = argv[1];
    long *memory;
    int device = -1;
    if (is(deed, "device")) {
        refuse(SYS_close_range, ENOSYS);
        device = open("/dev/full", O_RDWR);
    }
    MPI_Init(&argc, &argv);
    scratch[argc] = 1;
    MPI_Win_allocate(4 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);

    feclearexcept(FE_ALL_EXCEPT);
    CHECK(!dlopen("libabsent.so", RTLD_LAZY));
    communicate(300);
    if (is(deed, "state")) {
        const char *error = dlerror();
        printf("flags %d, error %s\n", fetestexcept(FE_ALL_EXCEPT),
               error && strstr(error, "libabsent") ? "kept" : "lost");
    }
    if (is(deed, "space")) {
        sleep_ms(1000);
        print_address_space();
    }

    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    if (device >= 0)
        printf("%d\n", copies_of_device(device));
    return 0;
}
