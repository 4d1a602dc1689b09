/* What Python's stacks, marks and hooks say that a thread was doing. */
#include "timeline/python.h"
#include "ledger/detectors/detector.h"
#include "timeline/frame_names.h"
#include "timeline/waits.h"

/* Stacks share their outer frames, so `known` keeps each frame's own rule. */
static const struct python_rule *rule_for(struct intern *known, const struct python_frame *frame)
{
    for (const struct python_frame *each = frame; each; each = each->caller) {
        size_t count = known->entries.count;
        struct intern_entry *own = intern_put(known, &each, sizeof(each));
        if (known->entries.count > count)
            own->object = (void *)python_rule_of(each);

        const struct python_rule *rule = own->object;
        if (rule && (each == frame || !rule->innermost))
            return rule->reason ? rule : NULL;
    }
    return NULL;
}

/* A wait for its own OpenMP pool, or one too brief to have a kind, is a part of what it does. */
static bool awaits_another(const struct sample *sample)
{
    return !state_is_runnable(sample->state) && sample->state != STATE_BLOCKED &&
           !frame_runs_pool(frame_above_libc(sample->frame));
}

static struct intervals waiting_times(const struct thread *thread)
{
    struct intervals times = {0};

    vec_for_each (sample, &thread->samples)
        if (awaits_another(sample))
            intervals_add(&times, sample->start_ns, sample->end_ns);
    return times;
}

/* A function that is named for initialising may call anything, such as a file's reader. */
static bool only_draws(const struct python_frame *frame, const struct python_rule *rule)
{
    /* `with torch.device(...)` passes every operation through a function of its own. */
    while (python_frame_matches(frame, "*/torch/utils/_device.py", "*"))
        frame = frame->caller;
    return python_rule_of(frame) == rule || !text_is(rule->file, "*");
}

static void claim_stacks(const struct ledger *ledger, const struct thread *thread,
                         const struct intervals *waiting, struct claims *claims)
{
    AUTO_FREE struct intervals overwritten = {0};
    AUTO(intern_free) struct intern known = {0};

    vec_for_each (sample, &thread->python) {
        const struct python_rule *rule = rule_for(&known, sample->frame);
        if (!rule)
            continue;
        struct claim claim = CLAIM(sample, rule->reason, PRIORITY_PYTHON, rule->name);
        switch (rule->reason) {
        case REASON_DRAWING:
            /* Any thread may have loaded other weights over them. */
            if (!overwritten.count && ledger->process->has_span[SPAN_OVERWRITTEN])
                overwritten = process_span_times(ledger->process, KIND(SPAN_OVERWRITTEN));
            vec_for_overlapping (time, &overwritten, sample)
                claims_add(claims,
                           CLAIM(&INTERSECTION(time, sample), REASON_RANDOM_INIT, PRIORITY_PYTHON));
            if (!COVERED(&overwritten, sample) && only_draws(sample->frame, rule))
                claims_add_outside(claims, claim, waiting);
            break;
        case REASON_CAST:
            claims_add_outside(claims, claim, &thread->in_calls);
            break;
        case REASON_DECOMPRESSION: /* even if what it feeds is unpickling */
            claim.priority = PRIORITY_SAMPLED;
            claims_add_outside(claims, claim, waiting);
            break;
        case REASON_EXTENSION: /* an import that builds one is slow for the building */
            claim.priority = PRIORITY_INIT;
            claims_add(claims, claim);
            break;
        default:
            if (reasons[rule->reason].cause == CAUSE_HOST_STALL)
                claims_add(claims, claim);
            else /* a wait belongs to what was waited for */
                claims_add_outside(claims, claim, waiting);
        }
    }
}

void detect_in_python(const struct ledger *ledger, const struct thread *thread,
                      struct claims *claims)
{
    AUTO_FREE struct intervals waiting = waiting_times(thread);

    claim_stacks(ledger, thread, &waiting, claims);
    vec_for_each (span, &thread->spans) {
        if (span->kind != SPAN_UNPICKLE && span->kind != SPAN_PICKLE)
            continue;
        enum reason reason = span->kind == SPAN_PICKLE           ? REASON_SAVE
                             : text_is(span->name, "torch.load") ? REASON_WEIGHTS
                                                                 : REASON_UNPICKLE;
        claims_add_outside(claims, CLAIM(span, reason, PRIORITY_PYTHON, span->name), &waiting);
    }
    /* A save first waits for the kernels that the step left running. */
    vec_for_each (visit, &thread->visits)
        if (visit->place->kind == PLACE_CHECKPOINT)
            claims_add_outside(
                claims, CLAIM(visit, REASON_CHECKPOINT, PRIORITY_LIBRARY, visit->place->name),
                &ledger->process->kernels_busy);
}
