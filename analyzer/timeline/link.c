#include "timeline/link.h"

#include "timeline/frame_names.h"
#include "timeline/lookup.h"
#include "timeline/waits.h"

#include <string.h>

/* Ties are broken by content, so that the order of rows in the file never shows in a result. */
static int call_compare(const void *a, const void *b)
{
    const struct call *left = a, *right = b;
    int order = interval_compare(a, b) ?: COMPARE(left->correlation, right->correlation);

    return order ?: strcmp(left->name, right->name);
}

static int span_compare(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    int order = interval_compare(a, b) ?: COMPARE(left->kind, right->kind);

    return order ?: strcmp(left->name, right->name);
}

static int visit_compare(const void *a, const void *b)
{
    const struct visit *left = a, *right = b;
    int order = interval_compare(a, b) ?: COMPARE(left->place->index, right->place->index);

    return order ?: COMPARE(left->number, right->number);
}

static int gpu_op_compare(const void *a, const void *b)
{
    const struct gpu_op *left = a, *right = b;

    return interval_compare(a, b) ?: COMPARE(left->correlation, right->correlation);
}

/*
 * A trace has a python_line span for each stack. As spans, only changes of function or site matter,
 * and beside the main thread only the user's lines do.
 */
static void join_python_lines(struct thread *thread, bool is_main)
{
    struct span *last = NULL;
    size_t kept = 0;

    vec_for_each (span, &thread->spans) {
        bool has_stack = span->kind == SPAN_PYTHON_LINE && span->value;
        if (has_stack && last && last->end_ns == span->start_ns && last->name == span->name &&
            last->site == span->site) {
            last->end_ns = span->end_ns;
        } else if (!has_stack || is_main || *span->site) {
            last = has_stack ? &thread->spans.items[kept] : last;
            thread->spans.items[kept++] = *span;
        }
    }
    thread->spans.count = kept;
}

static void sort_thread(struct thread *thread)
{
    vec_order(&thread->calls, call_compare);
    vec_for_each (call, &thread->calls)
        intervals_add(&thread->in_calls, call->start_ns, call->end_ns);
    vec_order(&thread->spans, span_compare);
    vec_for_each (span, &thread->spans) {
        span->outer = span > thread->spans.items ? span - 1 : NULL;
        while (span->outer && span->outer->end_ns <= span->start_ns)
            span->outer = span->outer->outer;
    }
    vec_order(&thread->visits, visit_compare);
    vec_make_disjoint(&thread->python);
    vec_order(&thread->usage, time_compare);
    vec_make_disjoint(&thread->samples);
}

/* An open-addressed table from correlation to call. Correlations are nearly consecutive. */
struct launch_slot {
    uint32_t thread; /* index + 1; 0 marks a free slot */
    uint32_t call : 31;
    uint32_t has_op : 1;
};

static const struct call *slot_call(const struct process *process, const struct launch_slot *slot)
{
    return &process->threads.items[slot->thread - 1].calls.items[slot->call];
}

static struct launch_slot *find_slot(const struct process *process, struct launch_slot *slots,
                                     size_t mask, uint32_t correlation)
{
    size_t stride = hash_combine(0, correlation) | 1;

    for (size_t at = correlation;; at += stride) {
        struct launch_slot *slot = &slots[at & mask];
        if (!slot->thread || slot_call(process, slot)->correlation == correlation)
            return slot;
    }
}

static void note_without_kernel(struct process *process, const struct call *call)
{
    if (call->kind == CALL_LAUNCH && !call->failed)
        vec_push(&process->launches_without_kernels, INTERVAL_OF(call));
}

static void link_launches(struct process *process)
{
    size_t calls = 0, size = 2;

    vec_for_each (thread, &process->threads)
        calls += thread->calls.count;
    while (size < calls + calls / 2 + 1)
        size *= 2;

    AUTO_FREE struct launch_slot *slots = xcalloc(size, sizeof(*slots));
    for (uint32_t t = 0; t < process->threads.count; t++) {
        const struct thread *thread = &process->threads.items[t];
        for (uint32_t c = 0; c < thread->calls.count; c++) {
            const struct call *call = &thread->calls.items[c];
            if (!call->correlation)
                continue;
            /* Calls made inside a launch share its correlation. */
            struct launch_slot *slot = find_slot(process, slots, size - 1, call->correlation);
            if (!slot->thread || (call_kind_submits(call->kind) &&
                                  !call_kind_submits(slot_call(process, slot)->kind)))
                *slot = (struct launch_slot){t + 1, c};
            else if (slot_call(process, slot)->end_ns < call->start_ns)
                note_without_kernel(process, call); /* CUPTI has repeated an id */
        }
    }
    vec_for_each (op, &process->gpu_ops) {
        struct launch_slot *slot = find_slot(process, slots, size - 1, op->correlation);
        if (slot->thread) {
            op->launch = slot_call(process, slot);
            op->thread = slot->thread - 1;
            slot->has_op = true;
        }
    }
    for (const struct launch_slot *slot = slots; slot < slots + size; slot++)
        if (slot->thread && !slot->has_op)
            note_without_kernel(process, slot_call(process, slot));
}

/* A pool holds more than it has handed out, so its own size counts and its allocations do not. */
static void total_device_memory(struct process *process)
{
    AUTO(intern_free) struct intern pools = {0}; /* each device's, with its size */
    int64_t total = 0;
    size_t next = 0;

    vec_for_each (event, &process->memory) {
        vec_for_until(level, &process->memory_levels, next, event->time_ns + 1)
        {
            total = min64(level->bytes + (level->pool == NO_POOL ? 0 : total), TIMELINE_LIMIT);
            intern_put(&pools, &level->pool, sizeof(level->pool))->number = level->bytes;
            next++;
        }

        bool on_device = event->memory != MEMORY_PINNED && event->memory != MEMORY_PAGEABLE;
        if (on_device && event->pool_bytes < 0) {
            total += event->bytes;
        } else if (on_device) {
            struct intern_entry *pool = intern_put(&pools, &event->device, sizeof(event->device));
            total += event->pool_bytes - pool->number;
            pool->number = event->pool_bytes;
        }
        total = min64(max64(total, 0), TIMELINE_LIMIT);
        event->device_total = total;
    }
}

/* The rows give only the changes. */
static void close_stretches(struct process *process)
{
    size_t kept = 0;

    vec_push(&process->stretches, (struct stretch){INT64_MIN, 0, DETAIL_FULL});
    vec_order(&process->stretches, time_compare);
    vec_for_each (change, &process->stretches) {
        struct stretch next = {max64(change->start_ns, process->start_ns), process->end_ns,
                               change->level};
        if (kept && next.start_ns >= process->end_ns)
            break;
        if (kept && process->stretches.items[kept - 1].start_ns == next.start_ns)
            kept--;
        if (kept && process->stretches.items[kept - 1].level == next.level) {
            process->stretches.items[kept - 1].end_ns = process->end_ns;
            continue;
        }
        if (kept)
            process->stretches.items[kept - 1].end_ns = next.start_ns;
        process->stretches.items[kept++] = next;
    }
    process->stretches.count = kept;
}

static int launch_compare(const void *a, const void *b)
{
    const struct launch *left = a, *right = b;

    return time_compare(a, b) ?: COMPARE(left->op, right->op);
}

/* Work that runs after a hole, ahead of any that was launched since, was launched in the hole. */
static void list_launches(struct process *process)
{
    const struct interval *hole = NULL;
    const struct gpu_op *first_linked = NULL;

    vec_for_each (op, &process->gpu_ops) {
        const struct interval *last = vec_last_before(&process->holes, op->start_ns);
        if (last != hole)
            first_linked = NULL;
        hole = last;
        if (hole && !first_linked && op->launch && op->launch->end_ns > hole->end_ns)
            first_linked = op;

        bool is_from_hole =
            hole && process->has_calls &&
            (!first_linked || (int32_t)(op->correlation - first_linked->correlation) < 0);
        int64_t unlinked_ns = is_from_hole ? min64(op->start_ns, hole->end_ns - 1) : op->start_ns;
        vec_push(&process->launches,
                 (struct launch){op->launch ? op->launch->start_ns : unlinked_ns, op});
        if (op->shape->is_kernel)
            intervals_add(&process->kernels_busy, op->start_ns, op->end_ns);
    }
    vec_order(&process->launches, launch_compare);
}

static const struct thread *find_main_thread(const struct process *process)
{
    const struct thread *main_thread = process_thread(process, process->pid),
                        *busiest = main_thread;

    vec_for_each (thread, &process->threads)
        if (!busiest || thread->calls.count > busiest->calls.count)
            busiest = thread;
    return main_thread && main_thread->calls.count ? main_thread : busiest;
}

/* A copy to pageable memory first waits for the work that was queued before it. */
static bool copies_to_host(const struct frame *frame)
{
    for (; frame && frame->in_cuda; frame = frame->caller)
        if (text_starts_with(frame->name, "cuMemcpyDtoH"))
            return true;
    return false;
}

static void add_if_watched(const struct process *process, struct interval wait,
                           struct intervals *waits)
{
    if (DETAIL_IN(process, &wait) != DETAIL_FULL)
        intervals_add(waits, wait.start_ns, wait.end_ns);
}

static void find_gpu_waits(struct process *process)
{
    vec_for_each (thread, &process->threads) {
        vec_for_each (call, &thread->calls)
            if (call_kind_is_sync(call->kind))
                add_if_watched(process, INTERVAL_OF(call), &process->gpu_awaited);
        vec_for_each (span, &thread->spans)
            if (span->kind == SPAN_QUEUE_FULL)
                add_if_watched(process, INTERVAL_OF(span), &process->gpu_awaited);
        vec_for_each (sample, &thread->samples)
            if (copies_to_host(sample->frame))
                add_if_watched(process, INTERVAL_OF(sample), &process->gpu_awaited);
    }
    intervals_merge(&process->gpu_awaited);
    intervals_remove(&process->gpu_awaited, &process->gpu_busy);
}

void process_link(struct process *process)
{
    vec_for_each (thread, &process->threads) {
        join_python_lines(thread, thread->tid == process->pid);
        thread->process = process;
        process->has_calls |= thread->calls.count > 0;
        sort_thread(thread);
        thread_link_waits(thread);
        thread_find_own_frames(thread);
        vec_for_each (span, &thread->spans)
            process->has_span[span->kind] = true;
    }
    process->has_gpu_ops |= process->gpu_ops.count > 0;
    vec_order(&process->graph_breaks, span_compare);
    process_index_threads(process);
    process->collections = process_span_times(process, KIND(SPAN_GC));
    process->compiles = process_span_times(process, KIND(SPAN_COMPILE));
    process->main_thread = find_main_thread(process);
    vec_order(&process->gpu_ops, gpu_op_compare);
    vec_order(&process->memory, time_compare);
    vec_order(&process->launch_counts, time_compare);
    vec_for_each (op, &process->gpu_ops)
        intervals_add(&process->gpu_busy, op->start_ns, op->end_ns);
    link_launches(process);
    list_launches(process);
    total_device_memory(process);
    close_stretches(process);
    find_gpu_waits(process);
}
