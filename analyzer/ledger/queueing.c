#include "ledger/queueing.h"

#include "timeline/frame_names.h"
#include "timeline/lookup.h"

static void add_queueing(const struct ledger *ledger, const struct segment *work,
                         struct intervals *queueing)
{
    vec_for_overlapping (sample, &work->thread->samples, work) {
        struct interval when = INTERSECTION(sample, work);
        if (sample->state == STATE_QUEUED)
            intervals_add(queueing, when.start_ns, when.end_ns);
        else if (work->thread->process == ledger->process &&
                 frame_runs_pool(frame_above_libc(sample->frame)))
            vec_for_overlapping (queued, &ledger->pools.queued, &when)
                vec_push(queueing, INTERSECTION(queued, &when));
    }
}

struct intervals queueing_find(const struct ledger *ledger, const struct step *step)
{
    struct intervals queueing = {0};

    vec_for_each (segment, &step->segments)
        if (segment->cause == CAUSE_WORK && !segment->reason && segment->thread)
            add_queueing(ledger, segment, &queueing);
    intervals_remove(&queueing, &ledger->process->gpu_busy);
    intervals_remove(&queueing, &ledger->process->gpu_awaited);
    return queueing;
}

int64_t queueing_usual_ns(const struct ledger *ledger, const struct step_loop *loop)
{
    int64_t ns = 0, count = 0;

    vec_for_each (step, loop) {
        if (step->slow)
            continue;
        AUTO_FREE struct intervals queueing = queueing_find(ledger, step);
        add_capped(&ns, intervals_total(&queueing));
        count++;
    }
    return ns / max64(count, 1);
}
