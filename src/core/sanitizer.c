/* AddressSanitizer refuses to start behind a preloaded library, which might have a malloc of its own. pcntr has none
 * for it to miss. This is built into each source's library: only one that is preloaded comes before the sanitizer.
 * pcntr-exec says the same in the environment, for a program that has this function itself. */
#include "base/cell.h"

#ifdef PIC
PCNTR_EXPORT const char *options_for_asan(void) __asm__("__asan_default_options");
PCNTR_UNCHECKED const char *options_for_asan(void)
{
    return "verify_asan_link_order=0";
}
#endif
