/* Time that is lost because OpenMP or BLAS pools have more threads than there are CPUs. */
#include "frameworks/threads.h"
#include "ledger/claims.h"
#include "ledger/parts.h"
#include "timeline/frame_names.h"
#include "timeline/lookup.h"
#include "timeline/waits.h"

#include <math.h>

/* Enough steps for the sampler's errors to even out. */
#define STEPS_JUDGED_TOGETHER 32

struct crowded_pools crowded_pools_find(const struct timeline *timeline,
                                        const struct process *process)
{
    struct crowded_pools pools = {0};
    int64_t run_ns = 0, queued_ns = 0, pooled = 0;
    double seen_ns = 1, useful_ns = 0;

    vec_for_each (thread, &process->threads) {
        if (!thread_is_native_helper(thread))
            continue;
        /* Even a thread that is never given work takes a CPU while it starts. */
        vec_for_each (sample, &thread->samples)
            if (state_is_runnable(sample->state))
                intervals_add(&pools.active, sample->start_ns, sample->end_ns);
        if (!thread->usage.count || !thread_is_pooled(thread) || !pooled_thread_worked(thread))
            continue;
        pooled++;
        /* They are held against samples, so what was added in a hole does not count. */
        vec_for_each (now, &thread->usage) {
            struct usage last =
                now > thread->usage.items ? now[-1] : (struct usage){process->start_ns};
            if (intervals_covered(&process->holes, last.time_ns, now->time_ns))
                continue;
            add_capped(&run_ns, max64(now->run_ns - last.run_ns, 0));
            add_capped(&queued_ns, max64(now->queued_ns - last.queued_ns, 0));
        }
        vec_for_each (sample, &thread->samples) {
            if (sample->state == STATE_QUEUED)
                intervals_add(&pools.queued, sample->start_ns, sample->end_ns);
            if (sample->state != STATE_RUNNING || !sample->frame)
                continue;
            seen_ns += (double)DURATION(sample);
            if (!frame_runs_pool(frame_above_libc(sample->frame)))
                useful_ns += (double)DURATION(sample);
        }
    }
    intervals_merge(&pools.active);
    intervals_merge(&pools.queued);
    if (queued_ns * 3 <= run_ns)
        return pools;

    struct crowding crowding = crowding_of(timeline, process);
    pools.are_crowded = crowding.cpus && crowding.threads > crowding.cpus;
    if (!pools.are_crowded)
        return pools;

    /* The thread that hands out the work does one share of it, and that time is no wait. */
    double work_ns = (double)run_ns * useful_ns / seen_ns, share_ns = work_ns / (double)pooled;
    pools.needed_ns = fmax((work_ns + share_ns) / (double)crowding.cpus - share_ns, 0);
    return pools;
}

static bool waits_for_pool(const struct crowded_pools *pools, const struct sample *sample)
{
    if (sample->state != STATE_RUNNING && frame_runs_pool(frame_above_libc(sample->frame)))
        return true;
    if (sample->state == STATE_QUEUED)
        return COVERED(&pools->active, sample);

    /* Waits at a barrier are often too short to get a stack, or to be seen at all. Neither they
     * nor the pool's work have an exact place between two polls. */
    struct interval near = {sample->start_ns - DURATION(sample), sample->end_ns + DURATION(sample)};
    return (sample->state == STATE_BLOCKED || sample->state == STATE_LOCK) && !sample->frame &&
           DURATION(sample) < LONGEST_POLL && COVERED(&pools->active, &near);
}

/* Takes `ns`, or all there is, from the pieces in equal shares. */
static void add_crowded(const struct intervals *pieces, double ns, const struct thread *thread,
                        struct segments *crowded)
{
    double share = fmin(ns / ((double)intervals_total(pieces) + 1), 1);
    struct segment segment = segment_of(REASON_CROWDING, thread);

    segment.inferred = true;
    if (share > 0)
        vec_for_each (piece, pieces)
            segments_append(
                crowded, &segment,
                (struct interval){piece->start_ns,
                                  piece->start_ns + (int64_t)(share * (double)DURATION(piece))});
}

/*
 * Its waits and spins for its pool and for a CPU, less what the pool's work would take on all the
 * CPUs. The waits are charged first: clocks time them, while a few stacks only hint at the spins.
 */
void crowding_charge(const struct crowded_pools *pools, const struct thread *thread,
                     struct segments *segments)
{
    AUTO_FREE struct intervals waits = {0}, spins = {0};
    AUTO_FREE struct segments crowded = {0};
    bool uses_pool = false;

    if (!pools->are_crowded)
        return;
    vec_for_each (sample, &thread->samples)
        uses_pool = uses_pool || (sample->frame && sample->frame->in_pool);
    if (!uses_pool || thread_is_pooled(thread))
        return;
    vec_for_each (sample, &thread->samples) {
        if (waits_for_pool(pools, sample))
            intervals_add(&waits, sample->start_ns, sample->end_ns);
        else if (frame_runs_pool(frame_above_libc(sample->frame)))
            intervals_add(&spins, sample->start_ns, sample->end_ns);
    }

    double waits_ns = (double)intervals_total(&waits);
    double lost_ns = waits_ns + (double)intervals_total(&spins) - pools->needed_ns;
    add_crowded(&waits, lost_ns, thread, &crowded);
    add_crowded(&spins, lost_ns - waits_ns, thread, &crowded);
    vec_make_disjoint(&crowded);
    segments_fill(segments, &crowded, NULL);

    /* Named work, such as drawing weights, is no cost that would explain a wait. */
    AUTO_FREE struct segments in_work = {0};
    vec_for_each (segment, segments)
        if (segment->cause == CAUSE_WORK)
            vec_for_overlapping (lost, &crowded, segment)
                segments_push(&in_work, lost, INTERSECTION(lost, segment));
    segments_overlay(segments, &in_work);
}

static bool has_reason(const struct segment *segment, enum reason reason)
{
    return segment->reason == reason && segment->cause == reasons[reason].cause;
}

static int64_t time_with(const struct step *step, enum reason reason)
{
    int64_t ns = 0;

    vec_for_each (segment, &step->segments)
        ns += has_reason(segment, reason) ? DURATION(segment) : 0;
    return ns;
}

static void move_time(struct step *step, enum reason from, enum reason to, int64_t ns)
{
    AUTO_FREE struct segments over = {0};
    struct segment moved = segment_of(to, step->thread);

    moved.inferred = to == REASON_CROWDING;
    vec_for_each (segment, &step->segments) {
        int64_t taken_ns = has_reason(segment, from) ? min64(ns, DURATION(segment)) : 0;
        segments_push(&over, &moved,
                      (struct interval){segment->start_ns, segment->start_ns + taken_ns});
        ns -= taken_ns;
    }
    if (over.count)
        segments_overlay(&step->segments, &over);
}

static void even_out(struct step *steps, size_t count)
{
    /* The sampler divides a step's `sampled_ns` between work and crowding. */
    int64_t crowded_ns[STEPS_JUDGED_TOGETHER], sampled_ns[STEPS_JUDGED_TOGETHER];
    int64_t sorted_ns[STEPS_JUDGED_TOGETHER];
    size_t crowded_steps = 0;
    double all_crowded_ns = 0, all_sampled_ns = 1;

    for (size_t i = 0; i < count; i++) {
        crowded_ns[i] = time_with(&steps[i], REASON_CROWDING);
        sorted_ns[i] = sampled_ns[i] = crowded_ns[i] + time_with(&steps[i], REASON_NONE);
        crowded_steps += crowded_ns[i] > 0;
    }

    int64_t usual_ns = median64(sorted_ns, count);
    if (usual_ns > LONGEST_POLL || crowded_steps * 2 < count)
        return;
    /* A step that stands out keeps what its own samples say. */
    int64_t longest_ns = usual_ns + usual_ns / 2;
    for (size_t i = 0; i < count; i++) {
        all_crowded_ns += sampled_ns[i] <= longest_ns ? (double)crowded_ns[i] : 0;
        all_sampled_ns += sampled_ns[i] <= longest_ns ? (double)sampled_ns[i] : 0;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t due_ns = (int64_t)((double)sampled_ns[i] * all_crowded_ns / all_sampled_ns);
        if (sampled_ns[i] > longest_ns)
            continue;
        if (due_ns > crowded_ns[i])
            move_time(&steps[i], REASON_NONE, REASON_CROWDING, due_ns - crowded_ns[i]);
        else
            move_time(&steps[i], REASON_CROWDING, REASON_NONE, crowded_ns[i] - due_ns);
    }
}

void crowding_even_out(struct ledger *ledger)
{
    size_t count = ledger->pools.are_crowded ? ledger->steps.count : 0;
    size_t groups = (count + STEPS_JUDGED_TOGETHER - 1) / STEPS_JUDGED_TOGETHER;

    for (size_t group = 0; group < groups; group++) {
        size_t first = count * group / groups, next = count * (group + 1) / groups;
        even_out(&ledger->steps.items[first], next - first);
    }
}
