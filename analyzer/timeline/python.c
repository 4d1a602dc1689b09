#include "timeline/python.h"

#include <fnmatch.h>

#define NEARLY_ALL_PERCENT 85

const struct python_frame *thread_python_at(const struct thread *thread, int64_t time_ns)
{
    struct interval moment = {time_ns, time_ns + 1};

    vec_for_overlapping (sample, &thread->python, &moment)
        return sample->frame;
    return NULL;
}

const struct python_frame *thread_python_amid(const struct thread *thread, struct interval when)
{
    return thread_python_at(thread, when.start_ns + DURATION(&when) / 2);
}

bool python_frame_matches(const struct python_frame *frame, const char *file, const char *function)
{
    if (!frame || fnmatch(function, frame->function, 0))
        return false;
    /* A path may be relative, and then have no folder before what the pattern names. */
    return !fnmatch(file, frame->file, 0) ||
           (file[0] == '*' && file[1] == '/' && !fnmatch(file + 2, frame->file, 0));
}

const struct python_frame *python_frame_find(const struct python_frame *frame, const char *file,
                                             const char *function)
{
    while (frame && !python_frame_matches(frame, file, function))
        frame = frame->caller;
    return frame;
}

const struct python_frame *python_user_frame(const struct python_frame *frame)
{
    while (frame && !frame->is_users)
        frame = frame->caller;
    return frame;
}

const struct python_frame *python_users_callee(const struct python_frame *frame)
{
    const struct python_frame *line = python_user_frame(frame);

    while (frame && frame->caller != line)
        frame = frame->caller;
    return frame;
}

void python_profile_add(struct python_profile *profile, const struct thread *thread,
                        struct interval window)
{
    vec_for_overlapping (sample, &thread->python, &window) {
        size_t index = intern_index(&profile->index, &sample->frame, sizeof(sample->frame));
        if (index >= profile->stacks.count)
            vec_push(&profile->stacks, (struct python_stack_time){sample->frame});
        profile->stacks.items[index].ns += OVERLAP(sample, &window);
    }
}

static int64_t time_in_function(const struct python_profile *profile,
                                const struct python_frame *wanted)
{
    int64_t ns = 0;

    vec_for_each (stack, &profile->stacks) {
        const struct python_frame *frame = stack->frame;
        while (frame && frame->depth > wanted->depth)
            frame = frame->caller;
        if (frame && frame->function == wanted->function && frame->file == wanted->file)
            ns += stack->ns;
    }
    return ns;
}

struct python_frames python_profile_finish(struct python_profile *profile)
{
    struct python_stack_time costliest = {0};
    AUTO_FREE struct python_frames frames = {0};
    struct python_frames common = {0};
    int64_t all_ns = 0;

    vec_for_each (stack, &profile->stacks) {
        all_ns += stack->ns;
        costliest = stack->ns > costliest.ns ? *stack : costliest;
    }
    for (const struct python_frame *frame = costliest.frame; frame; frame = frame->caller)
        vec_push(&frames, frame);
    while (frames.count &&
           time_in_function(profile, *vec_last(&frames)) >= all_ns / 100 * NEARLY_ALL_PERCENT) {
        vec_push(&common, *vec_last(&frames));
        frames.count--;
    }
    vec_free(&profile->stacks);
    intern_free(&profile->index);
    return common;
}

const char *python_user_site(const struct python_frame *frame)
{
    frame = python_user_frame(frame);
    return frame ? frame->site : "";
}
