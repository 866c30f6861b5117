/* Brings the run directory up to date. */
#ifndef PCNTR_WRITER_H
#define PCNTR_WRITER_H

#include "collector/metadata.h"

/* Call with the lock held. It is released during I/O. With `everything`, files are written even if nothing has moved.
 */
void pcntr_write_run(const struct pcntr_progress *progress, uint64_t now, bool everything);

#endif
