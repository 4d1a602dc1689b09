/* Time with a reason. */
#ifndef COLDSPOT_REASONS_SEGMENT_H
#define COLDSPOT_REASONS_SEGMENT_H

#include "reasons/reason.h"
#include "timeline/timeline.h"

/* A stretch of the critical path. Its part is what it did inside its cause, or else the same. */
struct segment {
    int64_t start_ns, end_ns;
    enum cause cause : 8, part : 8; /* its reasons' causes, but a wait for a rank has that rank's */
    enum reason reason : 8, part_reason : 8;
    bool inferred;                 /* from its surroundings, not from a record */
    bool answers_request;          /* a traced web server did it for the program, without a GPU */
    const char *name, *part_name;  /* of a call, a span or a library; may be NULL */
    const struct framework *owner; /* whose compile or search it is; may be NULL */
    const struct thread *thread;   /* where it happened; may be NULL */
    int64_t awaited_ns; /* in a head start: a time at which it was waited for; otherwise 0 */
};

_Static_assert(REASON_COUNT <= UINT8_MAX, "a segment keeps a reason in a byte");

NAMED_VEC(segments, struct segment);

/* A segment without times or a part. */
static inline struct segment segment_of(enum reason reason, const struct thread *thread)
{
    enum cause cause = reasons[reason].cause;

    return (struct segment){0, 0, cause, cause, reason, reason, .thread = thread};
}

/* When the thread that it held up was waiting for it. */
static inline struct interval segment_wait(const struct segment *segment)
{
    return segment->awaited_ns ? (struct interval){segment->awaited_ns, segment->awaited_ns + 1}
                               : INTERVAL_OF(segment);
}

/* Whether NVRTC or the driver is compiling. Both use the driver's cache. */
static inline bool segment_is_driver_compile(const struct segment *segment)
{
    return segment->part_reason == REASON_NVRTC || segment->part_reason == REASON_PTX;
}

#endif
