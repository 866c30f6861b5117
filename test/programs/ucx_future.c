/* Preloaded after pcntr, it makes UCX state the version MAJOR.MINOR. */
#ifndef MAJOR
#define MAJOR 1
#define MINOR 99
#endif

void ucp_get_version(unsigned *major, unsigned *minor, unsigned *release)
{
    *major = MAJOR;
    *minor = MINOR;
    *release = 0;
}
