#include "ledger/parts.h"

#include "base/text.h"
#include "frameworks/framework.h"
#include "ledger/claims.h"
#include "timeline/python.h"
#include "timeline/waits.h"

static const enum reason stall_reasons[THREAD_STATE_COUNT] = {[STATE_SLEEP] = REASON_SLEEP,
                                                              [STATE_LOCK] = REASON_LOCK,
                                                              [STATE_CHILD] = REASON_CHILD,
                                                              [STATE_POLL] = REASON_POLL,
                                                              [STATE_BLOCKED] = REASON_SYSTEM_CALL};

enum reason stall_reason(enum thread_state state)
{
    return stall_reasons[state];
}

/*
 * At `watch` the GPU's work is not recorded, and some frameworks wait for it on a lock or a pipe.
 * Fully traced steps show whether this one does.
 */
static bool may_await_gpu(const struct ledger *ledger, enum thread_state state)
{
    int64_t waited_ns = 0, on_gpu_ns = 0;
    bool seen = false;

    vec_for_each (step, &ledger->steps) {
        if (step->detail != DETAIL_FULL || !step->thread)
            continue;
        seen = true;
        vec_for_overlapping (sample, &step->thread->samples, step) {
            struct interval wait = INTERSECTION(sample, step);
            if (sample->state != state)
                continue;
            waited_ns += DURATION(&wait);
            on_gpu_ns += COVERED(&ledger->process->gpu_busy, &wait);
        }
    }
    return !seen || on_gpu_ns * 10 > waited_ns;
}

unsigned stalls_at_watch(const struct ledger *ledger)
{
    return 1U << STATE_SLEEP | 1U << STATE_CHILD |
           (may_await_gpu(ledger, STATE_LOCK) ? 0 : 1U << STATE_LOCK) |
           (may_await_gpu(ledger, STATE_POLL) ? 0 : 1U << STATE_POLL);
}

void stalls_add_unsampled_work(const struct ledger *ledger, struct intervals *busy)
{
    if (!text_is(ledger->timeline->source, "nsys"))
        return;
    vec_for_each (thread, &ledger->process->threads) {
        AUTO_FREE struct intervals waits = {0};
        if (!thread->calls.count)
            continue;
        struct interval life = {thread->calls.items->start_ns, vec_last(&thread->calls)->end_ns};
        vec_for_each (sample, &thread->samples) {
            life = HULL(&life, sample);
            if (sample->state != STATE_RUNNING)
                intervals_add(&waits, sample->start_ns, sample->end_ns);
        }
        intervals_subtract(life, &waits, busy);
    }
}

/* Autograd's thread works meanwhile, though its own samples may place that work a poll away. */
static bool hands_work_over(const struct thread *thread, const struct sample *sample)
{
    return sample->state == STATE_LOCK && DURATION(sample) < LONGEST_POLL &&
           python_awaits_autograd(thread_python_amid(thread, INTERVAL_OF(sample)));
}

struct segments stalls_find(const struct process *process, const struct thread *thread,
                            unsigned at_watch, const struct intervals *busy)
{
    AUTO_FREE struct intervals waiting = {0}, idle = {0};
    struct segments stalls = {0};

    vec_for_each (sample, &thread->samples)
        if (stall_reasons[sample->state] && !hands_work_over(thread, sample) &&
            (at_watch >> sample->state & 1 || DETAIL_IN(process, sample) == DETAIL_FULL))
            intervals_add(&waiting, sample->start_ns, sample->end_ns);
    vec_for_each (wait, &waiting) {
        AUTO_FREE struct intervals rest = {0};
        intervals_subtract(*wait, busy, &rest);
        intervals_remove(&rest, &process->gpu_busy);
        bool in_flurry = false;
        vec_for_overlapping (sample, &thread->samples, wait)
            in_flurry |= sample->in_flurry;
        if (in_flurry || COVERED(&rest, wait) >= SHORTEST_STALL)
            intervals_add_all(&idle, &rest);
    }
    vec_for_each (piece, &idle) {
        vec_for_overlapping (sample, &thread->samples, piece) {
            struct segment stall = segment_of(stall_reasons[sample->state], thread);
            vec_for_overlapping (wait, &thread->waits, sample)
                if (wait->kind == CHANNEL_SPIN && ENCLOSES(wait, sample))
                    stall = segment_of(REASON_SPIN, thread);
            segments_append(&stalls, &stall, INTERSECTION(piece, sample));
        }
    }
    return stalls;
}
