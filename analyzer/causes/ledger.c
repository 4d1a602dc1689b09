/* Sums each step's causes, finds the steady state, and limits `work` to what that justifies. */
#include "base/text.h"
#include "causes/claims.h"
#include "causes/conclude.h"

#include <stddef.h>

#define WORK_ALLOWANCE_PERCENT 110
/* A call this long, with the GPU idle, is not the program's own computing. */
#define LONG_CALL (1 * MILLISECONDS)
#define SLOW_BY_AT_LEAST (1 * MILLISECONDS)
#define SLOW_BY_DEVIATIONS 5
#define SLOW_BY_FRACTION 4
/* With fewer steps at `watch`, those at `full` are the better guide to the steady wall time. */
#define ENOUGH_WATCHED_STEPS 5

struct step_list {
    const struct step **items;
    size_t count, capacity;
};

static void sum_causes(const struct explanation *explanation, struct step *step)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        step->causes[cause] = 0;
    vec_for_overlapping (segment, &explanation->segments, step)
        step->causes[segment->cause] += OVERLAP(segment, step);
}

/* Allocation, stalls and input may belong to every step; these never should. */
static bool is_warm(const struct step *step)
{
    int64_t one_off_ns = 0;

    for (int cause = 0; cause < CAUSE_TRACER; cause++)
        if (cause != CAUSE_ALLOCATION && cause != CAUSE_HOST_STALL && cause != CAUSE_IO)
            one_off_ns += step->causes[cause];
    return one_off_ns * 10 < DURATION(step);
}

/* The median of the int64_t at `offset` in each step. */
static int64_t median_of(const struct step_list *steps, size_t offset)
{
    VEC(int64_t) values = {0};

    vec_for_each (step, steps)
        vec_push(&values, *(const int64_t *)((const char *)*step + offset));

    int64_t median = median64(values.items, values.count);
    vec_free(&values);
    return median;
}

static int64_t median_cause(const struct step_list *steps, enum cause cause)
{
    return median_of(steps, offsetof(struct step, causes) + cause * sizeof(int64_t));
}

/* The median distance of the steps' wall times from `centre_ns`. */
static int64_t median_wall(const struct step_list *steps, int64_t centre_ns)
{
    VEC(int64_t) values = {0};

    vec_for_each (step, steps)
        vec_push(&values, llabs(DURATION(*step) - centre_ns));

    int64_t median = median64(values.items, values.count);
    vec_free(&values);
    return median;
}

/* What a step is measured against. Tracing each launch slows a step, so each detail has its own. */
struct norm {
    struct step_list steps;
    int64_t wall_ns, spread_ns, work_ns, gpu_busy_ns;
};

static void find_norms(const struct explanation *explanation, struct norm *full,
                       struct norm *watched)
{
    for (int warm_only = 1; warm_only >= 0 && !full->steps.count && !watched->steps.count;
         warm_only--)
        vec_for_each (step, &explanation->steps)
            if (step->index > 0 && (!warm_only || is_warm(step)))
                vec_push(step->detail == DETAIL_FULL ? &full->steps : &watched->steps, step);

    struct norm *norms[] = {full, watched};
    for (size_t i = 0; i < ARRAY_LENGTH(norms); i++) {
        const struct step_list *steps =
            norms[i]->steps.count ? &norms[i]->steps : &norms[1 - i]->steps;
        norms[i]->wall_ns = median_wall(steps, 0);
        norms[i]->spread_ns = median_wall(steps, norms[i]->wall_ns);
        norms[i]->work_ns = median_cause(steps, CAUSE_WORK);
        norms[i]->gpu_busy_ns = median_of(&full->steps, offsetof(struct step, gpu_busy_ns));
    }
}

static void describe_steady(struct steady *steady, const struct norm *full,
                            const struct norm *watched)
{
    const struct norm *truest =
        watched->steps.count >= ENOUGH_WATCHED_STEPS || !full->steps.count ? watched : full;

    *steady = (struct steady){.step_count = full->steps.count + watched->steps.count,
                              .wall_ns = truest->wall_ns,
                              .spread_ns = truest->spread_ns,
                              .gpu_busy_ns = full->gpu_busy_ns,
                              .traced_in_full = truest == full,
                              .bound = BOUND_UNKNOWN};
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        steady->causes[cause] = median_cause(&truest->steps, cause);
    steady->kernels = median_of(&full->steps, offsetof(struct step, kernels));
    steady->gpu_withheld_ns = median_of(&full->steps, offsetof(struct step, gpu_withheld_ns));
    steady->gpu_wait_ns = median_of(&full->steps, offsetof(struct step, gpu_wait_ns));
    steady->queued_ns = median_of(&full->steps, offsetof(struct step, queued_ns));
    steady->syncs = median_of(&truest->steps, offsetof(struct step, syncs));
    steady->peak_device_bytes = median_of(&truest->steps, offsetof(struct step, peak_device_bytes));
    if (!steady->gpu_busy_ns || !steady->wall_ns)
        return;
    steady->gpu_busy =
        (double)min64(steady->gpu_busy_ns, steady->wall_ns) / (double)steady->wall_ns;

    /* The host waits for a GPU that is another process's, just as for one that is busy. */
    double awaited = steady->gpu_busy + (double)steady->gpu_withheld_ns / (double)steady->wall_ns;
    steady->bound = awaited >= GPU_BOUND_FROM   ? BOUND_GPU
                    : awaited < CPU_BOUND_BELOW ? BOUND_CPU
                                                : BOUND_MIXED;
}

static int longest_first(const void *a, const void *b)
{
    const struct interval *left = a, *right = b;
    int order = COMPARE(DURATION(right), DURATION(left));

    return order ? order : interval_compare(a, b);
}

/* Moves up to `ns` of the pieces into `chosen`, longest first. Returns what is still wanted. */
static int64_t take(struct intervals *pieces, int64_t ns, struct intervals *chosen)
{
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

/* The ledger says how much is unexplained, not which part: likely the long idle gaps. */
static void choose_unexplained(const struct explanation *explanation, const struct step *step,
                               const struct norm *norm, struct intervals *unexplained)
{
    const struct intervals *gpu = &explanation->process->gpu_busy;
    struct intervals idle = {0}, busy = {0};
    int64_t gpu_ns = 0;

    if (step->causes[CAUSE_WORK] * 100 <= norm->work_ns * WORK_ALLOWANCE_PERCENT)
        return;
    vec_for_overlapping (segment, &explanation->segments, step) {
        if (segment->cause != CAUSE_WORK)
            continue;
        intervals_subtract(INTERVAL_OF(segment), gpu, &idle);
        vec_for_overlapping (active, gpu, segment) {
            intervals_add(&busy, max64(active->start_ns, segment->start_ns),
                          min64(active->end_ns, segment->end_ns));
            gpu_ns += OVERLAP(active, segment);
        }
    }

    /* Where steps leave work queued, a step that waits for the GPU is catching up on it. */
    int64_t usual_gpu_ns = min64(norm->gpu_busy_ns, norm->work_ns);
    int64_t allowed =
        norm->work_ns * WORK_ALLOWANCE_PERCENT / 100 + max64(0, gpu_ns - usual_gpu_ns);
    take(&busy, take(&idle, step->causes[CAUSE_WORK] - allowed, unexplained), unexplained);
}

/* With no steady step to go by, work is what was seen to be: computing, brief calls, a busy GPU. */
static void choose_unseen(const struct explanation *explanation, const struct step *step,
                          struct intervals *unexplained)
{
    struct intervals seen = {0};

    vec_for_overlapping (active, &explanation->process->gpu_busy, step)
        intervals_add(&seen, active->start_ns, active->end_ns);
    vec_for_each (thread, &explanation->process->threads) {
        struct intervals long_calls = {0};
        vec_for_overlapping (call, &thread->in_calls, step)
            intervals_add(DURATION(call) < LONG_CALL ? &seen : &long_calls, call->start_ns,
                          call->end_ns);
        vec_for_overlapping (sample, &thread->samples, step)
            if (sample->state == STATE_RUNNING)
                intervals_subtract(INTERVAL_OF(sample), &long_calls, &seen);
        vec_for_starting (span, &thread->spans, step)
            if (span->kind == SPAN_OPERATOR)
                intervals_subtract(INTERVAL_OF(span), &long_calls, &seen);
        vec_free(&long_calls);
    }
    intervals_merge(&seen);
    vec_for_overlapping (segment, &explanation->segments, step)
        if (segment->cause == CAUSE_WORK)
            intervals_subtract(INTERVAL_OF(segment), &seen, unexplained);
    vec_free(&seen);
}

static void append_piece(struct segments *segments, struct segment segment, enum cause cause,
                         int64_t start_ns, int64_t end_ns)
{
    segment.start_ns = start_ns;
    segment.end_ns = end_ns;
    segment.cause = segment.part = cause;
    if (end_ns > start_ns)
        vec_push(segments, segment);
}

static void mark_unexplained(struct explanation *explanation, const struct intervals *unexplained)
{
    struct segments result = {0};

    vec_for_each (segment, &explanation->segments) {
        int64_t at = segment->start_ns;
        if (segment->cause != CAUSE_WORK) {
            vec_push(&result, *segment);
            continue;
        }
        vec_for_overlapping (piece, unexplained, segment) {
            append_piece(&result, *segment, CAUSE_WORK, at, piece->start_ns);
            at = min64(piece->end_ns, segment->end_ns);
            append_piece(&result, *segment, CAUSE_UNEXPLAINED,
                         max64(piece->start_ns, segment->start_ns), at);
        }
        append_piece(&result, *segment, CAUSE_WORK, at, segment->end_ns);
    }
    vec_free(&explanation->segments);
    explanation->segments = result;
}

static bool is_slow(const struct step *step, const struct norm *norm)
{
    int64_t margin = max64(max64(SLOW_BY_AT_LEAST, SLOW_BY_DEVIATIONS * norm->spread_ns),
                           norm->wall_ns / SLOW_BY_FRACTION);

    int64_t excess_ns = DURATION(step) - step->causes[CAUSE_TRACER] - norm->wall_ns;
    int64_t unnamed_ns = step->causes[CAUSE_WORK] - norm->work_ns;

    /* A busy host alone makes some steps half as long again. */
    if (unnamed_ns * 2 > excess_ns)
        margin = max64(margin, norm->wall_ns / 2 + SLOW_BY_DEVIATIONS * norm->spread_ns);
    return norm->wall_ns && excess_ns > margin;
}

static void sum_all(struct explanation *explanation)
{
    sum_causes(explanation, &explanation->startup);
    vec_for_each (step, &explanation->steps)
        sum_causes(explanation, step);
}

void ledger_balance(struct explanation *explanation)
{
    struct norm full = {0}, watched = {0};
    struct intervals unexplained = {0};

    vec_for_each (segment, &explanation->segments)
        if (segment->cause == CAUSE_UNEXPLAINED)
            segment->cause = segment->part = CAUSE_WORK;
    sum_all(explanation);
    find_norms(explanation, &full, &watched);

    explanation->focus = NULL;
    choose_unseen(explanation, &explanation->startup, &unexplained);
    vec_for_each (step, &explanation->steps) {
        /* A step that was in part traced in full may be as slow as those that wholly were. */
        const struct norm *norm = step->kernels && full.wall_ns > watched.wall_ns ? &full
                                  : step->detail == DETAIL_FULL                   ? &full
                                                                                  : &watched;
        if (norm->wall_ns)
            choose_unexplained(explanation, step, norm, &unexplained);
        else
            choose_unseen(explanation, step, &unexplained);
        step->usual_ns = norm->wall_ns;
        step->slow = is_slow(step, norm);
        if (step->slow && (!explanation->focus || DURATION(step) > DURATION(explanation->focus)))
            explanation->focus = step;
    }
    intervals_merge(&unexplained);
    mark_unexplained(explanation, &unexplained);
    sum_all(explanation);
    describe_steady(&explanation->steady, &full, &watched);
    vec_free(&unexplained);
    vec_free(&full.steps);
    vec_free(&watched.steps);
}
