/* Preloaded, it makes the collector's writes hang as they do when a file server is gone. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    char thread[16];
    prctl(PR_GET_NAME, thread);
    while (strcmp(thread, "pcntr") == 0)
        pause();
    return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}
