/* lone_pe PE PES [HOST]: one PE of a job of any size, with no runtime and no launcher. It names its host first. */
#include <shmemx/pcntr_collect.h>
#include <unistd.h>

#include "check.h"
#include "collector/lifecycle.h"

int main(int argc, char **argv)
{
    static struct pcntr_runtime runtime = {.api = "mpi", .name = "none", .thread_level = "single"};
    CHECK(argc == 3 || (argc == 4 && sethostname(argv[3], strlen(argv[3])) == 0));
    CHECK(pcntr_runtime_started(&runtime, (int)number(argv[1]), (int)number(argv[2])));
    CHECK_EQUAL(pcntr_start_collect(), PCNTR_SUCCESS);
    pcntr_runtime_stopped(&runtime);
    return 0;
}
