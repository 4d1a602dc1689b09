#include "ledger/claims.h"

#include <string.h>

/* Real nesting is a few deep. Inner claims beyond this could only be parts. */
#define DEEPEST_NESTING 64

void claims_add(struct claims *claims, struct claim claim)
{
    if (claim.end_ns > claim.start_ns)
        vec_push(claims, claim);
}

void claims_add_outside(struct claims *claims, struct claim claim, const struct intervals *set)
{
    AUTO_FREE struct intervals rest = {0};

    intervals_subtract(INTERVAL_OF(&claim), set, &rest);
    vec_for_each (piece, &rest) {
        claim.start_ns = piece->start_ns;
        claim.end_ns = piece->end_ns;
        claims_add(claims, claim);
    }
}

static bool segments_alike(const struct segment *a, const struct segment *b)
{
    return a->reason == b->reason && a->part_reason == b->part_reason && a->name == b->name &&
           a->part_name == b->part_name && a->thread == b->thread && a->inferred == b->inferred &&
           a->answers_request == b->answers_request && a->awaited_ns == b->awaited_ns;
}

void segments_push(struct segments *segments, const struct segment *segment, struct interval when)
{
    if (DURATION(&when) <= 0)
        return;
    vec_push(segments, *segment);
    vec_last(segments)->start_ns = when.start_ns;
    vec_last(segments)->end_ns = when.end_ns;
}

void segments_append(struct segments *segments, const struct segment *segment, struct interval when)
{
    if (segments->count && vec_last(segments)->end_ns == when.start_ns &&
        segments_alike(vec_last(segments), segment))
        vec_last(segments)->end_ns = max64(when.start_ns, when.end_ns);
    else
        segments_push(segments, segment, when);
}

static int claim_compare(const void *a, const void *b)
{
    const struct claim *left = a, *right = b;
    int order = interval_compare(a, b) ?: COMPARE(left->priority, right->priority);

    order = order ?: COMPARE(left->reason, right->reason);
    return order ?: strcmp(left->name ?: "", right->name ?: "");
}

/* Whether an inner claim says more exactly what was happening inside an outer one. */
static bool is_part_of(const struct claim *inner, const struct claim *outer)
{
    enum cause inner_cause = reasons[inner->reason].cause,
               outer_cause = reasons[outer->reason].cause;

    if (outer->priority == PRIORITY_TRACER)
        return false;
    /* The call that hides a context or a load is not a part of it, nor are samples taken there. */
    if (outer->priority == PRIORITY_INIT || outer_cause == CAUSE_LAZY_LOADING)
        return inner_cause == CAUSE_LAZY_LOADING || inner_cause == CAUSE_JIT;
    return inner->priority != PRIORITY_SAMPLED || inner_cause != CAUSE_LIBRARY_SETUP ||
           outer_cause != CAUSE_LIBRARY_SETUP;
}

/* An import's time is split by what it went to. What is left is the modules' own code. */
static enum reason finest_reason(enum reason whole, enum reason part)
{
    if (whole != REASON_PYTHON_IMPORT)
        return whole;
    if (part == REASON_DISK)
        return REASON_IMPORT_DISK;
    if (part == REASON_GC)
        return REASON_IMPORT_GC;
    return part == REASON_BYTECODE || part == REASON_DYNAMIC_LOADER ? part : whole;
}

/* `open` holds the claims in force, outermost first. */
static struct segment verdict(const struct claim *const *open, size_t count,
                              const struct thread *thread)
{
    size_t winner = 0;

    for (size_t i = 1; i < count; i++)
        if (open[i]->priority < open[winner]->priority)
            winner = i;

    const struct claim *part = open[winner];
    for (size_t i = winner + 1; i < count; i++)
        if (is_part_of(open[i], part))
            part = open[i];

    const struct claim *whole = open[winner];
    struct segment segment = segment_of(finest_reason(whole->reason, part->reason), thread);
    segment.name = whole->name;
    segment.owner = whole->owner;
    segment.inferred = whole->inferred;
    segment.part = reasons[part->reason].cause;
    segment.part_reason = part->reason;
    segment.part_name = part->name;
    return segment;
}

void claims_settle(struct claims *claims, const struct thread *thread, struct segments *segments)
{
    const struct claim *open[DEEPEST_NESTING];
    size_t next = 0, count = 0;
    int64_t now = INT64_MIN;

    vec_order(claims, claim_compare);
    while (next < claims->count || count) {
        if (!count)
            now = claims->items[next].start_ns;
        for (; next < claims->count && claims->items[next].start_ns <= now; next++)
            if (count < DEEPEST_NESTING)
                open[count++] = &claims->items[next];

        int64_t until = next < claims->count ? claims->items[next].start_ns : INT64_MAX;
        for (size_t i = 0; i < count; i++)
            until = min64(until, open[i]->end_ns);
        if (count) {
            struct segment segment = verdict(open, count, thread);
            segments_append(segments, &segment, (struct interval){now, until});
        }
        now = until;

        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (open[i]->end_ns > now)
                open[kept++] = open[i];
        count = kept;
    }
}

static void append_between(struct segments *result, const struct segments *more,
                           struct interval gap, const struct intervals *except)
{
    AUTO_FREE struct intervals pieces = {0};

    vec_for_overlapping (segment, more, &gap) {
        struct interval shared = INTERSECTION(segment, &gap);
        if (!except) {
            segments_append(result, segment, shared);
            continue;
        }
        pieces.count = 0;
        intervals_subtract(shared, except, &pieces);
        vec_for_each (piece, &pieces)
            segments_append(result, segment, *piece);
    }
}

void segments_fill_within(struct segments *segments, const struct segments *more,
                          struct interval window, const struct intervals *except)
{
    size_t first = vec_first_reaching(more, window.start_ns),
           last = vec_first_from(more, window.end_ns);

    if (first >= last || window.end_ns <= window.start_ns)
        return;

    size_t room = segments->count + last - first;
    struct segments result = {xreallocarray(NULL, room, sizeof(struct segment)), 0, room};
    vec_for_each (segment, segments) {
        if (window.start_ns < segment->start_ns)
            append_between(
                &result, more,
                (struct interval){window.start_ns, min64(segment->start_ns, window.end_ns)},
                except);
        segments_append(&result, segment, INTERVAL_OF(segment));
        window.start_ns = max64(window.start_ns, segment->end_ns);
    }
    append_between(&result, more, window, except);
    vec_free(segments);
    *segments = result;
}

void segments_fill(struct segments *segments, const struct segments *more,
                   const struct intervals *except)
{
    segments_fill_within(segments, more, (struct interval){INT64_MIN, INT64_MAX}, except);
}

void segments_fill_with(struct segments *segments, struct segment rest, struct interval window,
                        const struct intervals *except)
{
    rest.start_ns = window.start_ns;
    rest.end_ns = window.end_ns;
    segments_fill_within(segments, &(struct segments){&rest, 1}, window, except);
}

void segments_overlay(struct segments *segments, const struct segments *over)
{
    struct segments result = {0};

    if (!over->count)
        return;
    vec_for_each (segment, segments) {
        int64_t at = segment->start_ns;
        vec_for_overlapping (top, over, segment) {
            segments_push(&result, segment, (struct interval){at, top->start_ns});
            segments_push(&result, top, INTERSECTION(top, segment));
            at = min64(top->end_ns, segment->end_ns);
        }
        segments_push(&result, segment, (struct interval){at, segment->end_ns});
    }
    vec_free(segments);
    *segments = result;
}
