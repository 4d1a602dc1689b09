#include "findings/findings.h"
#include "frameworks/framework.h"
#include "ledger/tracing_cost.h"

/* Of a steady step. */
#define MATTERS_PERCENT 10
#define MANY_SYNCS 4
#define LARGE_PEAK_DIFFERENCE (INT64_C(256) << 20)
#define LONG_GPU_GAP (1 * MILLISECONDS)

#define ADVISE(...) vec_push(&findings->advice, (struct advice){__VA_ARGS__})

const char *const advice_ids[] = {ADVICE_KINDS(VOCABULARY_TEXT)};

static bool matters(int64_t ns, const struct step *step)
{
    return ns > 0 && ns * 100 >= DURATION(step) * MATTERS_PERCENT;
}

/* The fully traced step nearest to the steady wall time, or start-up if there are no steps. */
static const struct step *typical_step(const struct ledger *ledger)
{
    const struct step *best = ledger->steps.count ? NULL : &ledger->startup;
    int64_t wall_ns = ledger->steady.wall_ns;

    vec_for_each (step, &ledger->steps)
        if (step->detail == DETAIL_FULL && !step->slow && step->steady->wall_ns == wall_ns &&
            (!best || llabs(DURATION(step) - wall_ns) <= llabs(DURATION(best) - wall_ns)))
            best = step;
    return best;
}

static bool may_be_bound_by_tracing(const struct ledger *ledger, const struct step *step)
{
    const struct steady *steady = &ledger->steady;
    int64_t untraced_ns = steady->wall_ns;

    vec_for_each (thread, &ledger->process->threads)
        untraced_ns -= tracing_cost_ns(thread, INTERVAL_OF(step));
    return steady->traced_in_full &&
           (double)steady->gpu_busy_ns >= CPU_BOUND_BELOW * (double)untraced_ns;
}

static void advise_on_copies(struct findings *findings, const struct ledger *ledger,
                             const struct step *step)
{
    int64_t pageable_ns = 0, pageable_bytes = 0, blocking_ns = 0;

    vec_for_starting (op, &ledger->process->gpu_ops, step) {
        const struct gpu_shape *shape = op->shape;
        if (shape->is_kernel || !op->launch)
            continue;
        /* Not the wait for earlier kernels, which no other kind of copy would save. */
        int64_t ns = max64(DURATION(op), op->launch->end_ns - op->start_ns);
        if (shape->source == MEMORY_PAGEABLE || shape->destination == MEMORY_PAGEABLE) {
            add_capped(&pageable_ns, ns);
            add_capped(&pageable_bytes, max64(shape->bytes, 0));
        } else if (op->launch->kind == CALL_COPY ||
                   (op->launch->kind == CALL_MEMSET && !strstr(op->launch->name, "Async"))) {
            add_capped(&blocking_ns, ns);
        }
    }

    if (matters(pageable_ns, step))
        ADVISE(ADVICE_PAGEABLE_COPIES, step, pageable_ns, pageable_bytes);
    if (matters(blocking_ns, step))
        ADVISE(ADVICE_SYNCHRONOUS_COPIES, step, blocking_ns);
}

/* After a sync the GPU idles until the next launch. A step's last sync is its own affair. */
static void advise_on_syncs(struct findings *findings, const struct ledger *ledger,
                            const struct step *step)
{
    const struct intervals *gpu = &ledger->process->gpu_busy;
    AUTO_FREE struct intervals drained = {0};

    if (step->syncs < MANY_SYNCS || step->index == STEP_STARTUP)
        return;
    vec_for_each (thread, &ledger->process->threads) {
        vec_for_starting (call, &thread->calls, step) {
            size_t next = vec_first_from(gpu, call->end_ns);
            if ((call_kind_is_sync(call->kind) || call->kind == CALL_COPY) && next &&
                next < gpu->count && gpu->items[next].start_ns < step->end_ns &&
                gpu->items[next - 1].end_ns > call->start_ns)
                intervals_add(&drained, gpu->items[next - 1].end_ns, gpu->items[next].start_ns);
        }
    }
    intervals_merge(&drained);

    /* A library also syncs as it plans or loads, and that time has its own cause. */
    int64_t idle_ns = 0;
    vec_for_each (segment, &step->segments)
        idle_ns += cause_is_one_off(segment->cause) || segment->cause == CAUSE_TRACER
                       ? 0
                       : COVERED(&drained, segment);
    if (matters(idle_ns, step))
        ADVISE(ADVICE_FREQUENT_SYNCS, step, idle_ns);
}

static void advise_on_gaps(struct findings *findings, const struct ledger *ledger,
                           const struct step *step)
{
    AUTO_FREE struct intervals idle = {0};
    struct interval longest = {0};

    vec_for_each (finding, &findings->in_steps)
        if (finding->occasion == IN_EVERY_STEP) /* it says why */
            return;
    if (ledger->steady.step_count < 2 || !step->kernels || is_gpu_shared(&ledger->steady))
        return;
    intervals_subtract(INTERVAL_OF(step), &ledger->process->gpu_busy, &idle);
    vec_for_each (gap, &idle)
        if (DURATION(gap) > DURATION(&longest))
            longest = *gap;
    if (DURATION(&longest) < LONG_GPU_GAP || !matters(DURATION(&longest) / 2, step))
        return;

    int64_t offset_ns = longest.start_ns - step->start_ns;
    ADVISE(ADVICE_GPU_GAP, step, DURATION(&longest),
           .offset_ns = offset_ns * 100 < DURATION(step) ? 0 : offset_ns);
}

static void advise_on_full_queue(struct findings *findings, const struct ledger *ledger)
{
    const struct process *process = ledger->process;
    AUTO_FREE struct intervals blocked = process_span_times(process, KIND(SPAN_QUEUE_FULL));
    int64_t ns = COVERED(&blocked, process);

    /* A tuner fills the queue on purpose, and that time has its cause already. */
    vec_for_each (segment, &ledger->segments)
        if (segment->cause == CAUSE_AUTOTUNING)
            ns -= COVERED(&blocked, segment);

    int64_t from_ns = ledger->steps.count ? ledger->startup.end_ns : process->start_ns;
    if (ns > (process->end_ns - from_ns) / 100 * MATTERS_PERCENT)
        ADVISE(ADVICE_COMMAND_BUFFER_FULL, .ns = ns);
}

static void advise_on_timing(struct findings *findings, const struct ledger *ledger)
{
    const struct steady *steady = &ledger->steady;

    if (text_is(process_property(ledger->process, PROPERTY_ENV, "CUDA_LAUNCH_BLOCKING"), "1"))
        ADVISE(ADVICE_LAUNCH_BLOCKING);
    /* A step that waits for the work of the one before it is timed rightly after all. */
    if (steady->step_count && steady->queued_ns * 100 >= steady->wall_ns * MATTERS_PERCENT &&
        steady->queued_ns > 2 * steady->gpu_wait_ns)
        ADVISE(ADVICE_WORK_STILL_QUEUED, .ns = steady->queued_ns);
    vec_for_each (step, &ledger->steps) {
        if (step->scope->unrecorded_ns > DURATION(step)) {
            ADVISE(ADVICE_STEP_NOT_RECORDED, step);
            break;
        }
    }
}

/* A server between requests looks just like a loop that waits for its input. */
static void advise_on_waiting(struct findings *findings, const struct ledger *ledger)
{
    int64_t waited_ns = 0, steady_ns = 0;

    if (ledger->steady.step_count < 2 ||
        ledger->steady.causes[CAUSE_HOST_STALL] * 2 < ledger->steady.wall_ns)
        return;
    vec_for_each (step, &ledger->steps) {
        if (step->slow)
            continue;
        steady_ns += DURATION(step);
        vec_for_each (segment, &step->segments)
            if (segment->cause == CAUSE_HOST_STALL && segment->reason != REASON_GC &&
                segment->reason != REASON_GRAPH_BREAK && segment->reason != REASON_DATA_WAIT &&
                segment->reason != REASON_LOADER_RESTART)
                waited_ns += DURATION(segment);
    }
    if (waited_ns * 2 > steady_ns)
        ADVISE(ADVICE_MOSTLY_WAITING);
}

static void advise_on_bound(struct findings *findings, const struct ledger *ledger,
                            const struct step *step)
{
    const struct steady *steady = &ledger->steady;
    int64_t costs[CAUSE_COUNT], cost_ns = 0;
    bool graphed = false;

    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        cost_ns += costs[cause] = cause_is_cost(cause) ? steady->causes[cause] : 0;
    vec_for_starting (op, &ledger->process->gpu_ops, step)
        graphed |= op->graph != 0;
    if (steady->step_count == 1 && cost_ns * 2 > steady->wall_ns)
        ADVISE(ADVICE_NEVER_STEADY, .cause = cause_largest(costs));
    else if (is_gpu_shared(steady))
        ADVISE(ADVICE_GPU_SHARED, .ns = steady->gpu_withheld_ns);
    else if (cost_ns * 4 >= steady->wall_ns)
        return; /* a finding says what holds the step up */
    else if (steady->bound == BOUND_GPU)
        ADVISE(ADVICE_GPU_BOUND);
    else if (steady->bound == BOUND_CPU && may_be_bound_by_tracing(ledger, step))
        ADVISE(ADVICE_BOUND_BY_TRACING);
    else if (steady->bound == BOUND_CPU && steady->kernels)
        ADVISE(ADVICE_CPU_BOUND, .ns = steady->gpu_busy_ns / steady->kernels,
               .uses_graphs = graphed);
}

static void advise_on_memory(struct findings *findings, const struct ledger *ledger)
{
    const struct step *first = ledger->steps.items;
    int64_t steady_bytes = ledger->steady.peak_device_bytes;
    struct memory_story story = findings->memory;
    bool in_search = false;

    if (story.died || story.bytes_per_step)
        ADVISE(story.died ? ADVICE_OUT_OF_MEMORY : ADVICE_MEMORY_GROWTH, .memory = story);
    if (!first || first->index || !ledger->steady.step_count || !steady_bytes ||
        story.bytes_per_step)
        return;
    vec_for_each (search, &ledger->searches)
        in_search |=
            OVERLAP(search, first) && search->peak_device_bytes == first->peak_device_bytes;

    int64_t bytes = first->peak_device_bytes - steady_bytes;
    if (llabs(bytes) * 100 >= steady_bytes * MATTERS_PERCENT ||
        llabs(bytes) >= LARGE_PEAK_DIFFERENCE)
        ADVISE(ADVICE_MEMORY_PEAK, first, .bytes = bytes, .in_search = in_search);
}

static void advise_on_breaks(struct findings *findings, const struct ledger *ledger)
{
    struct advice advice = {ADVICE_GRAPH_BREAKS};
    AUTO(intern_free) struct intern sites = {0};

    vec_for_each (span, &ledger->process->graph_breaks)
        if (intern_is_new(&sites, span->site, strlen(span->site)) &&
            advice.count++ < ARRAY_LENGTH(advice.breaks))
            advice.breaks[advice.count - 1] = span;
    if (advice.count)
        vec_push(&findings->advice, advice);
}

void advice_give(struct findings *findings, const struct scopes *scopes,
                 const struct ledger *ledger)
{
    const struct step *step = typical_step(ledger);

    if (ledger->loops.count > 1)
        ADVISE(ADVICE_SEVERAL_LOOPS);
    advise_on_breaks(findings, ledger);
    if (scopes->source == STEPS_REPETITION)
        advise_on_waiting(findings, ledger);
    if (step) {
        advise_on_bound(findings, ledger, step);
        advise_on_copies(findings, ledger, step);
        advise_on_syncs(findings, ledger, step);
        advise_on_gaps(findings, ledger, step);
    }
    advise_on_full_queue(findings, ledger);
    advise_on_timing(findings, ledger);
    advise_on_memory(findings, ledger);
    vec_for_each (advice, &findings->advice)
        advice->spelling =
            frameworks_spell(ledger->timeline, ledger->process, advice_ids[advice->kind]);
}
