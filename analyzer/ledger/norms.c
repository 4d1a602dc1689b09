#include "ledger/norms.h"

#include "base/text.h"
#include "ledger/tracing_cost.h"

#include <stddef.h>

#define SLOW_BY_AT_LEAST (1 * MILLISECONDS)
#define SLOW_BY_DEVIATIONS 5
#define SLOW_BY_FRACTION 4
/* One-off causes are on record, so less of them stands out than of mere time. */
#define COLD_BY_FRACTION 10
#define COLD_IN_ANY_STEP (100 * MILLISECONDS)
/* Fewer steps than this say little about how much steps vary. */
#define ENOUGH_STEPS 5

static int64_t one_off_ns(const struct step *step)
{
    int64_t ns = 0;

    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (cause_is_one_off(cause))
            ns += step->causes[cause];
    return ns;
}

static int64_t wall_ns(const struct step *step)
{
    return DURATION(step);
}

/* A stall must not make a step's one-off costs look small. */
static bool is_warm(const struct step *step, int64_t median_ns)
{
    return one_off_ns(step) * COLD_BY_FRACTION < min64(DURATION(step), median_ns);
}

/* A profiler that stops on a step's edge still cuts a little off it. */
static bool is_clipped(const struct step *step)
{
    return step->scope->unrecorded_ns > DURATION(step) / 20;
}

/* The median of the int64_t at `offset` in each step. */
static int64_t median_of(const struct step_list *steps, size_t offset)
{
    AUTO_FREE VEC(int64_t) values = {0};

    vec_for_each (step, steps)
        vec_push(&values, *(const int64_t *)((const char *)*step + offset));

    return median64(values.items, values.count);
}

static int64_t median_cause(const struct step_list *steps, enum cause cause)
{
    return median_of(steps, offsetof(struct step, causes) + cause * sizeof(int64_t));
}

/* The median distance of a measure of the steps from `centre_ns`. */
static int64_t median_from(const struct step_list *steps, int64_t (*measure)(const struct step *),
                           int64_t centre_ns)
{
    AUTO_FREE VEC(int64_t) values = {0};

    vec_for_each (step, steps)
        vec_push(&values, llabs(measure(*step) - centre_ns));

    return median64(values.items, values.count);
}

static void measure_norm(struct norm *norm, const struct norm *otherwise,
                         const struct step_list *traced)
{
    const struct step_list *steps = norm->steps.count ? &norm->steps : &otherwise->steps;

    norm->wall_ns = median_from(steps, wall_ns, 0);
    norm->spread_ns = median_from(steps, wall_ns, norm->wall_ns);
    norm->active_ns = median_from(steps, step_active_ns, 0);
    norm->one_off_ns = median_from(steps, one_off_ns, 0);
    norm->kernels = median_of(traced, offsetof(struct step, kernels));
    norm->passes = median_of(steps, offsetof(struct step, passes));
    norm->work_ns = median_cause(steps, CAUSE_WORK);
    norm->gpu_busy_ns = median_of(traced, offsetof(struct step, gpu_busy_ns));
    norm->gpu_awaited_ns = median_of(steps, offsetof(struct step, gpu_awaited_ns));
}

/* A few steps at `full` may be odd ones. They only say what tracing adds to a watched step. */
static void derive_from_watched(struct norm *full, const struct norm *watched)
{
    int64_t added_ns = full->steps.count ? min64(max64(0, full->wall_ns - watched->wall_ns),
                                                 full->kernels * MOST_LAUNCH_TRACING)
                                         : full->kernels * USUAL_LAUNCH_TRACING;
    struct step_list steps = full->steps;

    *full = *watched;
    full->steps = steps;
    full->wall_ns += added_ns;
    full->active_ns += added_ns;
    full->work_ns += added_ns;
}

static bool is_partly_traced(const struct step *step)
{
    return step->detail != DETAIL_FULL && step->kernels;
}

static void leave_out_partly_traced(struct step_list *steps)
{
    size_t kept = 0;

    vec_for_each (step, steps)
        if (!is_partly_traced(*step))
            steps->items[kept++] = *step;
    steps->count = kept ? kept : steps->count;
}

/* A step that loads or plans still runs a steady step's kernels, unless it also tries some out. */
static void add_cold_traced_steps(const struct step_list *later, struct step_list *traced)
{
    vec_for_each (step, later)
        if ((*step)->detail == DETAIL_FULL && !(*step)->causes[CAUSE_AUTOTUNING])
            vec_push(traced, *step);
}

void norms_mark_updating_steps(struct step_loop *loop)
{
    AUTO_FREE struct step_list all = {0};
    size_t count = 0;

    vec_for_each (step, loop)
        vec_push(&all, step);

    int64_t usual = median_of(&all, offsetof(struct step, updates));
    vec_for_each (step, loop)
        count += step->updates > usual;
    vec_for_each (step, loop)
        step->updates_more = step->updates > usual && count >= ENOUGH_STEPS;
}

struct norms norms_find(const struct step_loop *loop, bool updates_more)
{
    struct norms norms = {0};
    struct norm *full = &norms.full, *watched = &norms.watched;
    AUTO_FREE struct step_list later = {0};

    vec_for_each (step, loop)
        if (step->updates_more == updates_more && !step->scope->opens_loop && !is_clipped(step))
            vec_push(&later, step);

    /* Of two steps, the second is no guide if it is by far the longer. */
    const struct step *first = loop->items;
    if (loop->count == 2 && !is_clipped(first) && DURATION(first + 1) > 2 * DURATION(first))
        vec_push(first->detail == DETAIL_FULL ? &full->steps : &watched->steps, first);

    int64_t median_ns = median_from(&later, wall_ns, 0);
    for (int warm_only = 1; warm_only >= 0 && !full->steps.count && !watched->steps.count;
         warm_only--)
        vec_for_each (step, &later)
            if (!warm_only || is_warm(*step, median_ns))
                vec_push((*step)->detail == DETAIL_FULL ? &full->steps : &watched->steps, *step);
    norms.step_count = full->steps.count + watched->steps.count;
    leave_out_partly_traced(&watched->steps);

    AUTO_FREE struct step_list cold = {0};
    if (!full->steps.count)
        add_cold_traced_steps(&later, &cold);
    measure_norm(full, watched, full->steps.count ? &full->steps : &cold);
    measure_norm(watched, full, full->steps.count ? &full->steps : &cold);
    if (full->steps.count < ENOUGH_STEPS && watched->steps.count > full->steps.count)
        derive_from_watched(full, watched);
    /* Nor may a few odd steps at `watch` be their own norm, as when the detail falls in a hang. */
    if (watched->steps.count < ENOUGH_STEPS && full->steps.count > watched->steps.count &&
        watched->wall_ns > full->wall_ns) {
        struct step_list steps = watched->steps;
        *watched = *full;
        watched->steps = steps;
    }
    return norms;
}

void norms_free(struct norms *norms)
{
    vec_free(&norms->full.steps);
    vec_free(&norms->watched.steps);
}

/* A step that was in part traced in full may be as slow as those that wholly were. */
const struct norm *norm_for(const struct norms *norms, const struct step *step)
{
    bool as_slow = step->kernels && norms->full.wall_ns > norms->watched.wall_ns;

    return step->detail == DETAIL_FULL || as_slow ? &norms->full : &norms->watched;
}

static bool takes_too_long(const struct norm *norm, const struct step *step)
{
    int64_t margin = max64(max64(SLOW_BY_AT_LEAST, SLOW_BY_DEVIATIONS * norm->spread_ns),
                           norm->wall_ns / SLOW_BY_FRACTION);

    int64_t excess_ns = DURATION(step) - step->causes[CAUSE_TRACER] - norm->wall_ns;
    int64_t unnamed_ns = step->causes[CAUSE_WORK] - norm->work_ns;

    /* A busy host alone makes some steps half as long again. */
    if (unnamed_ns * 2 > excess_ns)
        margin = max64(margin, norm->wall_ns / 2 + SLOW_BY_DEVIATIONS * norm->spread_ns);
    return excess_ns > margin;
}

/* It paid for something that steady steps do not, and the GPU's own work did not hide that. */
static bool is_cold(const struct norm *norm, const struct step *step)
{
    int64_t paid_ns = one_off_ns(step) - 2 * norm->one_off_ns;
    int64_t margin = min64(norm->active_ns / COLD_BY_FRACTION, COLD_IN_ANY_STEP);

    return paid_ns > max64(margin, SLOW_BY_AT_LEAST) &&
           step_active_ns(step) - step->causes[CAUSE_TRACER] - norm->active_ns > paid_ns / 2;
}

void norm_judge(const struct norm *norm, struct step *step)
{
    step->usual_ns = norm->wall_ns;
    step->usual_active_ns = norm->active_ns;
    step->cold = norm->wall_ns && is_cold(norm, step);
    step->slow = step->cold || (norm->wall_ns && takes_too_long(norm, step));
}

/* What the traced steps would take untraced. Watched ones may have had more to do, or less. */
static int64_t untraced_ns(const struct norm *full, int64_t steady_ns)
{
    int64_t traced_ns = median_from(&full->steps, wall_ns, 0);
    int64_t least_ns = traced_ns - full->kernels * MOST_LAUNCH_TRACING;

    return traced_ns ? min64(max64(steady_ns, least_ns), traced_ns) : steady_ns;
}

struct steady norms_describe(const struct norms *norms)
{
    const struct norm *full = &norms->full, *watched = &norms->watched;
    const struct norm *truest =
        watched->steps.count >= ENOUGH_STEPS || watched->steps.count >= full->steps.count ? watched
                                                                                          : full;

    struct steady steady = {.step_count = norms->step_count,
                            .wall_ns = truest->wall_ns,
                            .spread_ns = truest->spread_ns,
                            .gpu_busy_ns = full->gpu_busy_ns,
                            .traced_in_full = truest == full,
                            .bound = BOUND_UNKNOWN};
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        steady.causes[cause] = median_cause(&truest->steps, cause);
    steady.kernels = full->kernels;
    steady.gpu_withheld_ns = median_of(&full->steps, offsetof(struct step, gpu_withheld_ns));
    steady.gpu_wait_ns = median_of(&full->steps, offsetof(struct step, gpu_wait_ns));
    steady.queued_ns = median_of(&full->steps, offsetof(struct step, queued_ns));
    steady.syncs = median_of(&truest->steps, offsetof(struct step, syncs));
    steady.peak_device_bytes = median_of(&truest->steps, offsetof(struct step, peak_device_bytes));
    if (!steady.gpu_busy_ns || !steady.wall_ns)
        return steady;
    int64_t whole_ns = untraced_ns(full, steady.wall_ns);
    steady.gpu_busy = (double)min64(steady.gpu_busy_ns, whole_ns) / (double)whole_ns;

    /* The host waits for a GPU that is another process's, just as for one that is busy. */
    double awaited = steady.gpu_busy + (double)steady.gpu_withheld_ns / (double)whole_ns;
    steady.bound = awaited >= GPU_BOUND_FROM   ? BOUND_GPU
                   : awaited < CPU_BOUND_BELOW ? BOUND_CPU
                                               : BOUND_MIXED;
    return steady;
}
