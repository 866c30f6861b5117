/* The records of PCNTR_WAITS. Each thread appends to a log of its own, and the collector writes the logs out. A
 * function that takes a thread needs `thread->waits`, and is called by that thread inside a wrapped call. */
#ifndef PCNTR_WAITS_H
#define PCNTR_WAITS_H

#include "core/thread.h"

/* The rows of the waits file, as docs/run-format.md describes them. */
#define PCNTR_WAIT_EVENTS(EVENT)                                                                                       \
    EVENT(CREATE, create)                                                                                              \
    EVENT(FREE, free)                                                                                                  \
    EVENT(BARRIER, barrier)                                                                                            \
    EVENT(ALLREDUCE, allreduce)                                                                                        \
    EVENT(FENCE, fence)                                                                                                \
    EVENT(POST, post)                                                                                                  \
    EVENT(START, start)                                                                                                \
    EVENT(COMPLETE, complete)                                                                                          \
    EVENT(WAIT, wait)                                                                                                  \
    EVENT(LOCK, lock)                                                                                                  \
    EVENT(UNLOCK, unlock)                                                                                              \
    EVENT(FLUSH, flush)                                                                                                \
    EVENT(FENCE_TRANSFERS, fence_transfers)                                                                            \
    EVENT(START_TRANSFERS, start_transfers)                                                                            \
    EVENT(LOCK_TRANSFERS, lock_transfers)                                                                              \
    EVENT(OUTSIDE, outside)                                                                                            \
    EVENT(SIGNAL, signal)                                                                                              \
    EVENT(SEND, send)                                                                                                  \
    EVENT(RECEIVE, receive)                                                                                            \
    EVENT(PROBE, probe)

enum pcntr_wait_event {
#define PCNTR_ROW(ID, name) PCNTR_ROW_##ID,
    PCNTR_WAIT_EVENTS(PCNTR_ROW)
#undef PCNTR_ROW
};

/* For `peer` and `detail`. */
enum { PCNTR_NONE = -1 };

/* A stretch of time that is shorter is not worth a record of its own. */
#define PCNTR_NOTABLE_NS (50 * PCNTR_MICROSECOND)

struct pcntr_span {
    uint64_t from_ns;
    uint64_t until_ns; /* 0 if unknown */
    uint32_t site;
};

struct pcntr_wait_record {
    enum pcntr_wait_event event;
    uint64_t key;      /* of the window, communicator or lock; 0 for none */
    uint64_t sequence; /* 0 for none */
    int peer;
    int detail;
};

/* How many windows are live. Without one, nobody can wait for this PE to enter the library. */
extern uint64_t pcntr_waits_windows;

/* A new thread's log; NULL without PCNTR_WAITS. Lock held. */
struct pcntr_wait_log *pcntr_waits_attach(void);

/* Just before and after the runtime's function, in every call but a transfer. */
void pcntr_waits_enter(struct pcntr_thread *thread);
void pcntr_waits_return(struct pcntr_thread *thread);

/* Whether the cap has been reached. */
bool pcntr_waits_have_stopped(void);

/* After a call that tests and does not block. A tight loop of these is from here on one call. */
void pcntr_waits_polled(struct pcntr_thread *thread, bool succeeded);

/* The same for a test of a flag. It records the loop, also one that ends without success. */
void pcntr_waits_polled_flag(struct pcntr_thread *thread, bool succeeded);

/* Records the present call, or only that it was entered. */
void pcntr_waits_note(struct pcntr_thread *thread, const struct pcntr_wait_record *record);
void pcntr_waits_note_entry(struct pcntr_thread *thread, const struct pcntr_wait_record *record);

/* Records another stretch of time. `longest` is NULL, or for transfers the longest call among them. */
void pcntr_waits_note_span(struct pcntr_thread *thread, const struct pcntr_wait_record *record, struct pcntr_span span,
                           const struct pcntr_span *longest);

#endif
