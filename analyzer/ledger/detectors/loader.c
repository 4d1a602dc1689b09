/* A data loader that stops its workers after one epoch and starts them again for the next. */
#include "frameworks/framework.h"
#include "ledger/detectors/detector.h"
#include "timeline/lookup.h"
#include "timeline/python.h"

/* With the cache misses that follow it, on a virtual machine. */
#define SLOWEST_PAGE_FAULT (20 * MICROSECONDS)

static bool makes_batch(const struct python_frame *frame)
{
    return python_frame_find(frame, "*/_utils/fetch.py", "*") ||
           python_frame_find(frame, "*/_utils/pin_memory.py", "pin_memory") ||
           python_frame_find(frame, "*/multiprocessing/reduction.py", "*dumps");
}

static void add_making(const struct process *process, struct interval window, struct intervals *set)
{
    vec_for_each (thread, &process->threads)
        vec_for_overlapping (sample, &thread->python, &window)
            if (makes_batch(sample->frame))
                intervals_add(set, sample->start_ns, sample->end_ns);
}

/* Claims what `wait` did not spend on making batches, which kept workers would have to do too. */
static void claim_first_batch(const struct ledger *ledger, const struct span *start,
                              struct interval wait, struct claims *claims)
{
    AUTO_FREE struct intervals making = {0};
    bool saw_workers = false;

    vec_for_each (child, &ledger->timeline->processes) {
        if (child->start_ns >= start->start_ns && child->start_ns < wait.end_ns &&
            process_is_loader_worker(child, ledger->process)) {
            add_making(child, wait, &making);
            saw_workers = true;
        }
    }
    if (!saw_workers)
        return;
    add_making(ledger->process, wait, &making);
    intervals_merge(&making);
    claims_add_outside(claims, CLAIM(&wait, REASON_LOADER_RESTART, PRIORITY_INIT), &making);
}

/* Workers are stopped by the call that finds no batch left, or when a loop is left early. */
static void claim_stops(const struct thread *thread, struct interval window, struct claims *claims)
{
    vec_for_overlapping (sample, &thread->python, &window) {
        if (!python_frame_find(sample->frame, "*/dataloader.py", "*_shutdown_workers"))
            continue;
        const struct span *call =
            thread_span_at(thread, SPAN_DATA_WAIT, sample->start_ns + DURATION(sample) / 2);
        struct interval stop = call ? INTERVAL_OF(call) : INTERVAL_OF(sample);
        claims_add(claims, CLAIM(&stop, REASON_LOADER_RESTART, PRIORITY_INIT));
    }
}

/*
 * After a fork, each page's first write is a fault. A batch is charged what it took beyond the
 * usual one, as far as its extra faults can account for that.
 */
static void claim_faults(const struct thread *thread, const struct span *restart,
                         struct claims *claims)
{
    AUTO_FREE VEC(const struct span *) batches = {0};
    AUTO_FREE VEC(int64_t) lengths = {0}, counts = {0};

    for (const struct span *span = restart + 1; span < thread->spans.items + thread->spans.count;
         span++) {
        if (span->kind == SPAN_DATA_WAIT && text_is(span->name, "start"))
            break;
        if (span->kind != SPAN_PAGE_FAULTS)
            continue;
        vec_push(&batches, span);
        vec_push(&lengths, DURATION(span));
        vec_push(&counts, min64(max64(span->value, 0), INT32_MAX));
    }

    int64_t usual_ns = median64(lengths.items, lengths.count);
    int64_t usual_faults = median64(counts.items, counts.count);
    vec_for_each (each, &batches) {
        const struct span *batch = *each;
        if (batch->value <= 2 * usual_faults)
            break;
        int64_t most_ns = min64(batch->value - usual_faults, INT32_MAX) * SLOWEST_PAGE_FAULT;
        struct claim claim = CLAIM(batch, REASON_LOADER_RESTART, PRIORITY_PYTHON, .inferred = true);
        claim.end_ns = claim.start_ns + min64(DURATION(batch) - usual_ns, most_ns);
        claims_add(claims, claim);
    }
}

/* What it takes to receive a batch that is ready. */
static int64_t shortest_wait_ns(const struct thread *thread)
{
    int64_t ns = TIMELINE_LIMIT;

    vec_for_each (span, &thread->spans)
        if (span->kind == SPAN_DATA_WAIT && text_is(span->name, "next") && span->value > 0)
            ns = min64(ns, DURATION(span));
    return ns;
}

void detect_loader_restarts(const struct ledger *ledger, const struct thread *thread,
                            struct claims *claims)
{
    const struct span *restart = NULL;
    int64_t receiving_ns = shortest_wait_ns(thread), first_batches = 0;

    vec_for_each (span, &thread->spans) {
        if (span->kind != SPAN_DATA_WAIT)
            continue;
        if (text_is(span->outcome, "restarted")) {
            claims_add(claims, CLAIM(span, REASON_LOADER_RESTART, PRIORITY_INIT));
            claim_faults(thread, span, claims);
            restart = span;
            first_batches = span->value; /* one from each worker */
        } else if (text_is(span->name, "start")) {
            first_batches = 0;
        } else if (first_batches > 0) {
            struct interval wait = {span->start_ns, span->end_ns - receiving_ns};
            claim_first_batch(ledger, restart, wait, claims);
            first_batches--;
        }
    }

    if (restart)
        claim_stops(thread, (struct interval){0, restart->start_ns}, claims);
}
