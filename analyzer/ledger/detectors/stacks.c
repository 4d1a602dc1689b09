/* What a CPU sample's stack says that the thread was doing, by the frameworks' rules. */
#include "ledger/detectors/detector.h"
#include "timeline/lookup.h"

#include <fnmatch.h>

/*
 * Libraries and the profiler also run for microseconds around every steady launch. Only a longer
 * spell without a CUDA call is set-up.
 */
#define SHORTEST_SETUP (1 * MILLISECONDS)

/* As fnmatch(), but quick on the usual patterns: these run on every frame of every stack. */
static bool matches(const char *pattern, const char *text)
{
    for (; *pattern && *pattern != '*'; pattern++, text++)
        if (*pattern != *text)
            return false;
    return (pattern[0] == '*' && !pattern[1]) || fnmatch(pattern, text, 0) == 0;
}

static bool rule_matches(const struct stack_rule *rule, const struct frame *frame)
{
    if (rule->innermost)
        frame = frame_above_libc(frame);
    for (int depth = 0; frame && depth < DEEPEST_STACK; frame = frame->caller, depth++) {
        if (matches(rule->library, frame->library) && matches(rule->symbol, frame->symbol))
            return true;
        if (rule->innermost)
            break;
    }
    return false;
}

static const struct stack_rule *rule_for(const struct frame *frame)
{
    frameworks_for_each (rule, stack_rules)
        if (rule_matches(rule, frame))
            return rule->reason ? rule : NULL;
    return NULL;
}

/* The stack was caught at one instant of the sample, so it speaks for no gap that is shorter. */
static void claim_long_gaps(const struct thread *thread, struct claim claim, struct claims *claims)
{
    const struct intervals *calls = &thread->in_calls;

    for (size_t i = vec_first_reaching(calls, claim.start_ns); i <= calls->count; i++) {
        struct interval gap = {i ? calls->items[i - 1].end_ns : -TIMELINE_LIMIT,
                               i < calls->count ? calls->items[i].start_ns : 2 * TIMELINE_LIMIT};
        struct interval shared = INTERSECTION(&gap, &claim);
        if (gap.start_ns >= claim.end_ns)
            break;
        if (DURATION(&gap) >= max64(SHORTEST_SETUP, DURATION(&claim)))
            claims_add(claims, CLAIM(&shared, claim.reason, claim.priority, claim.name));
    }
}

/* A stack that was caught in the tail of one step's compile says nothing about the next step. */
static int64_t end_of_evidence(const struct scope_list *steps, const struct thread *thread,
                               const struct sample *first)
{
    size_t next = vec_first_from(steps, first->start_ns);
    bool ends_compile = thread_span_at(thread, SPAN_COMPILE, first->start_ns) ||
                        thread_span_at(thread, SPAN_COMPILE, first->start_ns - DURATION(first));

    return ends_compile && next < steps->count ? steps->items[next].start_ns : INT64_MAX;
}

void detect_in_stacks(const struct ledger *ledger, const struct thread *thread,
                      struct claims *claims)
{
    AUTO_FREE VEC(const struct stack_rule *) known = {0};
    AUTO(intern_free) struct intern stacks = {0};
    const struct sample *first = NULL; /* waits for a CPU cut one stack's time into several */

    vec_for_each (sample, &thread->samples) {
        if (!first || first->frame != sample->frame)
            first = sample;
        if (!sample->frame || sample->state != STATE_RUNNING)
            continue;
        size_t index = intern_index(&stacks, &sample->frame, sizeof(sample->frame));
        if (index >= known.count)
            vec_push(&known, rule_for(sample->frame));

        const struct stack_rule *rule = known.items[index];
        if (!rule)
            continue;
        struct claim claim = CLAIM(sample, rule->reason, PRIORITY_SAMPLED, rule->name);
        claim.end_ns = min64(claim.end_ns, end_of_evidence(&ledger->scopes->steps, thread, first));
        if (DURATION(&claim) <= 0)
            continue;
        if (!rule->also_steady)
            claims_add(claims, claim);
        else if (DETAIL_IN(ledger->process, sample) == DETAIL_FULL)
            claim_long_gaps(thread, claim, claims);
    }
}
