/* Time that a thread loses to others which want the same thing: the GIL, or the CPUs. */
#include "base/text.h"
#include "frameworks/threads.h"
#include "ledger/claims.h"
#include "ledger/parts.h"
#include "timeline/lookup.h"
#include "timeline/threads.h"
#include "timeline/waits.h"

#define LONGEST_GAP (100 * MILLISECONDS)
/* The sampler's period is well under this, unless very many threads are busy. */
#define LATEST_POLL (20 * MILLISECONDS)

/* When another thread that uses the GPU last began a lock wait that outlasts `before`. */
static int64_t handed_over_ns(const struct thread *thread, struct interval before)
{
    AUTO_FREE struct thread_list alive = process_threads_in(thread->process, before);
    int64_t ns = INT64_MIN;

    vec_for_each (other, &alive)
        vec_for_starting (wait, &(*other)->waits, &before)
            if (*other != thread && (*other)->runs_model && wait->kind == CHANNEL_LOCK &&
                wait->end_ns > before.end_ns)
                ns = max64(ns, wait->start_ns);
    return ns;
}

/*
 * A poll sees a wait for the GIL late. Before it, waits that fell between two polls have no kind.
 * And a thread that is handed work, as autograd's is, seems to sleep on until the next poll.
 */
static void add_unseen_waits(const struct thread *thread, const struct thread *holder,
                             const struct channel_use *wait, struct intervals *pieces)
{
    const struct channel_use *last = wait > thread->waits.items ? wait - 1 : NULL;
    bool goes_on = last && last->kind == CHANNEL_GIL && wait->start_ns - last->end_ns < LONGEST_GAP;
    struct interval gap = {goes_on ? last->end_ns : wait->start_ns - LATEST_POLL, wait->start_ns};
    int64_t woken_ns = last && last->kind == CHANNEL_LOCK ? handed_over_ns(thread, gap) : INT64_MIN;

    vec_for_overlapping (sample, &thread->samples, &gap) {
        struct interval piece = INTERSECTION(sample, &gap);
        if (sample->state == STATE_LOCK && woken_ns > INT64_MIN)
            piece.start_ns = max64(piece.start_ns, woken_ns);
        else if (sample->state != STATE_BLOCKED)
            continue;
        if (goes_on)
            intervals_add(pieces, piece.start_ns, piece.end_ns);
        else
            vec_for_overlapping (work, &holder->samples, &piece)
                if (state_is_runnable(work->state))
                    intervals_add(pieces, max64(work->start_ns, piece.start_ns),
                                  min64(work->end_ns, piece.end_ns));
    }
}

/* Threads that use the GPU take turns at the program's own work, which is no loss. */
static void find_gil_waits(const struct thread *thread, struct segments *waits)
{
    const struct thread *holder = NULL;

    vec_for_each (wait, &thread->waits) {
        if (wait->kind != CHANNEL_GIL)
            continue;
        if (!holder || (holder->tid != wait->id && wait->id))
            holder = process_thread(thread->process, wait->id) ?: thread;
        if (holder == thread || holder->runs_model)
            continue;

        AUTO_FREE struct intervals pieces = {0};
        struct segment held = segment_of(REASON_GIL, holder);
        add_unseen_waits(thread, holder, wait, &pieces);
        vec_for_overlapping (sample, &thread->samples, wait)
            if (sample->state != STATE_RUNNING)
                intervals_add(&pieces, max64(sample->start_ns, wait->start_ns),
                              min64(sample->end_ns, wait->end_ns));
        intervals_remove(&pieces, &thread->process->collections);
        vec_for_each (piece, &pieces)
            segments_append(waits, &held, *piece);
    }
}

static bool is_in_parallel_region(const struct frame *frame)
{
    for (int depth = 0; frame && depth < DEEPEST_STACK; frame = frame->caller, depth++)
        if (frame_runs_pool(frame))
            return true;
    return false;
}

struct crowded_pools crowded_pools_find(const struct timeline *timeline,
                                        const struct process *process)
{
    struct crowded_pools pools = {0};
    int64_t run_ns = 0, queued_ns = 0;
    double seen_ns = 1, useful_ns = 0;

    vec_for_each (thread, &process->threads) {
        if (!thread->usage.count || !thread_is_pooled(thread))
            continue;
        /* They are held against samples, so what was added in a hole does not count. */
        vec_for_each (now, &thread->usage) {
            struct usage last =
                now > thread->usage.items ? now[-1] : (struct usage){process->start_ns};
            if (intervals_covered(&process->holes, last.time_ns, now->time_ns))
                continue;
            add_capped(&run_ns, max64(now->run_ns - last.run_ns, 0));
            add_capped(&queued_ns, max64(now->queued_ns - last.queued_ns, 0));
        }
        vec_for_each (sample, &thread->samples) {
            if (state_is_runnable(sample->state))
                intervals_add(&pools.active, sample->start_ns, sample->end_ns);
            if (sample->state != STATE_RUNNING || !sample->frame)
                continue;
            seen_ns += (double)DURATION(sample);
            if (!frame_runs_pool(frame_above_libc(sample->frame)))
                useful_ns += (double)DURATION(sample);
        }
    }
    intervals_merge(&pools.active);
    if (queued_ns * 3 <= run_ns)
        return pools;

    struct crowding crowding = crowding_of(timeline, process);
    pools.are_crowded = crowding.cpus && crowding.threads > crowding.cpus;
    if (pools.are_crowded)
        pools.needed_ns = (double)run_ns * useful_ns / seen_ns / (double)crowding.cpus;
    return pools;
}

/* Its waits for its pool and for a CPU, less what the pool's work would take on all the CPUs. */
static void find_crowded_time(const struct crowded_pools *pools, const struct thread *thread,
                              struct segments *waits)
{
    AUTO_FREE struct intervals lost = {0};
    bool uses_pool = false;

    if (!pools->are_crowded)
        return;
    vec_for_each (sample, &thread->samples)
        uses_pool = uses_pool || is_in_parallel_region(sample->frame);
    if (!uses_pool || thread_is_pooled(thread))
        return;
    vec_for_each (sample, &thread->samples)
        if (frame_runs_pool(frame_above_libc(sample->frame)) ||
            ((sample->state == STATE_QUEUED || sample->state == STATE_BLOCKED) &&
             COVERED(&pools->active, sample)))
            intervals_add(&lost, sample->start_ns, sample->end_ns);

    double lost_ns = (double)intervals_covered(&lost, -TIMELINE_LIMIT, 2 * TIMELINE_LIMIT);
    double share = 1 - pools->needed_ns / (lost_ns + 1);
    struct segment crowded = segment_of(REASON_CROWDING, thread);
    crowded.inferred = true;
    if (share > 0 && share <= 1)
        vec_for_each (piece, &lost)
            segments_append(
                waits, &crowded,
                (struct interval){piece->start_ns,
                                  piece->start_ns + (int64_t)(share * (double)DURATION(piece))});
}

void contention_charge(const struct ledger *ledger, const struct thread *thread,
                       struct segments *segments)
{
    AUTO_FREE struct segments gil = {0}, crowded = {0}, over = {0};

    find_gil_waits(thread, &gil);
    vec_make_disjoint(&gil);
    /* An import that keeps waiting for the GIL is slow for that reason. */
    vec_for_each (segment, segments)
        if (segment->cause == CAUSE_IMPORT)
            vec_for_overlapping (wait, &gil, segment)
                segments_append(&over, wait, INTERSECTION(wait, segment));
    if (over.count)
        segments_overlay(segments, &over);
    segments_fill(segments, &gil, NULL);
    find_crowded_time(&ledger->pools, thread, &crowded);
    segments_fill(segments, &crowded, NULL);
}
