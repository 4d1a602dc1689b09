/* Questions about Python's stacks. Every `frame` may be NULL. */
#ifndef COLDSPOT_TIMELINE_PYTHON_H
#define COLDSPOT_TIMELINE_PYTHON_H

#include "timeline/timeline.h"

/* The thread's innermost frame at that time, or NULL. */
const struct python_frame *thread_python_at(const struct thread *thread, int64_t time_ns);
/* The same in the middle of a stretch, whose edges may be only sampled. */
const struct python_frame *thread_python_amid(const struct thread *thread, struct interval when);

/* `file` and `function` are patterns for fnmatch(). */
bool python_frame_matches(const struct python_frame *frame, const char *file, const char *function);

/* These give the first such frame from `frame` outwards, or NULL. */
const struct python_frame *python_frame_find(const struct python_frame *frame, const char *file,
                                             const char *function);
const struct python_frame *python_user_frame(const struct python_frame *frame);

/* The frame that the user's innermost line has called, or else the outermost; NULL on that line. */
const struct python_frame *python_users_callee(const struct python_frame *frame);

/* The innermost line of the user's on the stack, or "". */
const char *python_user_site(const struct python_frame *frame);

NAMED_VEC(python_frames, const struct python_frame *);

/* Time by stack. A zeroed one is empty. */
struct python_profile {
    struct intern index;
    VEC(struct python_stack_time {
        const struct python_frame *frame;
        int64_t ns;
    })
    stacks;
};

void python_profile_add(struct python_profile *profile, const struct thread *thread,
                        struct interval window);

/* Frees it. Returns the frames of its costliest stack whose functions nearly all of its time was
 * in, the outermost first. */
struct python_frames python_profile_finish(struct python_profile *profile);

#endif
