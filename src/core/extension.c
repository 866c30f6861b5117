#include "core/extension.h"

#include "core/process.h"

struct pcntr_extension *pcntr_extensions;
void (*pcntr_on_drain_wanted)(void);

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

void pcntr_ask_for_drain(void)
{
    void (*tell_collector)(void) = PCNTR_LOAD(pcntr_on_drain_wanted);
    if (tell_collector)
        tell_collector();
}
