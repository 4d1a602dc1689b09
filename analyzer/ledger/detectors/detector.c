#include "ledger/detectors/detector.h"

struct record_rule {
    enum reason reason;
    enum claim_priority priority;
    bool named; /* the record's own name says more than the reason */
};

/* Records that are a reason in themselves. The detectors claim those that need a closer look. */
static const struct record_rule span_rules[SPAN_KIND_COUNT] = {
    [SPAN_TRACER] = {REASON_PROFILER, PRIORITY_TRACER, true},
    [SPAN_PROCESS_START] = {REASON_PROCESS_START, PRIORITY_RECORDED},
    [SPAN_IMPORT] = {REASON_PYTHON_IMPORT, PRIORITY_RECORDED, true},
    [SPAN_BYTECODE] = {REASON_BYTECODE, PRIORITY_RECORDED, true},
    [SPAN_CONTEXT_INIT] = {REASON_CONTEXT, PRIORITY_INIT},
    [SPAN_MODULE_LOAD] = {REASON_MODULE_LOAD, PRIORITY_CALL},
    [SPAN_FUNCTION_LOAD] = {REASON_KERNEL_LOAD, PRIORITY_CALL},
    [SPAN_GC] = {REASON_GC, PRIORITY_RECORDED},
    [SPAN_FORK] = {REASON_FORK, PRIORITY_RECORDED},
    [SPAN_DATA_WAIT] = {REASON_DATA_WAIT, PRIORITY_RECORDED},
};

static const struct record_rule call_rules[] = {
    [CALL_DRIVER_INIT] = {REASON_DRIVER_START, PRIORITY_CALL},
    [CALL_CONTEXT_CREATE] = {REASON_CONTEXT, PRIORITY_CALL, true},
    [CALL_CONTEXT_SETUP] = {REASON_CONTEXT, PRIORITY_CALL, true},
    [CALL_ALLOCATE] = {REASON_MEMORY, PRIORITY_CALL, true},
    [CALL_ALLOCATE_PINNED] = {REASON_PINNED, PRIORITY_CALL},
    [CALL_MEMORY_INFO] = {REASON_MEMORY, PRIORITY_CALL, true},
    [CALL_ALLOCATE_ASYNC] = {REASON_POOL, PRIORITY_CALL, true},
    [CALL_FREE_ASYNC] = {REASON_POOL, PRIORITY_CALL, true},
    [CALL_LINK] = {REASON_LINK, PRIORITY_CALL, true},
    [CALL_GRAPH_BUILD] = {REASON_GRAPH_BUILD, PRIORITY_RECORDED, true},
};

void detectors_claim(const struct ledger *ledger, const struct thread *thread,
                     struct claims *claims)
{
    static detector *const detectors[] = {
        detect_context_init,  detect_lazy_loading, detect_allocation,    detect_autotuning,
        detect_library_setup, detect_jit,          detect_graph_capture, detect_io,
        detect_migration,     detect_in_stacks,    detect_in_python,     detect_loader_restarts};

    vec_for_each (span, &thread->spans) {
        struct record_rule rule = span_rules[span->kind];
        if (span->kind == SPAN_IMPORT && text_is(span->name, "<python>"))
            rule = (struct record_rule){REASON_PYTHON_START, PRIORITY_RECORDED};
        if (rule.reason)
            claims_add(claims,
                       CLAIM(span, rule.reason, rule.priority, rule.named ? span->name : NULL));
    }
    vec_for_each (call, &thread->calls) {
        const struct record_rule *rule =
            &call_rules[call->kind < ARRAY_LENGTH(call_rules) ? call->kind : CALL_OTHER];
        if (rule->reason)
            claims_add(claims,
                       CLAIM(call, rule->reason, rule->priority, rule->named ? call->name : NULL));
    }
    for (size_t i = 0; i < ARRAY_LENGTH(detectors); i++)
        detectors[i](ledger, thread, claims);
}
