/* usage: mpi_descriptors KERNEL DEED DATA_FILE
 * One rank does something with its descriptors while it makes 200 puts, and writes 100 lines to the data file.
 * KERNEL is new, old (which lacks close_range) or container (which refuses unshare too). DEED is one of:
 *   numbers   checks that it always gets the same lowest number, and that a pipe which it closes is closed
 *   files     closes every regular file that is open, as a daemon would, before it opens its own
 *   stdout    closes standard output and prints anyway, then opens the data file in its place
 *   stderr    opens the data file in the place of standard error, then makes a second window */
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"
#include "old_kernel.h"

static MPI_Win window;

static int next_descriptor(void)
{
    int descriptor = open("/dev/null", O_RDONLY);
    close(descriptor);
    return descriptor;
}

/* For 2 ms after each put, the lowest free number must stay the same. */
static void work(int puts, int checks)
{
    static long value;
    int lowest = next_descriptor();
    while (puts-- > 0) {
        MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
        MPI_Win_flush(0, window);
        for (double end = MPI_Wtime() + 2e-3; MPI_Wtime() < end;) {
            if (checks)
                CHECK_EQUAL(next_descriptor(), lowest);
            if (lowest == STDOUT_FILENO)
                CHECK(write(STDOUT_FILENO, "stray\n", 6) < 0 && errno == EBADF);
        }
    }
}

static void close_regular_files(void)
{
    struct stat status;
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
            close(descriptor);
}

int main(int argc, char **argv)
{
    int ends[2];
    long *memory;
    CHECK_EQUAL(argc, 4);
    const char *kernel = argv[1], *deed = argv[2];
    if (!is(kernel, "new"))
        refuse(SYS_close_range, ENOSYS);
    if (is(kernel, "container"))
        refuse(SYS_unshare, EPERM);
    CHECK_EQUAL(pipe(ends), 0);
    MPI_Init(&argc, &argv);
    MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    int checks = !is(kernel, "container");
    work(50, checks);

    int closed = is(deed, "stdout") ? STDOUT_FILENO : is(deed, "stderr") ? STDERR_FILENO : -1;
    close(closed);
    work(50, checks);
    if (is(deed, "files"))
        close_regular_files();
    int data = open(argv[3], O_WRONLY | O_CREAT | O_APPEND, 0666);
    CHECK(closed < 0 || data == closed);
    if (is(deed, "stderr")) {
        MPI_Win second;
        MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &second);
        MPI_Win_free(&second);
    }
    for (int line = 0; line < 100; line++) {
        CHECK(dprintf(data, "result %d\n", line) > 0);
        work(1, checks);
    }

    close(ends[1]);
    struct pollfd reader = {.fd = ends[0]};
    CHECK(poll(&reader, 1, 20000) == 1 && reader.revents & POLLHUP);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
