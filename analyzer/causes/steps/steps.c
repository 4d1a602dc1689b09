#include "causes/steps/steps.h"

#include "base/text.h"

void steps_add(struct explanation *explanation, int64_t start_ns, int64_t end_ns, const char *name)
{
    const struct process *process = explanation->process;
    int64_t earliest =
        explanation->steps.count ? vec_last(&explanation->steps)->end_ns : process->start_ns;
    struct step step = {max64(start_ns, earliest), min64(end_ns, process->end_ns),
                        explanation->steps.count, name};

    step.opens_loop = !explanation->steps.count;
    step.unrecorded_ns =
        max64(0, process->start_ns - start_ns) + max64(0, end_ns - process->end_ns);
    if (DURATION(&step) > 0)
        vec_push(&explanation->steps, step);
}

/* A launch takes microseconds to start, and another process's turn on the GPU milliseconds. */
#define SHORTEST_WITHHOLDING (500 * MICROSECONDS)

/* How long the operation waited to start after its launch, with the GPU running no other. */
static int64_t withheld_ns(const struct process *process, const struct gpu_op *op)
{
    const struct intervals *busy = &process->gpu_busy;

    if (!op->launch || op->start_ns - op->launch->end_ns < SHORTEST_WITHHOLDING)
        return 0;

    size_t own = vec_first_from(busy, op->start_ns);
    if (own == busy->count || busy->items[own].start_ns != op->start_ns)
        return 0;

    int64_t ns = op->start_ns - max64(op->launch->end_ns, own ? busy->items[own - 1].end_ns : 0);
    return ns >= SHORTEST_WITHHOLDING ? ns : 0;
}

static void measure(const struct scene *scene, struct step *step)
{
    const struct process *process = scene->process;
    struct intervals own = {0};

    step->detail = process_detail(process, step->start_ns, step->end_ns);
    step->peak_device_bytes = process_peak_memory(process, step->start_ns, step->end_ns);
    vec_for_starting (launch, &scene->launches, step) {
        step->kernels += launch->op->shape->is_kernel;
        step->gpu_withheld_ns =
            min64(step->gpu_withheld_ns + withheld_ns(process, launch->op), TIMELINE_LIMIT);
        step->queued_ns = max64(step->queued_ns, launch->op->end_ns - step->end_ns);
        intervals_add(&own, launch->op->start_ns, launch->op->end_ns);
    }
    /* A wait that polls, as JAX's does, has no record. Only a launch shows that there was none. */
    size_t next = vec_first_from(&scene->launches, step->end_ns);
    if (!*step->name && (next == scene->launches.count ||
                         scene->launches.items[next].time_ns >= step->end_ns + step->queued_ns))
        step->queued_ns = 0;
    /* The work that it launched, even if that ran after it had ended. */
    intervals_merge(&own);
    step->gpu_busy_ns = intervals_covered(&own, -TIMELINE_LIMIT, 2 * TIMELINE_LIMIT);
    vec_free(&own);
    vec_for_each (thread, &process->threads) {
        vec_for_starting (call, &thread->calls, step) {
            step->syncs += call_kind_is_sync(call->kind) || call->kind == CALL_COPY;
            if (call_kind_is_sync(call->kind) || call->kind == CALL_COPY ||
                call->kind == CALL_COPY_ASYNC)
                step->gpu_wait_ns =
                    min64(step->gpu_wait_ns +
                              intervals_covered(&process->gpu_busy, call->start_ns, call->end_ns),
                          DURATION(step));
        }
    }
}

void steps_find(const struct scene *scene, const char *prefix)
{
    struct explanation *explanation = scene->explanation;
    const struct process *process = scene->process;

    steps_from_ranges(scene, prefix);
    explanation->steps_from = "nvtx";
    if (!explanation->steps.count && !prefix) {
        steps_from_repetition(scene);
        explanation->steps_from = "repetition";
    }
    if (!explanation->steps.count)
        explanation->steps_from = "";

    int64_t end_ns =
        explanation->steps.count ? explanation->steps.items[0].start_ns : process->end_ns;
    explanation->startup = (struct step){process->start_ns, end_ns, STEP_STARTUP, ""};
    measure(scene, &explanation->startup);
    vec_for_each (step, &explanation->steps)
        measure(scene, step);
}
