#include "timeline/lookup.h"

#include "base/tally.h"
#include "base/text.h"

/* The tracer joins migrations into spans of about half this length at most. */
#define LONGEST_MIGRATION (20 * MILLISECONDS)

const struct gpu_op *process_op_of(const struct process *process, const struct call *call)
{
    struct interval moment = {call->start_ns, call->start_ns + 1};

    vec_for_starting (launch, &process->launches, &moment)
        if (launch->op->launch == call)
            return launch->op;
    return NULL;
}

_Static_assert(SPAN_KIND_COUNT <= 64, "a set of span kinds must fit 64 bits");

struct intervals process_span_times(const struct process *process, uint64_t kinds)
{
    struct intervals times = {0};

    vec_for_each (thread, &process->threads)
        vec_for_each (span, &thread->spans)
            if (KIND(span->kind) & kinds)
                intervals_add(&times, span->start_ns, span->end_ns);
    intervals_merge(&times);
    return times;
}

const struct span *thread_span_at(const struct thread *thread, enum span_kind kind, int64_t time_ns)
{
    const struct span *span = vec_last_before(&thread->spans, time_ns + 1);

    while (span && (span->kind != kind || span->end_ns <= time_ns))
        span = span->outer;
    return span;
}

static void tally_lines(struct tally *sites, const struct thread *thread, struct interval window)
{
    const struct span *first = thread_span_at(thread, SPAN_PYTHON_LINE, window.start_ns - 1);

    if (first && *first->site)
        tally_add(sites, first->site, OVERLAP(first, &window));
    vec_for_starting (span, &thread->spans, &window)
        if (span->kind == SPAN_PYTHON_LINE && *span->site)
            tally_add(sites, span->site, OVERLAP(span, &window));
    vec_for_overlapping (sample, &thread->samples, &window)
        if (sample->own)
            tally_add(sites, sample->own->name, OVERLAP(sample, &window));
}

const char *thread_site(const struct thread *thread, struct interval window)
{
    AUTO(tally_free) struct tally sites = {0};

    if (thread)
        tally_lines(&sites, thread, window);
    return tally_top(&sites);
}

const char *thread_site_over(const struct thread *thread, struct interval window, int64_t least_ns)
{
    AUTO(tally_free) struct tally sites = {0};

    if (thread)
        tally_lines(&sites, thread, window);
    tally_sort(&sites);
    return sites.count && sites.items->ns > least_ns ? sites.items->name : "";
}

int64_t thread_running_ns(const struct thread *thread, struct interval window)
{
    int64_t ns = 0;

    vec_for_overlapping (sample, &thread->samples, &window)
        ns += sample->state == STATE_RUNNING ? OVERLAP(sample, &window) : 0;
    return ns;
}

bool thread_has_span(const struct thread *thread, enum span_kind kind, struct interval window)
{
    vec_for_starting (span, &thread->spans, &window)
        if (span->kind == kind)
            return true;
    return false;
}

bool thread_has_call(const struct thread *thread, enum call_kind kind, struct interval window)
{
    vec_for_starting (call, &thread->calls, &window)
        if (call->kind == kind)
            return true;
    return false;
}

int64_t process_migrated_bytes(const struct process *process, struct interval window)
{
    struct interval starts = {window.start_ns - LONGEST_MIGRATION, window.end_ns};
    double bytes = 0;

    vec_for_each (thread, &process->threads)
        vec_for_starting (span, &thread->spans, &starts)
            if (span->kind == SPAN_MIGRATION && DURATION(span) && !text_is(span->outcome, "asked"))
                bytes +=
                    (double)span->value * (double)OVERLAP(span, &window) / (double)DURATION(span);
    return bytes > 0 && bytes < (double)TIMELINE_LIMIT ? (int64_t)bytes : 0;
}

bool process_loads_eagerly(const struct process *process)
{
    return text_is(process_property(process, PROPERTY_ENV, "CUDA_MODULE_LOADING"), "EAGER");
}

bool frame_is_in_driver(const struct frame *frame)
{
    for (int depth = 0; frame && depth < DEEPEST_STACK; frame = frame->caller, depth++)
        if (text_starts_with(frame->library, "libcuda.so"))
            return true;
    return false;
}

const struct frame *frame_above_libc(const struct frame *frame)
{
    for (int depth = 0; frame && frame->caller && depth < DEEPEST_STACK; depth++) {
        if (!TEXT_ANY(text_starts_with, frame->library, "libc.so", "libc-", "libm.so", "libstdc++",
                      "libgcc_s", "libpthread", "[vdso]", "linux-vdso"))
            break;
        frame = frame->caller;
    }
    return frame;
}

bool span_builds_plan(const struct span *span)
{
    return span->kind == SPAN_LIBRARY_SETUP && text_starts_with(span->detail, "plan");
}

const char *span_cache(const struct span *span)
{
    if (*span->outcome && span->kind == SPAN_PTX_JIT)
        return "driver";
    if (span->kind != SPAN_COMPILE_NOTE || text_is(span->name, "graph_break"))
        return NULL;
    return *span->outcome ? span->name : NULL;
}
