#include "scopes/spills.h"

#include "timeline/python.h"

/* Enough gaps for the sampler's errors to even out. */
#define GAPS_JUDGED_TOGETHER 32

struct wait {
    int64_t start_ns, end_ns;
    const struct sample *sample;
    const struct python_frame *stack;
};

/* Whether it stands for the pauses between the steps that it reaches into. */
static bool belongs_between_steps(const struct wait *wait, const struct intervals *steps)
{
    int64_t between_ns = DURATION(wait) - COVERED(steps, wait);
    size_t reached = 0;

    vec_for_overlapping (step, steps, wait)
        reached++;
    /* A step's own wait overshoots by half a poll at most, and never goes on in the next step. */
    return between_ns * (reached > 1 ? 10 : 3) > DURATION(wait);
}

static void add_spills(const struct wait *wait, const struct intervals *steps,
                       struct intervals *spills)
{
    if (!belongs_between_steps(wait, steps))
        return;
    vec_for_overlapping (step, steps, wait) {
        struct interval spill = INTERSECTION(step, wait);
        if (DURATION(&spill) < LONGEST_POLL)
            intervals_add(spills, spill.start_ns, spill.end_ns);
    }
}

static bool goes_on(const struct wait *wait, const struct wait *next)
{
    return wait->sample && wait->end_ns == next->start_ns && wait->stack == next->stack &&
           wait->sample->state == next->sample->state && wait->sample->frame == next->sample->frame;
}

/* The sample's first stretch from `start_ns` that has one Python stack. */
static struct wait wait_from(const struct thread *thread, const struct sample *sample,
                             int64_t start_ns)
{
    struct wait wait = {start_ns, sample->end_ns, sample};

    vec_for_overlapping (line, &thread->python, &wait) {
        bool is_later = line->start_ns > start_ns;
        wait.stack = is_later ? NULL : line->frame;
        wait.end_ns = is_later ? line->start_ns : min64(wait.end_ns, line->end_ns);
        break;
    }
    return wait;
}

struct intervals spills_find(const struct thread *thread, const struct intervals *steps)
{
    struct intervals spills = {0};
    struct wait wait = {0};

    vec_for_each (sample, &thread->samples) {
        int64_t start_ns = sample->start_ns;
        while (state_is_idle(sample->state) && start_ns < sample->end_ns) {
            struct wait next = wait_from(thread, sample, start_ns);
            if (goes_on(&wait, &next)) {
                wait.end_ns = next.end_ns;
            } else {
                add_spills(&wait, steps, &spills);
                wait = next;
            }
            start_ns = next.end_ns;
        }
    }
    add_spills(&wait, steps, &spills);
    return spills;
}

void spills_add_loader_waits(const struct thread *thread, struct intervals *spills)
{
    if (!thread->process->has_span[SPAN_DATA_WAIT])
        return;
    vec_for_each (line, &thread->python)
        if (DURATION(line) < LONGEST_POLL &&
            python_frame_find(line->frame, "*/dataloader.py", "*__next__"))
            vec_for_overlapping (sample, &thread->samples, line)
                if (state_is_idle(sample->state))
                    vec_push(spills, INTERSECTION(sample, line));
    intervals_merge(spills);
}

static struct interval gap_before(const struct interval *step)
{
    return (struct interval){step[-1].end_ns, step->start_ns};
}

struct intervals spills_find_sources(const struct thread *thread, const struct intervals *steps)
{
    AUTO_FREE struct intervals spills = spills_find(thread, steps);
    struct intervals sources = {0};

    for (size_t at = 1; spills.count && at < steps->count; at += GAPS_JUDGED_TOGETHER) {
        const struct interval *first = &steps->items[at];
        int64_t count = min64(GAPS_JUDGED_TOGETHER, (int64_t)(steps->count - at));
        int64_t lengths[GAPS_JUDGED_TOGETHER], working_ns = 0;

        for (int64_t i = 0; i < count; i++)
            lengths[i] = first[i].start_ns - first[i - 1].end_ns;
        /* A gap that is unlike the others has a cause of its own. */
        int64_t longest_ns = min64(LONGEST_POLL, 2 * median64(lengths, (size_t)count));
        AUTO_FREE struct intervals usual = {0};
        for (int64_t i = 0; i < count; i++) {
            struct interval gap = gap_before(&first[i]);
            if (DURATION(&gap) > longest_ns)
                continue;
            vec_push(&usual, gap);
            working_ns += thread_working_ns(thread, gap);
        }
        int64_t spilled_ns =
            intervals_covered(&spills, first[-1].start_ns, first[count - 1].end_ns);
        if (spilled_ns * 2 > working_ns)
            intervals_add_all(&sources, &usual);
    }
    return sources;
}
