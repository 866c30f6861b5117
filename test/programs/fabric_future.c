/* Preloaded, makes the real libfabric give the version of one that does not exist yet. */
#include <stdint.h>

uint32_t fi_version(void)
{
    return 3U << 16;
}
