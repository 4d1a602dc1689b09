/* What people call the frames of a stack, and which of them are worth a mention. */
#ifndef COLDSPOT_TIMELINE_FRAME_NAMES_H
#define COLDSPOT_TIMELINE_FRAME_NAMES_H

#include "timeline/timeline.h"

/* These set the members that follow from the recorded ones, and from the caller's. */
void frame_describe(struct timeline *timeline, struct frame *frame);
void python_frame_describe(struct timeline *timeline, struct python_frame *frame);

/* Whether it is in Python's interpreter, whose functions say nothing about the program. */
bool frame_is_interpreters(const struct frame *frame);

/* The innermost function of a compiled program's own, from `frame` outwards, or NULL. */
const struct frame *frame_of_program(const struct frame *frame);

/* Sets each sample's `own`. Stacks are often lost inside a library, and such samples get the
 * function that the thread was in both before and after. */
void thread_find_own_frames(struct thread *thread);

/* Whether the frame's own code runs an OpenMP or BLAS pool, and not the work given to one. */
bool frame_runs_pool(const struct frame *frame);

#endif
