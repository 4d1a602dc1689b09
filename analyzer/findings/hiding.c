#include "findings/hiding.h"

/* The calls in which the host waited until the GPU had nothing left to do. */
static struct intervals find_drains(const struct process *process)
{
    struct intervals drains = {0};

    vec_for_each (thread, &process->threads)
        vec_for_each (call, &thread->calls)
            if (call_kind_may_wait(call->kind) && COVERED(&process->gpu_busy, call) &&
                !intervals_contain(&process->gpu_busy, call->end_ns))
                intervals_add(&drains, call->start_ns, call->end_ns);
    intervals_merge(&drains);
    return drains;
}

static bool is_set_up(enum cause cause)
{
    return cause == CAUSE_ALLOCATION || cause == CAUSE_LIBRARY_SETUP ||
           cause == CAUSE_GRAPH_CAPTURE;
}

/* Without a segment, the next drain comes sooner by at most the GPU's idle time until then. */
double hidden_share(const struct ledger *ledger, const struct finding *finding)
{
    if (finding->occasion != IN_EVERY_STEP || !is_set_up(finding->cause))
        return 0;

    const struct process *process = ledger->process;
    const struct segments *segments = &finding->evidence.segments;
    AUTO_FREE struct intervals drains = find_drains(process);
    struct interval ahead = {0};
    int64_t all_ns = 0, hidden_ns = 0, unused_idle_ns = 0;

    for (size_t i = segments->count; i-- > 0;) {
        const struct segment *segment = &segments->items[i];
        if (segment->start_ns < ledger->steps.items->end_ns ||
            DETAIL_IN(process, segment) != DETAIL_FULL)
            continue;
        all_ns += DURATION(segment);

        /* GPU work that the segment launches would go with it, and so hides nothing. */
        size_t next = vec_first_from(&drains, segment->end_ns);
        if (next == drains.count || vec_count_starting(&process->launches, segment))
            continue;
        if (drains.items[next].end_ns != ahead.end_ns) {
            ahead.start_ns = ahead.end_ns = drains.items[next].end_ns;
            unused_idle_ns = 0;
        }

        struct interval added = {segment->start_ns, ahead.start_ns};
        unused_idle_ns += DURATION(&added) - COVERED(&process->gpu_busy, &added);
        ahead.start_ns = segment->start_ns;

        int64_t exposed_ns = min64(DURATION(segment), unused_idle_ns);
        unused_idle_ns -= exposed_ns;
        hidden_ns += DURATION(segment) - exposed_ns;
    }
    return (double)hidden_ns / (double)max64(all_ns, 1);
}
