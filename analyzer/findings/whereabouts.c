#include "findings/whereabouts.h"

#include "base/text.h"
#include "timeline/python.h"

static bool is_same_class(const char *name, const struct python_frame *frame)
{
    const char *dot = strchr(frame->function, '.');

    return dot && !strncmp(name, frame->function, (size_t)(dot - frame->function) + 1);
}

static bool is_whole_program(const struct python_frame *frame)
{
    return text_is(frame->function, "<module>") || text_is(frame->function, "main");
}

struct whereabouts whereabouts_find(const struct segments *segments, bool has_site)
{
    struct python_profile profile = {0};
    struct whereabouts found = {0};
    int64_t unseen_ns = 0, seen_ns = 0;

    vec_for_each (segment, segments)
        *(segment->thread && segment->thread->python.count ? &seen_ns : &unseen_ns) +=
            DURATION(segment);
    vec_for_each (segment, segments)
        if (segment->thread && seen_ns > max64(unseen_ns, SHORTEST_SEEN))
            python_profile_add(&profile, segment->thread, INTERVAL_OF(segment));

    AUTO_FREE struct python_frames common = python_profile_finish(&profile);
    vec_for_each (each, &common) {
        const struct python_frame *frame = *each;
        if (has_site && !python_user_frame(frame))
            continue;
        if (frame->is_users)
            found = (struct whereabouts){.within = is_whole_program(frame) ? NULL : frame->name};
        else if (!frame->is_plumbing && (!found.call || is_same_class(found.call, frame)))
            found = (struct whereabouts){frame->name};
        else if (!frame->is_plumbing)
            found.within = frame->name;
    }
    return found;
}
