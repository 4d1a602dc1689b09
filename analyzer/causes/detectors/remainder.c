/* `work` and `unexplained` are what no detector claims. This says what was seen in that time. */
#include "causes/detectors/detector.h"
#include "causes/stacks.h"

#define NOTEWORTHY_CALL (1 * MILLISECONDS)

static const char *why_unseen(const struct explanation *explanation, const struct finding *finding)
{
    if (finding->cause == CAUSE_UNEXPLAINED)
        return "the trace holds no record of this time";
    return explanation->driver && explanation->driver->samples.count
               ? "too brief for a stack to be seen"
               : "the trace has no stacks to say what";
}

/* More launches take more of the host's time, which the trace cannot set apart from the rest. */
static void describe_extra_launches(const struct explanation *explanation, const struct step *step,
                                    struct finding *finding)
{
    int64_t usual = step->steady->kernels;

    vec_for_each (search, &explanation->searches)
        if (OVERLAP(search, step))
            return;
    if (usual && step->kernels * 4 > usual * 5)
        text_append(&finding->evidence, "; %s kernels ran in step %s, and %s in a steady one",
                    text_count(step->kernels).text, text_count(step->index).text,
                    text_count(usual).text);
}

static void describe(struct evidence *evidence, struct finding *finding)
{
    const struct explanation *explanation = evidence->explanation;
    struct intern names = {0};
    struct tally seen = {0};

    vec_for_each (thread, &explanation->process->threads) {
        if (thread != explanation->driver && !thread->calls.count)
            continue;
        vec_for_each (segment, &evidence->segments) {
            stacks_tally(thread, INTERVAL_OF(segment), &names, &seen);
            vec_for_starting (call, &thread->calls, segment)
                if (!thread->samples.count && DURATION(call) >= NOTEWORTHY_CALL)
                    tally_add(&seen, call->name, OVERLAP(call, segment));
        }
    }
    text_append(&finding->evidence, "%s", seen.count ? "seen: " : why_unseen(explanation, finding));
    tally_describe(&seen, 3, &finding->evidence);
    if (finding->cause == CAUSE_UNEXPLAINED)
        describe_extra_launches(explanation, explanation_step(explanation, finding->step), finding);
    finding->recurs = RECURS_UNKNOWN;
    tally_free(&seen);
    intern_free(&names);
}

const struct detector remainder_detector = {NULL, describe};
