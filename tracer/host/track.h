/* Follows one thread of the program from poll to poll. For the sampler's thread only. */
#ifndef COLDSPOT_HOST_TRACK_H
#define COLDSPOT_HOST_TRACK_H

#include "frames/lines.h"
#include "host/awaited.h"
#include "host/capture.h"
#include "host/task.h"
#include "host/tiling.h"

struct track {
    int32_t tid;
    bool is_main;
    bool is_ours;      /* one of the tracer's threads, which are not sampled */
    bool is_displaced; /* at the last poll it wanted the CPU that the sampler had */
    char name[16];
    int64_t cpu_ns;    /* its CPU clock at the last poll */
    int64_t active_ns; /* when it last had the CPU or wanted it */
    int64_t flushed_ns;
    int64_t waits;            /* as counted when it was last seen running */
    int64_t queued_ns;        /* its total wait for a CPU, when it last ran */
    struct spool_usage usage; /* as last recorded */
    enum thread_state state;  /* at the last poll */
    uint32_t blocked_frame;
    unsigned generation;    /* the spool's, to which the ids that it holds belong */
    unsigned running_polls; /* in a row */
    struct capture *capture;
    struct tiling tiling;
    struct awaited awaited;
    struct python_lines lines;
};

/* Starts at the thread's birth if it did not exist at `absent_ns`, and now if that is 0. */
void track_open(struct track *track, int32_t tid, int64_t absent_ns);

/* Accounts for the thread's time until now. Returns false if it has ended. */
bool track_poll(struct track *track, int64_t period_ns);

/* Records all that is held back. */
void track_flush(struct track *track);
void track_close(struct track *track);

/* From any thread: records its name, which the one that it inherited will not replace. */
void track_name_this_thread(const char *name);

/* Whether it is the main thread or runs Python, as the threads of steps mostly do. */
bool track_leads(const struct track *track);

/* Whether the thread has been blocked for long enough to need less attention. */
bool track_is_idle(const struct track *track);

#endif
