/* The next library can be loaded where a closed one was, so cached return addresses must not outlive dlclose. This is
 * built into each source's library: only a library that is preloaded itself comes before libc. */
#include <dlfcn.h>

#include "core/site.h"

#ifdef PIC
int dlclose(void *library)
{
    int result = ((int (*)(void *))dlsym(RTLD_NEXT, "dlclose"))(library);
    pcntr_forget_unloaded_sites();
    return result;
}
#endif
