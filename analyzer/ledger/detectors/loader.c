/* A data loader that stops its workers after one epoch and starts them again for the next. */
#include "frameworks/framework.h"
#include "ledger/detectors/detector.h"
#include "timeline/lookup.h"
#include "timeline/python.h"

/* With the cache misses that follow it, on a virtual machine. */
#define SLOWEST_PAGE_FAULT (20 * MICROSECONDS)
/* Less than this may be a stray sample or two. */
#define SHORTEST_SET_UP (20 * MILLISECONDS)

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

/* One pass over a loader whose workers were started again. */
struct epoch {
    const struct span *start;
    struct intervals first_waits; /* one for each worker */
    int64_t later_batches, end_ns;
};

/* An iterable dataset begins anew in every epoch, even in kept workers. */
static bool fetches_by_index(const struct process *worker)
{
    vec_for_each (sample, &worker->main_thread->python)
        if (python_frame_find(sample->frame, "*/_utils/fetch.py", "_MapDatasetFetcher.*"))
            return true;
    return false;
}

/* Without waits for a CPU: at an epoch's start all workers want one, kept or not. */
static int64_t making_ns(const struct process *worker, struct interval window)
{
    AUTO_FREE struct intervals making = {0};

    add_making(worker, window, &making);
    intervals_merge(&making);

    int64_t ns = COVERED(&making, &window);
    vec_for_overlapping (sample, &worker->main_thread->samples, &window)
        if (sample->state == STATE_QUEUED)
            ns -= COVERED(&making, &INTERSECTION(sample, &window));
    return ns;
}

NAMED_VEC(workers, const struct process *);

/* By the time of the other waits, workers have gone on to their next batches. */
static struct interval until_first_batch(const struct epoch *epoch)
{
    return (struct interval){epoch->start->start_ns, epoch->first_waits.items->end_ns};
}

/* What a later batch takes to make. -1 if that is no guide: a lone worker's first may be large. */
static int64_t usual_batch_ns(const struct workers *workers, const struct epoch *epoch)
{
    struct interval later = {until_first_batch(epoch).end_ns, epoch->end_ns};
    int64_t ns = 0;

    if (workers->count < 2 || !epoch->later_batches || !fetches_by_index(workers->items[0]))
        return -1;
    vec_for_each (worker, workers)
        ns += making_ns(*worker, later);
    return ns / epoch->later_batches;
}

/*
 * A dataset may open its files or build its tables when a worker first asks it for a sample. That
 * is what every worker's first batch took beyond the later ones.
 */
static int64_t set_up_ns(const struct workers *workers, const struct epoch *epoch, int64_t usual_ns)
{
    int64_t least_ns = TIMELINE_LIMIT;

    vec_for_each (worker, workers)
        least_ns = min64(least_ns, making_ns(*worker, until_first_batch(epoch)));
    return least_ns - usual_ns > max64(usual_ns, SHORTEST_SET_UP) ? least_ns - usual_ns : 0;
}

/* Shortens the set until it covers at most `ns` of the waits. */
static void keep_at_most(struct intervals *set, const struct intervals *waits, int64_t ns)
{
    struct intervals kept = {0};

    vec_for_each (wait, waits)
        vec_for_overlapping (piece, set, wait) {
            int64_t from_ns = max64(piece->start_ns, wait->start_ns);
            int64_t taken_ns = min64(OVERLAP(piece, wait), ns);
            intervals_add(&kept, from_ns, from_ns + taken_ns);
            ns -= taken_ns;
        }
    vec_free(set);
    *set = kept;
}

/* Claims what the first waits did not spend on making batches, as kept workers would have to. */
static void claim_first_batches(const struct ledger *ledger, const struct epoch *epoch,
                                struct claims *claims)
{
    struct interval first = HULL(epoch->first_waits.items, vec_last(&epoch->first_waits));
    AUTO_FREE struct workers workers = {0};
    AUTO_FREE struct intervals making = {0};

    vec_for_each (child, &ledger->timeline->processes)
        if (child->start_ns >= epoch->start->start_ns && child->start_ns < first.end_ns &&
            process_is_loader_worker(child, ledger->process))
            vec_push(&workers, child);
    if (!workers.count)
        return;

    int64_t usual_ns = usual_batch_ns(&workers, epoch);
    int64_t once_ns = usual_ns < 0 ? 0 : set_up_ns(&workers, epoch, usual_ns);
    vec_for_each (worker, &workers) {
        AUTO_FREE struct intervals own = {0};
        add_making(*worker, first, &own);
        intervals_merge(&own);
        vec_for_each (piece, &own) {
            int64_t ready_ns = max64(own.items->start_ns, first.start_ns) + once_ns;
            intervals_add(&making, max64(piece->start_ns, ready_ns), piece->end_ns);
        }
    }
    /* A new process is slow at everything. Kept ones would at worst make their batches in turn. */
    intervals_merge(&making);
    if (usual_ns >= 0)
        keep_at_most(&making, &epoch->first_waits, usual_ns * (int64_t)workers.count);
    add_making(ledger->process, first, &making);
    intervals_merge(&making);
    vec_for_each (wait, &epoch->first_waits)
        claims_add_outside(claims, CLAIM(wait, REASON_LOADER_RESTART, PRIORITY_INIT), &making);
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

static struct epoch epoch_from(const struct thread *thread, const struct span *start,
                               int64_t receiving_ns)
{
    struct epoch epoch = {start};
    int64_t batches = 0;

    for (const struct span *span = start + 1; span <= vec_last(&thread->spans); span++) {
        if (span->kind != SPAN_DATA_WAIT)
            continue;
        if (text_is(span->name, "start"))
            break;
        if (batches++ < start->value)
            intervals_add(&epoch.first_waits, span->start_ns, span->end_ns - receiving_ns);
        else
            epoch.later_batches++;
        epoch.end_ns = span->end_ns;
    }
    return epoch;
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

void detect_loader_restarts(const struct ledger *ledger, const struct thread *thread,
                            struct claims *claims)
{
    const struct span *restart = NULL;
    int64_t receiving_ns = shortest_wait_ns(thread);

    vec_for_each (span, &thread->spans) {
        if (span->kind != SPAN_DATA_WAIT || !text_is(span->outcome, "restarted"))
            continue;
        struct epoch epoch = epoch_from(thread, span, receiving_ns);
        claims_add(claims, CLAIM(span, REASON_LOADER_RESTART, PRIORITY_INIT));
        claim_faults(thread, span, claims);
        if (epoch.first_waits.count)
            claim_first_batches(ledger, &epoch, claims);
        vec_free(&epoch.first_waits);
        restart = span;
    }

    if (restart)
        claim_stops(thread, (struct interval){0, restart->start_ns}, claims);
}
