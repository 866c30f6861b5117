/* Preloaded, it makes pcntr's writing hang as it does when a file server is gone. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int renameat2(int from_directory, const char *from, int to_directory, const char *to, unsigned flags)
{
    char thread[16];
    prctl(PR_GET_NAME, thread);
    while (strcmp(thread, "pcntr-files") == 0)
        pause();
    return (int)syscall(SYS_renameat2, from_directory, from, to_directory, to, flags);
}
