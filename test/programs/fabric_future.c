/* Preloaded, makes the real libfabric give the version of one that does not exist yet. */
#include <stdint.h>

#ifndef MAJOR
#define MAJOR 3U
#endif

uint32_t fi_version(void)
{
    return MAJOR << 16 | 99U;
}
