#include "causes/searches/trials.h"

#include <string.h>

bool kernel_serves_xla_tuner(const char *name)
{
    return strstr(name, "DelayKernel") || strstr(name, "RedzoneAllocatorKernel") ||
           strstr(name, "redzone_checker") || strstr(name, "xla_fp_comparison");
}

static const struct gpu_op *own_kernel(const struct scene *scene, const struct thread *thread,
                                       const struct launch *launch)
{
    const struct gpu_op *op = launch->op;
    bool own = op->launch && &scene->process->threads.items[op->thread] == thread;

    return own && op->shape->is_kernel ? op : NULL;
}

/* Returns whether the trial ran any kernel. */
static bool measure(const struct scene *scene, const struct thread *thread, struct trial *trial)
{
    struct interval lead_in = {trial->lead_in_ns, trial->start_ns};
    struct intern names = {0};

    vec_for_starting (launch, &scene->launches, trial) {
        const struct gpu_op *op = own_kernel(scene, thread, launch);
        if (!op || kernel_serves_xla_tuner(op->shape->name))
            continue;
        intern_add(&names, &op->shape->name, sizeof(op->shape->name), NULL);
        trial->signature = hash_combine(trial->signature, (uintptr_t)op->shape);
        trial->kernels++;
        trial->gpu_ns = min64(trial->gpu_ns + DURATION(op), TIMELINE_LIMIT);
        if (!trial->longest || DURATION(op) > DURATION(trial->longest))
            trial->longest = op;
    }
    if (trial->kernels) {
        vec_for_starting (launch, &scene->launches, &lead_in) {
            const struct gpu_op *op = own_kernel(scene, thread, launch);
            if (op && intern_find(&names, &op->shape->name, sizeof(op->shape->name)))
                trial->rehearsed++;
            else if (op)
                trial->foreign++;
        }
    }
    intern_free(&names);
    return trial->kernels > 0;
}

void trials_find(const struct scene *scene, const struct thread *thread, struct trials *trials)
{
    struct trial open = {.lead_in_ns = scene->process->start_ns};
    bool ends_in_record = false;
    bool by_events = false; /* from a memory query until the events are destroyed, as in PyTorch */

    vec_for_each (call, &thread->calls) {
        if (call->kind == CALL_MEMORY_INFO) {
            open = (struct trial){.lead_in_ns = call->start_ns, .after_memory_query = true};
            by_events = true;
        } else if (call->kind == CALL_EVENT_DESTROY) {
            by_events = false;
        } else if (call->kind == CALL_EVENT_RECORD) {
            if (!open.records++)
                open.start_ns = call->start_ns;
            ends_in_record = true;
        } else if (call_kind_is_launch(call->kind)) {
            ends_in_record = false;
        } else if (call_kind_is_sync(call->kind)) {
            /* Libraries record events to fork streams, also in a rehearsal before a device sync. */
            bool rehearsal = by_events && call->kind != CALL_EVENT_SYNC;
            bool timed = open.records >= 2 && ends_in_record && !rehearsal;
            struct trial trial = open;
            trial.end_ns = call->end_ns;
            open.records = 0;
            if (timed && measure(scene, thread, &trial)) {
                vec_push(trials, trial);
                open = (struct trial){.lead_in_ns = call->end_ns};
            }
        }
    }
}
