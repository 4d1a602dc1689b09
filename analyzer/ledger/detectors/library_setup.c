/* Handles, heuristics, plan building and communicator set-up. */
#include "ledger/detectors/detector.h"

#include <string.h>

/* A library call that launches work does set-up too, at its first use or when it loads code. */
static bool run_is_cold(const struct thread *thread, const struct span *run)
{
    return text_is(run->outcome, "first") ||
           thread_has_call(thread, CALL_MODULE_LOAD, INTERVAL_OF(run)) ||
           thread_has_span(thread, SPAN_FUNCTION_LOAD, INTERVAL_OF(run));
}

static enum reason reason_of_setup(const struct span *span)
{
    if (span_communicates(span))
        return REASON_COMMUNICATOR;
    if (span_builds_plan(span) || text_starts_with(span->name, "cufft"))
        return REASON_PLAN;
    return strstr(span->name, "Create") || text_is(span->detail, "release") ? REASON_HANDLE
                                                                            : REASON_PREPARATION;
}

void detect_library_setup(const struct ledger *ledger, const struct thread *thread,
                          struct claims *claims)
{
    vec_for_each (span, &thread->spans) {
        if (span->kind == SPAN_LIBRARY_SETUP) {
            struct claim claim = CLAIM(span, reason_of_setup(span), PRIORITY_RECORDED, span->name,
                                       framework_of(span->name));
            if (text_is(span->detail, "release")) /* it first waits for the GPU */
                claims_add_outside(claims, claim, &ledger->process->gpu_busy);
            else
                claims_add(claims, claim);
        } else if (span->kind == SPAN_LIBRARY_RUN && run_is_cold(thread, span) &&
                   (*span->outcome || DETAIL_IN(ledger->process, span) == DETAIL_FULL)) {
            enum reason reason = span_communicates(span) ? REASON_COLLECTIVE : REASON_FIRST_USE;
            claims_add_outside(claims, CLAIM(span, reason, PRIORITY_LIBRARY, span->name),
                               &thread->in_calls);
        }
    }
}
