/* What the generated MPI wrappers call. */
#ifndef PCNTR_MPI_WRAPPER_H
#define PCNTR_MPI_WRAPPER_H

#include "arch/entry.h"
#include "collector/lifecycle.h"
#include "core/batches.h"
#include "core/examine.h"
#include "core/trips.h"
#include "mpi/callbacks.h"
#include "mpi/files.h"
#include "mpi/flushes.h"
#include "mpi/handlers.h"
#include "mpi/queues.h"
#include "mpi/requests.h"
#include "mpi/runtime.h"
#include "mpi/settling.h"
#include "mpi/transfers.h"
#include "mpi/usual_windows.h"
#include "mpi/waits.h"
#include "mpi/watch.h"
#include "mpi/windows.h"

#endif
