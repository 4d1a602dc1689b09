#include "ledger/parts.h"

#include "base/text.h"
#include "ledger/claims.h"
#include "ledger/computing.h"
#include "ledger/norms.h"
#include "ledger/queueing.h"

#include <string.h>

#define WORK_ALLOWANCE_PERCENT 110
/* A call this long, with the GPU idle, is not the program's own computing. */
#define LONG_CALL (1 * MILLISECONDS)

static const struct steady no_steady_state = {.bound = BOUND_UNKNOWN};

static void sum_causes(struct step *step)
{
    memset(step->causes, 0, sizeof(step->causes));
    vec_for_each (segment, &step->segments)
        step->causes[segment->cause] += DURATION(segment);
}

/* Frees the pieces. */
static void mark(struct step *step, struct intervals *pieces, struct segment as)
{
    AUTO_FREE struct segments over = {0};

    intervals_merge(pieces);
    vec_for_each (piece, pieces)
        segments_append(&over, &as, *piece);
    if (over.count)
        segments_overlay(&step->segments, &over);
    sum_causes(step);
    vec_free(pieces);
}

static void mark_unexplained(struct step *step, struct intervals *pieces)
{
    mark(step, pieces,
         (struct segment){0, 0, CAUSE_UNEXPLAINED, CAUSE_UNEXPLAINED, .thread = step->thread});
}

static int longest_first(const void *a, const void *b)
{
    const struct interval *left = a, *right = b;

    return COMPARE(DURATION(right), DURATION(left)) ?: interval_compare(a, b);
}

/* Moves up to `ns` of the pieces into `chosen`, longest first. Returns what is still wanted. */
static int64_t take(struct intervals *pieces, int64_t ns, struct intervals *chosen)
{
    if (ns > 0)
        vec_sort(pieces, longest_first);
    vec_for_each (piece, pieces) {
        int64_t taken = min64(ns, DURATION(piece));
        if (taken > 0)
            vec_push(chosen, (struct interval){piece->start_ns, piece->start_ns + taken});
        ns -= taken;
    }
    vec_free(pieces);
    return ns;
}

/* How many times a steady step's work is on record, as for a longer prompt. */
static double relative_size(const struct ledger *ledger, const struct step *step,
                            const struct norm *norm)
{
    bool tries_kernels = step->causes[CAUSE_AUTOTUNING] || step->causes[CAUSE_JIT];
    double size = norm->passes ? (double)step->passes / (double)norm->passes : 1;

    if (ledger->scopes->serves && norm->kernels && !tries_kernels &&
        (double)step->kernels > size * (double)norm->kernels)
        size = (double)step->kernels / (double)norm->kernels;
    return size > 1 ? size : 1;
}

/* The ledger says how much is unexplained, not which part: likely the long idle gaps. */
static void choose_unexplained(const struct ledger *ledger, const struct step *step,
                               const struct norm *norm, struct intervals *unexplained)
{
    const struct intervals *gpu = &ledger->process->gpu_busy;
    const struct intervals *awaited = &ledger->process->gpu_awaited;
    struct intervals idle = {0}, busy = {0};
    int64_t gpu_ns = 0, awaited_ns = 0, named_ns = 0;

    if (step->causes[CAUSE_WORK] * 100 <= norm->work_ns * WORK_ALLOWANCE_PERCENT)
        return;
    vec_for_each (segment, &step->segments) {
        named_ns += segment->cause == CAUSE_WORK && segment->reason ? DURATION(segment) : 0;
        if (segment->cause != CAUSE_WORK || segment->reason)
            continue;
        intervals_subtract(INTERVAL_OF(segment), gpu, &idle);
        vec_for_overlapping (active, gpu, segment) {
            intervals_add(&busy, max64(active->start_ns, segment->start_ns),
                          min64(active->end_ns, segment->end_ns));
            gpu_ns += OVERLAP(active, segment);
        }
        vec_for_overlapping (wait, awaited, segment) {
            vec_push(&busy, INTERSECTION(wait, segment));
            awaited_ns += OVERLAP(wait, segment);
        }
    }
    intervals_remove(&idle, awaited);

    /* Where steps leave work queued, a step that waits for the GPU is catching up on it. */
    int64_t usual_gpu_ns = min64(norm->gpu_busy_ns, norm->work_ns);
    int64_t usual_awaited_ns = norm->gpu_awaited_ns ?: usual_gpu_ns;
    int64_t allowed = norm->work_ns * WORK_ALLOWANCE_PERCENT / 100 +
                      max64(0, max64(gpu_ns - usual_gpu_ns, awaited_ns - usual_awaited_ns));
    double sized =
        relative_size(ledger, step, norm) * (double)norm->work_ns * WORK_ALLOWANCE_PERCENT / 100;
    if (sized > (double)allowed)
        allowed = sized < (double)DURATION(step) ? (int64_t)sized : DURATION(step);
    take(&busy, take(&idle, step->causes[CAUSE_WORK] - named_ns - allowed, unexplained),
         unexplained);
}

/* What the host was seen to do as work: computing, brief calls and waiting for the GPU. */
static struct intervals find_seen(const struct process *process)
{
    struct intervals seen = {0};

    vec_for_each (thread, &process->threads) {
        AUTO_FREE struct intervals long_calls = {0};
        vec_for_each (call, &thread->in_calls)
            intervals_add(DURATION(call) < LONG_CALL ? &seen : &long_calls, call->start_ns,
                          call->end_ns);
        vec_for_each (sample, &thread->samples)
            if (sample->state == STATE_RUNNING)
                intervals_subtract(INTERVAL_OF(sample), &long_calls, &seen);
        vec_for_each (span, &thread->spans)
            if (span->kind == SPAN_OPERATOR)
                intervals_subtract(INTERVAL_OF(span), &long_calls, &seen);
    }
    intervals_add_all(&seen, &process->gpu_awaited);
    intervals_merge(&seen);
    return seen;
}

/* With no steady step to go by, work is what was seen, and a busy GPU. */
static void judge_by_sight(const struct ledger *ledger, struct step *step,
                           const struct intervals *seen)
{
    struct intervals unexplained = {0}, queueing = queueing_find(ledger, step);

    intervals_remove(&queueing, seen);
    mark(step, &queueing, segment_of(REASON_NO_CPU, step->thread));
    vec_for_each (segment, &step->segments)
        if (segment->cause == CAUSE_WORK)
            intervals_subtract(INTERVAL_OF(segment), seen, &unexplained);
    intervals_remove(&unexplained, &ledger->process->gpu_busy);
    mark_unexplained(step, &unexplained);
}

/* How much of the step's work the norm does not justify. */
static int64_t unexplained_ns(const struct ledger *ledger, const struct step *step,
                              const struct norm *norm)
{
    AUTO_FREE struct intervals unexplained = {0};

    choose_unexplained(ledger, step, norm, &unexplained);
    intervals_merge(&unexplained);
    return intervals_total(&unexplained);
}

static void charge_queueing(const struct ledger *ledger, struct step *step, const struct norm *norm,
                            int64_t usual_ns)
{
    struct intervals queueing = queueing_find(ledger, step), extra = {0};
    int64_t ns = intervals_total(&queueing) - usual_ns;

    take(&queueing, ns > 0 ? min64(ns, unexplained_ns(ledger, step, norm)) : 0, &extra);
    mark(step, &extra, segment_of(REASON_NO_CPU, step->thread));
}

static void divide_into_loops(struct ledger *ledger)
{
    ledger->loops.count = 0;
    vec_for_each (step, &ledger->steps) {
        if (step->scope->opens_loop || !ledger->loops.count)
            vec_push(&ledger->loops, (struct step_loop){.items = step});
        vec_last(&ledger->loops)->count++;
    }
    ledger->startup.steady = &no_steady_state;
    vec_for_each (phase, &ledger->phases)
        phase->steady = &no_steady_state;
    vec_for_each (loop, &ledger->loops)
        vec_for_each (step, loop)
            step->steady = &loop->steady;
}

static void judge_loop(const struct ledger *ledger, struct step_loop *loop,
                       const struct intervals *seen)
{
    norms_mark_updating_steps(loop);

    AUTO(norms_free) struct norms norms = norms_find(loop, false);
    AUTO(norms_free) struct norms updating = norms_find(loop, true);
    vec_for_each (step, loop)
        norm_judge(norm_for(step->updates_more ? &updating : &norms, step), step);

    AUTO(tally_free) struct tally usual = computing_usual(loop);
    int64_t usual_queueing_ns = queueing_usual_ns(ledger, loop);
    vec_for_each (step, loop) {
        const struct norm *norm = norm_for(step->updates_more ? &updating : &norms, step);
        struct intervals unexplained = {0};
        if (!norm->wall_ns) {
            judge_by_sight(ledger, step, seen);
            continue;
        }
        if (step->slow) {
            charge_queueing(ledger, step, norm, usual_queueing_ns);
            step->computing_ns = computing_charge(step, &usual, unexplained_ns(ledger, step, norm));
        }
        choose_unexplained(ledger, step, norm, &unexplained);
        mark_unexplained(step, &unexplained);
    }
    loop->steady = norms_describe(&norms);
}

static void join_parts(struct ledger *ledger)
{
    AUTO_FREE struct segments shared_one_offs = {0};
    int64_t reached_ns = INT64_MIN;

    ledger->segments.count = 0;
    vec_for_each (part, &ledger->parts) {
        vec_for_each (segment, &(*part)->segments) {
            if (segment->start_ns < reached_ns && cause_is_one_off(segment->cause))
                vec_push(&shared_one_offs, *segment);
            segments_push(&ledger->segments, segment,
                          (struct interval){max64(segment->start_ns, reached_ns), segment->end_ns});
            reached_ns = max64(reached_ns, segment->end_ns);
        }
    }
    vec_make_disjoint(&shared_one_offs);
    segments_overlay(&ledger->segments, &shared_one_offs);
}

/* Where steps mostly wait, as for requests, a longer wait says less than a slower answer. */
static bool is_worse(const struct step *step, const struct step *other)
{
    if (step_is_judged_active(step) != step_is_judged_active(other))
        return step_is_judged_active(step);
    return step_is_judged_active(step) ? step_active_ns(step) > step_active_ns(other)
                                       : DURATION(step) > DURATION(other);
}

void ledger_balance(struct ledger *ledger)
{
    AUTO_FREE struct intervals seen = find_seen(ledger->process);
    size_t most_steps = 0;

    vec_for_each (part, &ledger->parts) {
        (*part)->computing_ns = 0;
        vec_for_each (segment, &(*part)->segments) {
            if (segment->cause == CAUSE_UNEXPLAINED || segment->reason == REASON_COMPUTING ||
                segment->reason == REASON_NO_CPU) {
                segment->cause = segment->part = CAUSE_WORK;
                segment->reason = segment->part_reason = REASON_NONE;
            }
        }
        if ((*part)->scope->kind == SCOPE_STEP)
            sum_causes(*part);
        else
            judge_by_sight(ledger, *part, &seen);
    }
    divide_into_loops(ledger);
    ledger->steady = no_steady_state;
    vec_for_each (loop, &ledger->loops) {
        judge_loop(ledger, loop, &seen);
        if (loop->count > most_steps) {
            most_steps = loop->count;
            ledger->steady = loop->steady;
        }
    }
    join_parts(ledger);
    ledger->focus = NULL;
    vec_for_each (step, &ledger->steps)
        if (step->slow && (!ledger->focus || is_worse(step, ledger->focus)))
            ledger->focus = step;
}
