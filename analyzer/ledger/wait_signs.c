#include "ledger/wait_signs.h"

#include "frameworks/framework.h"
#include "timeline/python.h"
#include "timeline/waits.h"

#define BRIDGED_GAP_NS (2 * MILLISECONDS)

struct reader {
    const struct ledger *ledger;
    struct wait_signs signs;
    struct intervals own_stalls; /* garbage collection and waits for data */
    struct intern plain_frames;  /* those known not to be in communication, nor their callers */
};

static bool stack_communicates(struct reader *reader, const struct frame *innermost)
{
    const struct frame *frame = innermost;

    for (; frame && !intern_find(&reader->plain_frames, &frame, sizeof(frame));
         frame = frame->caller)
        if (names_communication(frame->library) || names_communication(frame->symbol))
            return true;
    for (; innermost != frame; innermost = innermost->caller)
        intern_add(&reader->plain_frames, &innermost, sizeof(innermost), NULL);
    return false;
}

static bool sets_up_communication(const struct segment *segment)
{
    return segment->reason == REASON_COMMUNICATOR || segment->reason == REASON_COLLECTIVE;
}

/* Time that has a cause of the rank's own is never waiting, whatever the GPU does meanwhile. */
static bool may_be_waiting(const struct reader *reader, const struct segment *segment)
{
    if (segment->cause == CAUSE_HOST_STALL)
        return !COVERED(&reader->own_stalls, segment);
    return !cause_is_named(segment->cause) ||
           (sets_up_communication(segment) && segment->part == CAUSE_LIBRARY_SETUP);
}

/* Only the thread on the critical path counts: helper threads sit in these libraries all day. */
static void read_samples(struct reader *reader, const struct segment *segment,
                         struct interval within)
{
    const struct thread *thread =
        segment->thread ? segment->thread : reader->ledger->scopes->thread;

    if (!thread)
        return;
    vec_for_overlapping (sample, &thread->samples, &within) {
        struct interval when = INTERSECTION(sample, &within);

        if (stack_communicates(reader, sample->frame) ||
            (!state_is_runnable(sample->state) &&
             python_communicates(thread_python_amid(thread, when))))
            intervals_add(&reader->signs.inside, when.start_ns, when.end_ns);
        else if (sample->state == STATE_LOCK || sample->state == STATE_POLL)
            intervals_add(&reader->signs.either, when.start_ns, when.end_ns);
    }
}

/* A collective that runs beside the rank's own kernels holds nothing up yet. */
static void read_collectives(struct reader *reader, const struct step *step)
{
    AUTO_FREE struct intervals collectives = {0}, computing = {0};

    vec_for_starting (op, &reader->ledger->process->gpu_ops, step)
        intervals_add(kernel_is_collective(op->shape->name) ? &collectives : &computing,
                      op->start_ns, op->end_ns);
    vec_for_each (collective, &collectives)
        intervals_subtract(*collective, &computing, &reader->signs.inside);
}

static void read_step(struct reader *reader, const struct step *step)
{
    const struct ledger *ledger = reader->ledger;

    vec_for_overlapping (segment, &ledger->segments, step) {
        struct interval within = INTERSECTION(segment, step);

        if (segment->thread && segment->thread->process != ledger->process)
            continue;
        if (sets_up_communication(segment))
            intervals_add(&reader->signs.inside, within.start_ns, within.end_ns);
        else if (may_be_waiting(reader, segment))
            read_samples(reader, segment, within);
    }
    read_collectives(reader, step);
}

/* Sorts the set, and joins stretches that only a brief wake-up parts. */
static void bridge_gaps(struct intervals *set)
{
    size_t kept = 0;

    intervals_merge(set);
    vec_for_each (stretch, set) {
        if (kept && stretch->start_ns - set->items[kept - 1].end_ns <= BRIDGED_GAP_NS)
            set->items[kept - 1].end_ns = stretch->end_ns;
        else
            set->items[kept++] = *stretch;
    }
    set->count = kept;
}

static void read_stints(struct reader *reader)
{
    struct stints *stints = &reader->signs.stints;

    vec_for_each (segment, &reader->ledger->segments) {
        struct stint stint = {segment->start_ns, segment->end_ns, segment->cause, segment->part,
                              may_be_waiting(reader, segment)};
        struct stint *last = stints->count ? vec_last(stints) : NULL;

        if (stints->count && last->end_ns == stint.start_ns && last->cause == stint.cause &&
            last->part == stint.part && last->may_be_waiting == stint.may_be_waiting)
            last->end_ns = stint.end_ns;
        else
            vec_push(stints, stint);
    }
    /* They are most of what is kept of a rank. */
    stints->capacity = stints->count + 1;
    stints->items = xreallocarray(stints->items, stints->capacity, sizeof(*stints->items));
}

struct wait_signs wait_signs_read(const struct ledger *ledger)
{
    struct reader *reader = &(struct reader){ledger};

    reader->own_stalls = process_span_times(ledger->process, KIND(SPAN_GC) | KIND(SPAN_DATA_WAIT));
    vec_for_each (thread, &ledger->process->threads)
        vec_for_each (span, &thread->spans)
            if (span->kind == SPAN_PYTHON_LINE && names_communication(span->name))
                intervals_add(&reader->signs.inside, span->start_ns, span->end_ns);
    read_step(reader, &ledger->startup);
    vec_for_each (step, &ledger->steps)
        if (step->slow)
            read_step(reader, step);
    intervals_add_all(&reader->signs.either, &reader->signs.inside);
    intervals_merge(&reader->signs.inside);
    bridge_gaps(&reader->signs.either);
    read_stints(reader);
    intern_free(&reader->plain_frames);
    vec_free(&reader->own_stalls);
    return reader->signs;
}

void wait_signs_free(struct wait_signs *signs)
{
    vec_free(&signs->inside);
    vec_free(&signs->either);
    vec_free(&signs->stints);
}
