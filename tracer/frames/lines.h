/*
 * Where Python threads are, as python_line spans. The sampler reads the interpreter's frames from
 * outside, without the GIL. That never stops the program and sees into long C calls, but any
 * read may be torn, so nothing that is read is trusted.
 */
#ifndef COLDSPOT_FRAMES_LINES_H
#define COLDSPOT_FRAMES_LINES_H

#include "frames/stack.h"
#include "schema/vocabulary.h"

/* Of one thread. Starts as zeros. */
struct python_lines {
    uintptr_t thread_state;
    int64_t searched_ns; /* when its thread state was last looked for */
    unsigned searches;
    unsigned torn_polls; /* in a row */
    unsigned generation; /* the spool's, to which the position's ids belong */
    struct python_position position;
    struct python_anchor anchor;
    int64_t trusted_until_ns, since_ns;
};

/*
 * From Python's main thread, before the sampler starts. Returns false, and nothing will be read,
 * unless reading the caller's own frame gives `current_line`. The last two arguments are the
 * interpreter's PyGILState_GetThisThreadState and PyCode_Type.
 */
bool python_lines_enable(int minor_version, int current_line, void *(*get_thread_state)(void),
                         const void *code_class);

/* In a forked child. */
void python_lines_reset(void);

/*
 * Records a span until now with the calling thread's own line, for a call too brief for the sampler
 * to see. It leaves some out if they come too often, and all if the thread runs no Python.
 */
void python_lines_record_own(enum span_kind kind, int64_t start_ns);

/* The rest is for the sampler's thread. A thread that runs no Python is at position zero. */
struct python_position python_lines_locate(struct python_lines *lines, int32_t tid, int64_t now);

/* Whether a thread that has kept running is still where it was. Cheaper than locating it. */
bool python_lines_still_hold(const struct python_lines *lines, int64_t now);

/* Notes that the thread has been at `position` since `time_ns` or longer. */
void python_lines_move(struct python_lines *lines, int32_t tid, struct python_position position,
                       int64_t time_ns);

/* Records the current position until `now`. */
void python_lines_flush(struct python_lines *lines, int32_t tid, int64_t now);

#endif
