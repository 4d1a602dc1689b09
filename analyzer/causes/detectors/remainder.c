/* `work` and `unexplained` are what no detector claims. This says what was seen in that time. */
#include "causes/detectors/detector.h"
#include "causes/stacks.h"

#define NOTEWORTHY_CALL (1 * MILLISECONDS)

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
    text_append(&finding->evidence, seen.count ? "seen: "
                                    : finding->cause == CAUSE_WORK
                                        ? "too brief for a stack to be seen"
                                        : "the trace holds no record of this time");
    tally_describe(&seen, 3, &finding->evidence);
    finding->recurs = RECURS_UNKNOWN;
    tally_free(&seen);
    intern_free(&names);
}

const struct detector remainder_detector = {NULL, describe};
