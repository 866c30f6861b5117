/* Brings the run directory up to date. A write has these three steps, and the next begins only after it has ended. */
#ifndef PCNTR_WRITER_H
#define PCNTR_WRITER_H

#include "collector/metadata.h"

/* In the collector thread, with the lock held: takes what there is to write. With `everything`, files are written even
 * if nothing has moved. */
void pcntr_begin_write(const struct pcntr_progress *progress, uint64_t now, bool everything);

/* In the file thread, without the lock. */
void pcntr_write_files(void);

/* In the collector thread, with the lock held. It is released to print warnings. */
void pcntr_end_write(void);

#endif
