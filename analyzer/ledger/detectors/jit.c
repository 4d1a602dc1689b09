/* Compiling at run time: PTX, NVRTC and the frameworks' compilers. */
#include "ledger/detectors/detector.h"

#include <string.h>

/* A load that hits the cache takes longer by this much of its lookup, when that is recorded. */
#define RECORDING_PERCENT 80

/* A source that cannot see NVRTC may still hold the program's own range around it. */
static bool names_nvrtc(const struct span *span)
{
    return span->kind == SPAN_NVTX && strcasestr(span->name, "nvrtc");
}

static void claim_ptx(const struct thread *thread, const struct span *span, struct claims *claims)
{
    const struct call *call = vec_last_before(&thread->calls, span->start_ns + 1);
    bool is_hit = text_is(span->outcome, "hit");
    struct interval recording = {span->end_ns - DURATION(span) / 100 * RECORDING_PERCENT,
                                 span->end_ns};

    claims_add(claims, CLAIM(span, is_hit ? REASON_PTX_HIT : REASON_PTX, PRIORITY_RECORDED));
    if (is_hit && call && call->kind == CALL_MODULE_LOAD && ENCLOSES(call, span))
        claims_add(claims, CLAIM(&recording, REASON_PROFILER, PRIORITY_TRACER));
}

void detect_jit(const struct ledger *ledger, const struct thread *thread, struct claims *claims)
{
    vec_for_each (span, &thread->spans) {
        if (span->kind == SPAN_COMPILE)
            claims_add(claims, CLAIM(span, REASON_COMPILE, PRIORITY_RECORDED, span->name,
                                     framework_of(span->name)));
        else if (span->kind == SPAN_PTX_JIT)
            claim_ptx(thread, span, claims);
        else if (!thread->samples.count && names_nvrtc(span) &&
                 !COVERED(&ledger->process->kernels_busy, span))
            claims_add(claims,
                       CLAIM(span, REASON_COMPILE, PRIORITY_LIBRARY, span->name, .inferred = true));
    }
}
