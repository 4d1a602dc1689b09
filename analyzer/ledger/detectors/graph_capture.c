/* Capturing CUDA graphs. */
#include "ledger/detectors/detector.h"

#include "timeline/lookup.h"

#define LONGEST_GAP 2 /* times a run or the capture, which also holds a backward pass */
#define MOST_WARM_UP_RUNS 20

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

static bool runs_same_code(const struct visit *a, const struct visit *b)
{
    return a->place->kind == b->place->kind && text_is(a->place->name, b->place->name);
}

static const struct visit *first_call_in(const struct thread *thread, struct interval capture)
{
    vec_for_starting (visit, &thread->visits, &capture)
        if (visit->place->kind == PLACE_MODEL || visit->place->kind == PLACE_CALL)
            return visit;
    return NULL;
}

/* Code must run a few times before it can be captured. Those runs come right before the capture. */
static void claim_warm_up(const struct ledger *ledger, const struct thread *thread,
                          struct interval capture, int64_t earliest_ns, struct claims *claims)
{
    const struct visit *captured = first_call_in(thread, capture);
    const struct step *step = ledger_step_at(ledger, capture.start_ns);
    const struct span *entry = thread_span_at(thread, SPAN_GRAPH_RECORDING, capture.start_ns);
    struct interval warm_up = {entry ? entry->start_ns : capture.start_ns, capture.start_ns};
    int runs = 0;

    if (!captured || !step || (entry && !text_is(entry->name, "capture")))
        return;
    for (const struct visit *visit = captured; visit-- > thread->visits.items;) {
        if (visit->start_ns < max64(step->start_ns, earliest_ns))
            break;
        if (!runs_same_code(visit, captured))
            continue;
        if (warm_up.start_ns - visit->end_ns >
            LONGEST_GAP * max64(DURATION(&capture), DURATION(visit)))
            break;
        if (++runs > MOST_WARM_UP_RUNS)
            return;
        warm_up.start_ns = visit->start_ns;
    }
    if (runs)
        claims_add(claims,
                   CLAIM(&warm_up, REASON_GRAPH_WARM_UP, PRIORITY_PYTHON, .inferred = true));
}

void detect_graph_capture(const struct ledger *ledger, const struct thread *thread,
                          struct claims *claims)
{
    const struct call *begin = NULL;
    int64_t last_capture_ns = -TIMELINE_LIMIT;

    vec_for_each (span, &thread->spans)
        if (span->kind == SPAN_GRAPH_RECORDING)
            claim_recording(ledger, span, claims);
    vec_for_each (call, &thread->calls) {
        if (call->kind == CALL_CAPTURE_BEGIN && !begin && !call->failed) {
            begin = call;
        } else if (call->kind == CALL_CAPTURE_END && begin) {
            struct interval capture = {begin->start_ns, call->end_ns};
            claims_add(claims, CLAIM(&capture, REASON_CAPTURE, PRIORITY_RECORDED));
            claim_warm_up(ledger, thread, capture, last_capture_ns, claims);
            last_capture_ns = capture.end_ns;
            begin = NULL;
        }
    }
}
