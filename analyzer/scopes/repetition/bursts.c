/* Divides a process's kernels wherever the host waited for the GPU or fed it input. */
#include "base/text.h"
#include "scopes/repetition/repetition.h"
#include "timeline/lookup.h"

#include <string.h>

/* Libraries upload scalars and small tables of their own, which are no step's input. */
#define LARGEST_SCALAR 8
#define LARGEST_TABLE (16 << 10)
#define WAKING_TIME (200 * MICROSECONDS)

/* JAX waits without a sync: it queues a host function, and sleeps until that has run. Returns when
 * the thread woke, or 0 if it launched again before the GPU was done. */
static int64_t woken_at(const struct process *process, const struct thread *thread,
                        const struct call *callback)
{
    size_t next = vec_first_from(&process->launches, callback->end_ns);
    int64_t limit_ns =
        next < process->launches.count ? process->launches.items[next].time_ns : process->end_ns;

    if (!next || process->launches.items[next - 1].op->end_ns >= limit_ns)
        return 0;

    int64_t done_ns = max64(process->launches.items[next - 1].op->end_ns, callback->end_ns);
    struct interval waking = {done_ns, min64(done_ns + WAKING_TIME, limit_ns)};
    vec_for_overlapping (sample, &thread->samples, &waking)
        if (sample->state == STATE_LOCK || sample->state == STATE_BLOCKED)
            done_ns = sample->end_ns;
    return min64(done_ns, limit_ns);
}

/* `submitted` is what the thread last handed the GPU since it waited before, or NULL. */
static enum cue purpose_of_wait(const struct process *process, const struct call *submitted,
                                const struct call *wait)
{
    if (!submitted || (submitted->kind != CALL_COPY && submitted->kind != CALL_COPY_ASYNC))
        return CUE_SYNC;

    const struct gpu_op *copy = process_op_of(process, submitted);
    if (copy && gpu_op_is_upload(copy))
        return copy->shape->bytes > LARGEST_SCALAR ? CUE_INPUT : 0;
    return wait->kind == CALL_DEVICE_SYNC ? CUE_SYNC : CUE_READBACK;
}

static void add_waits(struct bursts *bursts, const struct thread *thread)
{
    const struct call *submitted = NULL;

    vec_for_starting (call, &thread->calls, &bursts->loaded) {
        struct wait wait = {0, CUE_READBACK, call->kind};
        submitted = call_kind_submits(call->kind) ? call : submitted;
        if (call_kind_is_sync(call->kind) || call->kind == CALL_COPY) {
            wait.end_ns = call->end_ns;
            wait.cue = purpose_of_wait(bursts->process, submitted, call);
            submitted = NULL;
        } else if (call->kind == CALL_OTHER && strstr(call->name, "LaunchHostFunc")) {
            wait.end_ns = woken_at(bursts->process, thread, call);
        }
        if (wait.end_ns && !intervals_contain(bursts->one_offs, call->start_ns))
            vec_push(&bursts->waits, wait);
    }
    vec_for_starting (span, &thread->spans, &bursts->loaded)
        if (span->kind == SPAN_DATA_WAIT)
            vec_push(&bursts->waits, (struct wait){span->end_ns, CUE_INPUT, CALL_OTHER});
}

static unsigned cues_within(const struct bursts *bursts, struct interval gap)
{
    unsigned cues = DETAIL_IN(bursts->process, &gap) ? CUE_SILENCE : 0;

    for_waits_within (wait, bursts, gap)
        cues |= wait->cue | (wait->call && wait->cue & CUE_RESULTS ? CUE_OF_CALL(wait->call) : 0);
    return cues;
}

struct bursts bursts_read(const struct process *process, const struct intervals *one_offs,
                          struct interval loaded, size_t beat)
{
    struct bursts bursts = {.process = process, .one_offs = one_offs, .loaded = loaded};
    AUTO(intern_free) struct intern names = {0};
    struct burst burst = {0};

    vec_for_each (thread, &process->threads)
        add_waits(&bursts, thread);
    vec_order(&bursts.waits, time_compare);
    vec_for_starting (launch, &process->launches, &loaded) {
        const struct gpu_op *op = launch->op;
        if (!op->launch || intervals_contain(one_offs, launch->time_ns))
            continue;
        burst.after |= gpu_op_is_upload(op) && op->shape->bytes > LARGEST_TABLE ? CUE_UPLOAD : 0;
        if (!op->shape->is_kernel)
            continue;

        size_t name = intern_index(&names, &op->shape->name, sizeof(op->shape->name));
        vec_push(&bursts.kernels,
                 (struct kernel){launch->time_ns, op->launch->end_ns, op->thread, name});
        burst.gap = (struct interval){min64(burst.gap.start_ns, launch->time_ns), launch->time_ns};
        burst.after = burst.to ? burst.after | cues_within(&bursts, burst.gap) : 0;
        if (burst.after || (burst.to && name == beat && !shares_its_launch(&bursts, burst.to))) {
            vec_push(&bursts, burst);
            burst.from = burst.to;
        }
        burst = (struct burst){
            burst.from, burst.to + 1, {op->launch->end_ns, min64(loaded.end_ns, process->end_ns)}};
        if (name >= bursts.last_launches.count) {
            vec_push(&bursts.names, op->shape->name);
            vec_push(&bursts.last_launches, 0);
        }
        bursts.last_launches.items[name] = bursts.kernels.count - 1;
    }
    burst.after = cues_within(&bursts, burst.gap);
    if (burst.to)
        vec_push(&bursts, burst);
    return bursts;
}

void bursts_free(struct bursts *bursts)
{
    vec_free(&bursts->names);
    vec_free(&bursts->kernels);
    vec_free(&bursts->last_launches);
    vec_free(&bursts->waits);
    vec_free(bursts);
}
