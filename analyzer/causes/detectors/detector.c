#include "causes/detectors/detector.h"

#include "causes/driver_cache.h"

#include <string.h>

const struct detector *const detectors[CAUSE_COUNT] = {
    [CAUSE_DRIVER_INIT] = &driver_init_detector,
    [CAUSE_CONTEXT_INIT] = &context_init_detector,
    [CAUSE_LAZY_LOADING] = &lazy_loading_detector,
    [CAUSE_ALLOCATION] = &allocation_detector,
    [CAUSE_AUTOTUNING] = &autotuning_detector,
    [CAUSE_LIBRARY_SETUP] = &library_setup_detector,
    [CAUSE_JIT] = &jit_detector,
    [CAUSE_GRAPH_CAPTURE] = &graph_capture_detector,
    [CAUSE_IMPORT] = &import_detector,
    [CAUSE_IO] = &io_detector,
    [CAUSE_HOST_STALL] = &host_stall_detector,
    [CAUSE_TRACER] = &tracer_detector,
    [CAUSE_WORK] = &remainder_detector,
    [CAUSE_UNEXPLAINED] = &remainder_detector,
};

void claim_spans(const struct thread *thread, enum span_kind kind, const char *label,
                 enum cause cause, enum claim_rank rank, struct claims *claims)
{
    vec_for_each (span, &thread->spans)
        if (span->kind == kind)
            claims_add(claims, CLAIM(span, label ? label : span->name, cause, rank));
}

bool thread_has_span(const struct thread *thread, enum span_kind kind, struct interval window)
{
    vec_for_starting (span, &thread->spans, &window)
        if (span->kind == kind)
            return true;
    return false;
}

size_t evidence_count_spans(const struct evidence *evidence, enum span_kind kind)
{
    size_t count = 0;

    vec_for_each (span, &evidence->spans)
        count += (*span)->kind == kind;
    return count;
}

size_t evidence_count_calls(const struct evidence *evidence, enum call_kind kind)
{
    size_t count = 0;

    vec_for_each (call, &evidence->calls)
        count += (*call)->kind == kind;
    return count;
}

bool evidence_covers(const struct evidence *evidence, const struct thread *thread, int64_t time_ns)
{
    struct interval moment = {time_ns, time_ns + 1};

    vec_for_overlapping (segment, &evidence->segments, &moment)
        return segment->thread == thread;
    return false;
}

void describe_by_labels(struct evidence *evidence, struct finding *finding)
{
    tally_describe(&evidence->labels, 3, &finding->evidence);
}

int64_t evidence_driver_cache_would_save(const struct evidence *evidence)
{
    int64_t ns = 0;

    vec_for_each (segment, &evidence->segments)
        ns += driver_cache_would_save(evidence->explanation, segment);
    return ns;
}

void describe_driver_cache(struct evidence *evidence, struct finding *finding)
{
    const char *cache = process_property(evidence->explanation->process, PROPERTY_CACHE, "cuda");

    if (cache && strcmp(cache, "filled") != 0 &&
        evidence_driver_cache_would_save(evidence) > finding->ns / 10)
        text_append(&finding->evidence, "; the driver's cache was %s", cache);
}
