/* Preloaded, it makes pcntr's writing hang as it does when a file server is gone. */
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

int mkdir(const char *path, mode_t mode)
{
    char thread[16];
    prctl(PR_GET_NAME, thread);
    while (strcmp(thread, "pcntr-files") == 0)
        pause();
    return mkdirat(AT_FDCWD, path, mode);
}
