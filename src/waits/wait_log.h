/* Each thread's log of wait records, and the table that the logs become. */
#ifndef PCNTR_WAIT_LOG_H
#define PCNTR_WAIT_LOG_H

#include "core/thread.h"

/* The rows of the waits file, as docs/reference/run-format.md describes them. */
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
    EVENT(PROBE, probe)                                                                                                \
    EVENT(SENT, sent)                                                                                                  \
    EVENT(COLLECTIVE, collective)

enum pcntr_wait_event {
#define PCNTR_ROW(ID, name) PCNTR_ROW_##ID,
    PCNTR_WAIT_EVENTS(PCNTR_ROW)
#undef PCNTR_ROW
};

enum { PCNTR_WAIT_COLUMNS = 13 };

/* For `peer` and `detail`. */
enum { PCNTR_NONE = -1 };

/* A shorter stretch of time is not worth a record of its own. */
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

struct pcntr_usage {
    uint64_t time_ns;
    uint64_t cpu_ns;
    long sleeps;
};

/* What a thread knows of its latest calls. Its records follow, in a struct that only wait_log.c sees. */
struct pcntr_wait_log {
    struct pcntr_span call; /* the present one; other threads read `until_ns` */
    uint64_t previous_return_ns;

    /* The latest allowance of untimed flushes. */
    int64_t untimed_allowed;
    uint64_t allowed_at_ns;

    /* A loop of tests. */
    bool poll_failed;
    bool follows_failed_poll;
    uint64_t loop_from_ns;
    uint64_t interrupted_ns; /* the pauses between its tests that do not count as waiting */
    struct pcntr_usage usage;
    struct pcntr_span flag_loop; /* not yet recorded; `until_ns` is 0 if there is none */
};

/* With PCNTR_WAITS, gives a log to every thread that starts from now on. Lock held. */
void pcntr_waits_start(void);

/* Whether the cap has been reached. */
bool pcntr_waits_have_stopped(void);

/* Records a stretch of time. `longest` is NULL, the longest call among transfers, or the instant at which a message
 * began. */
void pcntr_waits_note_span(struct pcntr_thread *thread, const struct pcntr_wait_record *record, struct pcntr_span span,
                           const struct pcntr_span *longest);

#endif
