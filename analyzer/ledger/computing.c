#include "ledger/computing.h"

#include "ledger/claims.h"
#include "timeline/frame_names.h"
#include "timeline/lookup.h"
#include "timeline/python.h"
#include "timeline/waits.h"

#include <math.h>

/* One poll may hit any line, and then stands for all the time since the last. */
#define FEWEST_POLLS 3
#define DEVIATIONS 3
#define SHORTEST_POLL (5 * MILLISECONDS)
#define NEARBY_STACKS 16

/* The step's plain work, in pieces that are named by the user's line or compiled function. */
static struct segments work_by_line(const struct step *step)
{
    struct segments lines = {0};

    vec_for_each (segment, &step->segments) {
        struct segment line = *segment;
        if (segment->cause != CAUSE_WORK || segment->reason || !segment->thread)
            continue;
        vec_for_overlapping (sample, &segment->thread->python, segment) {
            line.name = python_user_site(sample->frame);
            if (*line.name)
                segments_push(&lines, &line, INTERSECTION(sample, segment));
        }
        vec_for_overlapping (sample, &segment->thread->samples, segment) {
            line.name = sample->own ? sample->own->name : NULL;
            if (sample->own && !segment->thread->python.count)
                segments_push(&lines, &line, INTERSECTION(sample, segment));
        }
    }
    return lines;
}

struct tally computing_usual(const struct step_loop *loop)
{
    struct tally usual = {0};
    int64_t count = 0;

    vec_for_each (step, loop) {
        if (step->slow)
            continue;
        AUTO_FREE struct segments lines = work_by_line(step);
        vec_for_each (line, &lines)
            tally_add(&usual, line->name, DURATION(line));
        count++;
    }
    vec_for_each (line, &usual)
        line->ns /= max64(count, 1);
    return usual;
}

/*
 * A thread also runs while it spins for the GPU, so only a stack outside CUDA shows computing. One
 * that has done its share of a parallel region waits while its pool computes the rest.
 */
static bool shows_computing(const struct sample *sample)
{
    if (!sample->frame || sample->frame->in_cuda)
        return false;
    return sample->state == STATE_RUNNING ||
           (sample->state == STATE_LOCK && frame_runs_pool(frame_above_libc(sample->frame)));
}

static struct segments computing_by_line(const struct step *step)
{
    AUTO_FREE struct segments lines = work_by_line(step);
    struct segments computing = {0};

    vec_for_each (line, &lines) {
        AUTO_FREE struct intervals running = {0};
        vec_for_overlapping (sample, &line->thread->samples, line)
            if (shows_computing(sample))
                intervals_subtract(INTERSECTION(sample, line), &line->thread->in_calls, &running);
        intervals_remove(&running, &line->thread->process->gpu_busy);
        vec_for_each (piece, &running)
            segments_push(&computing, line, *piece);
    }
    return computing;
}

/* The period varies and is not on record, but no stack stands for less than one. */
static int64_t poll_period_ns(const struct thread *thread, int64_t time_ns)
{
    size_t at = vec_first_from(&thread->python, time_ns);
    int64_t ns = LONGEST_POLL;

    for (size_t i = at > NEARBY_STACKS ? at - NEARBY_STACKS : 0;
         i < thread->python.count && i < at + NEARBY_STACKS; i++)
        ns = min64(ns, DURATION(&thread->python.items[i]));
    return max64(ns, SHORTEST_POLL);
}

/* By chance alone, the count of polls that hit a line varies by its square root. */
static bool is_far_longer(int64_t ns, int64_t usual_ns, int64_t poll_ns)
{
    return ns - usual_ns >= usual_ns / 2 &&
           (double)(ns - usual_ns) >= DEVIATIONS * sqrt((double)usual_ns * (double)poll_ns);
}

int64_t computing_charge(struct step *step, const struct tally *usual, int64_t most_ns)
{
    if (!most_ns)
        return 0;

    AUTO_FREE struct segments computing = computing_by_line(step), over = {0};
    AUTO(tally_free) struct tally lines = {0};
    int64_t charged_ns = 0;

    if (!computing.count)
        return 0;

    int64_t poll_ns = poll_period_ns(computing.items->thread, step->start_ns);
    vec_for_each (piece, &computing)
        tally_add(&lines, piece->name, DURATION(piece));
    tally_sort(&lines);
    vec_for_each (line, &lines) {
        uint32_t id = intern_find(&usual->index, line->name, strlen(line->name));
        int64_t usual_ns = id ? usual->items[id - 1].ns : 0;
        int64_t left_ns = min64(line->ns - usual_ns, most_ns - charged_ns);
        if (!is_far_longer(line->ns, usual_ns, poll_ns) || left_ns < FEWEST_POLLS * poll_ns)
            continue;
        charged_ns += left_ns;
        vec_for_each (piece, &computing) {
            struct segment extra = segment_of(REASON_COMPUTING, piece->thread);
            int64_t ns = piece->name == line->name ? min64(left_ns, DURATION(piece)) : 0;
            segments_push(&over, &extra, (struct interval){piece->start_ns, piece->start_ns + ns});
            left_ns -= ns;
        }
    }
    vec_make_disjoint(&over);
    if (over.count)
        segments_overlay(&step->segments, &over);
    return charged_ns;
}
