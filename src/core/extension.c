#include "core/extension.h"

#include "core/process.h"

struct pcntr_extension *pcntr_extensions;

void pcntr_extend(struct pcntr_extension *extension)
{
    /* Appended, so that an extension's place in the list is a lasting index. */
    struct pcntr_extension **link = &pcntr_extensions;
    for (int place = 0; *link; link = &(*link)->next)
        if (*link == extension || ++place == PCNTR_MAX_EXTENSIONS)
            return;
    PCNTR_STORE(*link, extension);
    pcntr_metadata_changed();
}
