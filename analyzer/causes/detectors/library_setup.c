/* Handles, heuristics, plan building and communicator set-up. */
#include "causes/detectors/detector.h"

#include <string.h>

/* A library call that launches work does set-up too, at its first use or when it loads code. */
static bool run_is_cold(const struct thread *thread, const struct span *run)
{
    if (strcmp(run->outcome, "first") == 0)
        return true;
    vec_for_starting (call, &thread->calls, run)
        if (call->kind == CALL_MODULE_LOAD)
            return true;
    return thread_has_span(thread, SPAN_FUNCTION_LOAD, INTERVAL_OF(run));
}

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    vec_for_each (span, &thread->spans) {
        struct claim whole = CLAIM(span, span->name, CAUSE_LIBRARY_SETUP, RANK_RECORDED);
        if (span->kind == SPAN_LIBRARY_SETUP) {
            claims_add(claims, whole);
        } else if (span->kind == SPAN_LIBRARY_RUN && run_is_cold(thread, span) &&
                   (*span->outcome ||
                    process_detail(scene->process, span->start_ns, span->end_ns) == DETAIL_FULL)) {
            whole.rank = RANK_LIBRARY;
            claims_add_outside(claims, whole, &thread->in_calls);
        }
    }
}

/* Whether most plans are for problems that no earlier plan was for. */
static bool plans_differ(const struct evidence *evidence)
{
    struct intern problems = {0};
    size_t plans = 0;

    vec_for_each (span, &evidence->spans) {
        if ((*span)->kind == SPAN_LIBRARY_SETUP && text_starts_with((*span)->detail, "plan: ")) {
            intern_add(&problems, (*span)->detail, strlen((*span)->detail), NULL);
            plans++;
        }
    }

    bool differ = problems.entries.count * 3 > plans * 2;
    intern_free(&problems);
    return differ;
}

static void describe(struct evidence *evidence, struct finding *finding)
{
    const struct span *costliest_plan = NULL;
    int64_t plans = 0, planning_ns = 0;

    vec_for_each (each, &evidence->spans) {
        const struct span *span = *each;
        if (span->kind != SPAN_LIBRARY_SETUP || !text_starts_with(span->detail, "plan"))
            continue;
        plans++;
        planning_ns += DURATION(span);
        if (!costliest_plan || DURATION(span) > DURATION(costliest_plan))
            costliest_plan = span;
    }
    if (costliest_plan && planning_ns > finding->ns / 2) {
        const char *problem = strstr(costliest_plan->detail, ": ");
        text_append(&finding->evidence, "cuDNN %s %s plan%s%s",
                    finding->parts[CAUSE_JIT] > finding->ns / 4 ? "compiled" : "built",
                    text_count(plans).text, text_plural(plans),
                    finding->late && finding->recurs != RECURS_PER_THREAD ? " for a new shape"
                                                                          : "");
        if (problem)
            text_append(&finding->evidence, "%s%s", plans > 1 ? "; costliest" : "", problem);
    } else {
        describe_by_labels(evidence, finding);
    }
    describe_driver_cache(evidence, finding);
    if ((plans && finding->late && finding->recurs != RECURS_PER_THREAD) ||
        (finding->every_step && plans_differ(evidence)))
        finding->recurs = RECURS_PER_SHAPE;
    else if (finding->recurs == RECURS_PER_PROCESS &&
             evidence_driver_cache_would_save(evidence) > finding->ns / 2)
        finding->recurs = RECURS_PER_MACHINE;
}

const struct detector library_setup_detector = {claim, describe};
