/* Capturing CUDA graphs. */
#include "ledger/detectors/detector.h"

/* A warm-up or a whole call also runs the function: what that loads or compiles keeps its cause. */
static void claim_recording(const struct ledger *ledger, const struct span *span,
                            struct claims *claims)
{
    enum reason reason = span->value ? REASON_GRAPH_AGAIN : REASON_GRAPH_RECORDING;
    bool runs_function = TEXT_ANY(text_is, span->name, "warm-up", "call");

    claims_add_outside(claims,
                       CLAIM(span, reason, runs_function ? PRIORITY_LIBRARY : PRIORITY_RECORDED),
                       &ledger->process->kernels_busy);
}

void detect_graph_capture(const struct ledger *ledger, const struct thread *thread,
                          struct claims *claims)
{
    const struct call *begin = NULL;

    vec_for_each (span, &thread->spans)
        if (span->kind == SPAN_GRAPH_RECORDING)
            claim_recording(ledger, span, claims);
    vec_for_each (call, &thread->calls) {
        if (call->kind == CALL_CAPTURE_BEGIN && !begin && !call->failed) {
            begin = call;
        } else if (call->kind == CALL_CAPTURE_END && begin) {
            struct interval capture = {begin->start_ns, call->end_ns};
            claims_add(claims, CLAIM(&capture, REASON_CAPTURE, PRIORITY_RECORDED));
            begin = NULL;
        }
    }
}
