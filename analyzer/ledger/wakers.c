#include "ledger/wakers.h"

#include "base/text.h"
#include "timeline/lookup.h"
#include "timeline/sockets.h"

#include <math.h>

/* A woken thread may wait this long for a crowded CPU, so a wake meant only for it still counts. */
#define ADDRESSED_BEFORE_END (500 * MILLISECONDS)
#define WAKE_AFTER_END (8 * MILLISECONDS)
/* The sampler may wait for a CPU too, and then places the end less well. */
#define LATEST_AFTER_END (30 * MILLISECONDS)
/* The kernel may take this long to take a process down, after its last record. */
#define LONGEST_EXIT (1000 * MILLISECONDS)
#define MOST_CHANGES_COUNTED 1000
#define HABIT (300 * MILLISECONDS)

static bool are_on_same_channel(const struct pause *a, const struct pause *b)
{
    /* Sleeps are joined later, once their lengths are known. */
    if (a->state == STATE_SLEEP)
        return !a->channel_count && !b->channel_count;
    if (!a->channel_count || !b->channel_count)
        return !pause_is_on(a, CHANNEL_GIL) && !pause_is_on(b, CHANNEL_GIL);
    return pauses_share_channel(a, b);
}

static void add_pause(struct pauses *pauses, struct pause pause)
{
    struct pause *last = pauses->count ? vec_last(pauses) : NULL;

    if (DURATION(&pause) <= 0)
        return;
    if (!last || last->end_ns != pause.start_ns || last->state != pause.state ||
        !are_on_same_channel(last, &pause)) {
        vec_push(pauses, pause);
        return;
    }
    pause.start_ns = last->start_ns;
    last->end_ns = pause.end_ns;
    if (pause.channel_count)
        *last = pause;
}

/* A nap that fell between two polls has no kind. */
static bool may_be_nap(const struct pause *pause)
{
    return pause->state == STATE_SLEEP || pause->state == STATE_BLOCKED;
}

/* Whether a sleep is one more round of a loop that sleeps, looks at something, and sleeps again. */
static bool is_another_nap(const struct pause *last, const struct pause *pause)
{
    if (!may_be_nap(last) || !may_be_nap(pause) || pause->follows_work)
        return false;

    const struct pause *known = pause_is_on(pause, CHANNEL_RETRY) ? pause : last;
    const struct pause *other = known == pause ? last : pause;
    return known->channels && pause_is_on(known, CHANNEL_RETRY) &&
           (pause_is_on(other, CHANNEL_RETRY) || DURATION(other) / 2 < known->channels->id);
}

static void join_naps(struct pauses *pauses)
{
    size_t kept = 0;

    vec_for_each (each, pauses) {
        struct pause pause = *each;
        for (; kept && is_another_nap(&pauses->items[kept - 1], &pause); kept--) {
            const struct pause *last = &pauses->items[kept - 1];
            pause =
                (struct pause){last->start_ns,
                               pause.end_ns,
                               STATE_SLEEP,
                               pause_is_on(&pause, CHANNEL_RETRY) ? pause.channels : last->channels,
                               1,
                               last->follows_work,
                               last->follows_call};
        }
        pauses->items[kept++] = pause;
    }
    pauses->count = kept;
}

/* When the thread first called CUDA in the window, or the window's end. */
static int64_t first_call_ns(const struct thread *thread, struct interval window)
{
    vec_for_overlapping (call, &thread->in_calls, &window)
        window.end_ns = min64(window.end_ns, max64(call->start_ns, window.start_ns));
    vec_for_starting (span, &thread->spans, &window)
        if (span->kind == SPAN_DRIVER_INIT || span->kind == SPAN_CONTEXT_INIT)
            return span->start_ns;
    return window.end_ns;
}

/* A thread that calls CUDA has got what it waited for, however soon it waits again. */
static void note_work_before(const struct thread *thread, struct pause *pause)
{
    struct interval gap = {pause[-1].end_ns, pause->start_ns};
    int64_t ran_ns = 0;

    vec_for_overlapping (sample, &thread->samples, &gap)
        ran_ns += sample->state == STATE_QUEUED ? 0 : OVERLAP(sample, &gap);
    pause->follows_call = first_call_ns(thread, HULL(&gap, pause)) < pause->end_ns;
    pause->follows_work = ran_ns > LONGEST_CHECK || pause->follows_call;
}

/* A pause's end is only sampled, so a call may fall into it. What came before is still the wait. */
static struct pauses split_at_calls(const struct thread *thread, const struct pauses *whole)
{
    struct pauses pauses = {0};

    vec_for_each (pause, whole) {
        struct pause before = *pause, after = *pause;
        before.end_ns = after.start_ns = first_call_ns(thread, INTERVAL_OF(pause));
        if (DURATION(&before) > 0)
            vec_push(&pauses, before);
        if (DURATION(&after) > 0)
            vec_push(&pauses, after);
    }
    return pauses;
}

/* In a flurry, a wait that no poll saw is on the same channels as the one before. */
static void mark_flurries(const struct thread *thread, struct pauses *pauses)
{
    vec_for_each (pause, pauses) {
        vec_for_overlapping (sample, &thread->samples, pause)
            pause->in_flurry |= sample->in_flurry;
        if (pause > pauses->items && pause[-1].in_flurry && pause->in_flurry &&
            pause->state == STATE_POLL && pause[-1].state == STATE_POLL && !pause->channel_count) {
            pause->channels = pause[-1].channels;
            pause->channel_count = pause[-1].channel_count;
        }
    }
}

struct pauses pauses_find(const struct thread *thread)
{
    AUTO_FREE struct pauses sampled = {0};

    vec_for_each (sample, &thread->samples) {
        int64_t at = sample->start_ns;
        if (state_is_runnable(sample->state) || sample->state == STATE_DISK ||
            sample->state == STATE_DRIVER)
            continue;
        vec_for_overlapping (wait, &thread->waits, sample) {
            while (wait > thread->waits.items && wait[-1].start_ns == wait->start_ns)
                wait--;
            struct pause on = {max64(at, wait->start_ns), min64(sample->end_ns, wait->end_ns),
                               sample->state, wait, 1};
            for (; wait < vec_last(&thread->waits) && wait[1].start_ns == wait->start_ns; wait++)
                on.channel_count++;
            add_pause(&sampled, (struct pause){at, on.start_ns, sample->state});
            add_pause(&sampled, on);
            at = max64(on.start_ns, on.end_ns);
        }
        add_pause(&sampled, (struct pause){at, sample->end_ns, sample->state});
    }

    mark_flurries(thread, &sampled);

    struct pauses pauses = split_at_calls(thread, &sampled);
    for (size_t i = 1; i < pauses.count; i++)
        note_work_before(thread, &pauses.items[i]);
    join_naps(&pauses);
    return pauses;
}

static int wake_compare(const void *a, const void *b)
{
    const struct wake *left = a, *right = b;

    return time_compare(a, b) ?: COMPARE(left->thread->id, right->thread->id);
}

static void add_wake(struct wakers *wakers, struct wake wake)
{
    switch (wake.channel->kind) {
    case CHANNEL_LOCKED:
    case CHANNEL_UNLOCK:
        vec_push(&wakers->locks, wake);
        break;
    case CHANNEL_LISTEN:
        vec_push(&wakers->listens, wake);
        break;
    case CHANNEL_INPUT:
    case CHANNEL_OUTPUT:
        vec_push(&wakers->pipe_ends, wake);
        break;
    case CHANNEL_START:
        vec_push(&wakers->starts, wake);
        break;
    case CHANNEL_FLOCK: /* only the waiter's own matter */
    case CHANNEL_CONNECT:
        break;
    default:
        vec_push(&wakers->wakes, wake);
    }
}

struct wakers wakers_index(const struct timeline *timeline)
{
    struct wakers wakers = {timeline};
    AUTO_FREE bool *was_replaced = xcalloc(timeline->processes.count + 1, sizeof(bool));

    vec_for_each (process, &timeline->processes)
        if (process->parent && process->parent->pid == process->pid)
            was_replaced[process->parent - timeline->processes.items] = true;
    vec_for_each (process, &timeline->processes) {
        const struct thread *first = process_thread(process, process->pid);
        if (first && !was_replaced[process - timeline->processes.items])
            vec_push(&wakers.wakes, (struct wake){process->end_ns, first});
        vec_for_each (thread, &process->threads)
            vec_for_each (wake, &thread->wakes)
                add_wake(&wakers, (struct wake){wake->start_ns, thread, wake});
    }
    vec_sort(&wakers.wakes, wake_compare);
    vec_sort(&wakers.locks, wake_compare);
    vec_sort(&wakers.listens, wake_compare);
    vec_sort(&wakers.pipe_ends, wake_compare);
    vec_sort(&wakers.starts, wake_compare);
    return wakers;
}

void wakers_free(struct wakers *wakers)
{
    vec_free(&wakers->wakes);
    vec_free(&wakers->locks);
    vec_free(&wakers->listens);
    vec_free(&wakers->pipe_ends);
    vec_free(&wakers->starts);
}

static bool reaches(const struct wake *wake, const struct thread *waiter,
                    const struct channel_use *awaited)
{
    const struct channel_use *sent = wake->channel;
    bool is_own = wake->thread->process == waiter->process;

    if (sent->kind != awaited->kind)
        return false;
    if (channel_is_socket(sent->kind))
        return socket_reaches(sent, awaited);
    if (sent->kind == CHANNEL_SEMAPHORE)
        return sent->id == awaited->id || !sent->id || !awaited->id;
    return sent->id == awaited->id && (is_own || sent->kind == CHANNEL_PIPE);
}

/* A process that was killed outlived its last record. One that began during the wait is another's
 * child, and if that one has the pipe, it keeps it. */
static bool may_close_pipe(const struct process *process, const struct pause *pause)
{
    bool has_ended = process->complete || process->exit_status >= 0;

    return has_ended &&
           process_first_image(process)->start_ns < pause->start_ns + WAKE_BEFORE_END &&
           (pause_is_on(pause, CHANNEL_PIPE) ||
            (pause->state == STATE_POLL && !pause->channel_count));
}

static bool may_end(const struct wake *wake, const struct thread *waiter, const struct pause *pause)
{
    const struct process *process = wake->thread->process;

    if (wake->thread == waiter)
        return false;
    if (!wake->channel && pause->state == STATE_CHILD && pause->channel_count &&
        pause->channels->id > 0)
        return process->pid == pause->channels->id;
    if (!wake->channel)
        return (pause->state == STATE_CHILD || may_close_pipe(process, pause)) &&
               process_descends_from(process, waiter->process);
    for (size_t i = 0; i < pause->channel_count; i++)
        if (reaches(wake, waiter, &pause->channels[i]))
            return true;
    if (pause->channel_count)
        return false;
    if (wake->channel->kind == CHANNEL_LOCK || wake->channel->kind == CHANNEL_EVENT)
        return process == waiter->process &&
               pause->state == (wake->channel->kind == CHANNEL_LOCK ? STATE_LOCK : STATE_POLL);
    return pause->state == (wake->channel->kind == CHANNEL_SEMAPHORE ? STATE_LOCK : STATE_POLL);
}

/* Whether it was sent on the one channel awaited. */
static bool is_addressed(const struct wake *wake, const struct pause *pause)
{
    const struct channel_use *sent = wake->channel, *awaited = pause->channels;

    if (!sent || pause->channel_count != 1)
        return false;
    return sent->kind == CHANNEL_PIPE || sent->kind == CHANNEL_LOCK ||
           (channel_is_socket(sent->kind) && socket_is_only_peer(sent, awaited));
}

/* How easily a thread with that many events during a wait has one that near its end by chance. */
static double chance(int64_t distance_ns, size_t events)
{
    return (double)(llabs(distance_ns) + RESOLUTION) * (double)(events + 1);
}

/* A thread that appears as a wait ends is what the waiter went on to start. */
static bool is_newborn(const struct thread *thread, const struct pause *pause)
{
    return thread_birth_ns(thread) > pause->end_ns - min64(WAKE_BEFORE_END, DURATION(pause) / 2);
}

struct waker wakers_find(const struct wakers *wakers, const struct thread *waiter,
                         const struct pause *pause, int64_t latest_ns)
{
    int64_t end_ns = min64(pause->end_ns, latest_ns);
    int64_t reach_ns = pause->state == STATE_CHILD ? LONGEST_EXIT : WAKE_BEFORE_END;
    struct interval near = {max64(pause->start_ns, end_ns - max64(reach_ns, ADDRESSED_BEFORE_END)),
                            min64(end_ns + LATEST_AFTER_END, latest_ns)};
    struct waker best = {0};
    double least = INFINITY;
    bool has_addressed = false;

    if (pause_is_on(pause, CHANNEL_THREAD))
        return (struct waker){end_ns, process_thread(waiter->process, pause->channels->id)};
    vec_for_starting (wake, &wakers->wakes, &near) {
        const struct thread *thread = wake->thread;
        if (!may_end(wake, waiter, pause))
            continue;
        bool addressed = is_addressed(wake, pause);
        if (addressed && !has_addressed) {
            has_addressed = true;
            least = INFINITY;
        } else if (!addressed && (has_addressed || wake->time_ns < end_ns - reach_ns ||
                                  wake->time_ns >= end_ns + WAKE_AFTER_END)) {
            continue;
        }
        size_t earlier = vec_first_from(&thread->wakes, wake->time_ns) -
                         vec_first_from(&thread->wakes, pause->start_ns);
        int64_t distance_ns = wake->time_ns - end_ns;
        double odds = chance(distance_ns > 0 ? 2 * distance_ns : distance_ns, 0) +
                      chance(0, wake->channel ? earlier / 4 : 0);
        if (is_newborn(thread, pause))
            odds += chance(WAKE_BEFORE_END, 0);
        if (odds < least) {
            least = odds;
            best = (struct waker){wake->time_ns, thread,
                                  !pause->channel_count && pause->state != STATE_CHILD};
        }
    }
    return best;
}

/* The times at which a thread began or stopped working, or went from one wait to another. */
struct changes {
    int64_t target_ns, nearest_ns;
    size_t count;
};

static void note_change(struct changes *changes, int64_t time_ns)
{
    if (!changes->count++ ||
        llabs(time_ns - changes->target_ns) < llabs(changes->nearest_ns - changes->target_ns))
        changes->nearest_ns = time_ns;
}

static struct changes find_changes(const struct thread *thread, struct interval window,
                                   int64_t target_ns)
{
    struct changes changes = {target_ns};

    vec_for_starting (sample, &thread->samples, &window)
        if (sample > thread->samples.items && sample[-1].state != sample->state &&
            !(state_is_runnable(sample[-1].state) && state_is_runnable(sample->state)))
            note_change(&changes, sample->start_ns);
    vec_for_starting (wait, &thread->waits, &window)
        if (wait > thread->waits.items && wait[-1].kind != wait->kind &&
            wait[-1].start_ns != wait->start_ns && wait->kind == CHANNEL_SPIN)
            note_change(&changes, wait->start_ns);

    int64_t end_ns =
        thread->samples.count ? vec_last(&thread->samples)->end_ns : thread->process->end_ns;
    bool ends_with_process =
        thread->tid != thread->process->pid && thread->process->end_ns - end_ns < WAKE_BEFORE_END;
    if (!ends_with_process && end_ns >= window.start_ns && end_ns < window.end_ns)
        note_change(&changes, end_ns);
    return changes;
}

static bool runs_at(const struct thread *thread, int64_t time_ns)
{
    struct interval moment = {time_ns, time_ns + 1};

    vec_for_overlapping (sample, &thread->samples, &moment)
        return state_is_runnable(sample->state);
    return false;
}

/* Whether it has lately changed so often that one change would fall near any wait's end. */
static bool is_restless(const struct thread *thread, int64_t time_ns)
{
    struct interval lately = {time_ns - HABIT, time_ns};
    int64_t changes = (int64_t)find_changes(thread, lately, 0).count;

    /* Between two naps it runs too briefly for most polls to see. */
    vec_for_overlapping (wait, &thread->waits, &lately)
        if (wait->kind == CHANNEL_RETRY && wait->id > 0)
            changes += OVERLAP(wait, &lately) / wait->id;
    return changes * WAKE_BEFORE_END >= HABIT;
}

/* A thread did not end the wait if the waiter woke it as that ended. */
static bool is_woken_by(const struct thread *thread, const struct thread *waiter,
                        const struct pause *pause)
{
    struct interval ending = {pause->end_ns - min64(WAKE_BEFORE_END, DURATION(pause) / 2),
                              pause->end_ns + RESOLUTION};
    const struct channel_use *wait = vec_last_before(&thread->waits, ending.start_ns);

    vec_for_starting (wake, &waiter->wakes, &ending)
        if (wait && wait->kind == wake->kind && wait->id == wake->id &&
            wait->end_ns >= wake->start_ns - RESOLUTION)
            return true;
    return false;
}

static bool are_related(const struct process *a, const struct process *b)
{
    return a == b || process_descends_from(a, b) || process_descends_from(b, a);
}

/* While it waits for a CPU, a spinning thread cannot see that its wait is over. */
static int64_t lately_queued_ns(const struct thread *waiter, const struct pause *pause)
{
    struct interval lately = {max64(pause->start_ns, pause->end_ns - HABIT), pause->end_ns};
    int64_t ns = 0;

    vec_for_overlapping (sample, &waiter->samples, &lately)
        ns += sample->lacks_cpu ? OVERLAP(sample, &lately) : 0;
    return ns;
}

struct waker wakers_infer(const struct wakers *wakers, const struct thread *waiter,
                          const struct pause *pause)
{
    bool spins = pause_is_on(pause, CHANNEL_SPIN);
    int64_t end_ns = pause->end_ns;
    int64_t nap_ns = nap_of(pause);
    struct interval lately = {end_ns - nap_ns - lately_queued_ns(waiter, pause) - WAKE_BEFORE_END,
                              end_ns + (spins ? LATEST_AFTER_END : RESOLUTION)};
    struct waker best = {0};
    double least = INFINITY;

    vec_for_each (process, &wakers->timeline->processes) {
        struct interval near = lately;
        /* A child is seen to be gone only when the kernel has taken it down. */
        if (!spins && process->end_ns < end_ns && process_descends_from(process, waiter->process))
            near.start_ns = max64(min64(near.start_ns, process->end_ns - WAKE_BEFORE_END),
                                  near.start_ns - min64(LONGEST_EXIT, DURATION(pause) / 4));
        near.start_ns = max64(near.start_ns, pause->start_ns);
        if (process->start_ns > end_ns || process->end_ns < near.start_ns)
            continue;
        bool is_related = are_related(process, waiter->process);
        /* A child ends only once, and its idle threads merely end with it. */
        const struct thread *ending =
            process->end_ns < near.end_ns && process_descends_from(process, waiter->process)
                ? process_thread(process, process->pid)
                : NULL;
        AUTO_FREE struct thread_list alive = process_threads_in(process, near);
        vec_for_each (each, &alive) {
            const struct thread *thread = *each;
            if (ending && thread != ending)
                continue;
            struct changes last = find_changes(thread, near, end_ns);
            if (thread == waiter || !(last.count || (spins && runs_at(thread, end_ns))) ||
                is_newborn(thread, pause) || is_woken_by(thread, waiter, pause) ||
                (!is_related && is_restless(thread, near.start_ns)))
                continue;
            struct interval before = {pause->start_ns, near.start_ns};
            size_t earlier = ending ? 0 : find_changes(thread, before, 0).count;
            /* Whoever works on without a break is the last resort. */
            double odds = last.count ? chance(last.nearest_ns - end_ns, earlier)
                                     : chance(DURATION(pause), earlier + MOST_CHANGES_COUNTED);
            odds *= is_related ? 1 : 4;
            if (odds < least && (spins || chance(nap_ns, earlier) < (double)DURATION(pause))) {
                least = odds;
                best = (struct waker){last.count ? max64(last.nearest_ns, end_ns - nap_ns) : end_ns,
                                      thread, true};
            }
        }
    }
    return best;
}

const struct thread *wakers_find_starter(const struct wakers *wakers, const struct thread *thread)
{
    int64_t birth_ns = thread_birth_ns(thread);
    struct interval near = {birth_ns - LONGEST_POLL, birth_ns + LONGEST_POLL};
    const struct wake *nearest = NULL;

    vec_for_starting (start, &wakers->starts, &near)
        if (start->thread->process == thread->process && start->thread != thread &&
            (!nearest || llabs(start->time_ns - birth_ns) < llabs(nearest->time_ns - birth_ns)))
            nearest = start;
    return nearest ? nearest->thread : NULL;
}

const struct thread *thread_starting(const struct process *process, int64_t time_ns)
{
    struct interval near = {time_ns - 3 * RESOLUTION, time_ns + RESOLUTION};
    const struct thread *first = process_thread(process, process->pid), *found = NULL;

    AUTO_FREE struct thread_list alive = process_threads_in(process, near);
    vec_for_each (each, &alive) {
        const struct thread *thread = *each;
        vec_for_overlapping (sample, &thread->samples, &near)
            if (state_is_runnable(sample->state) &&
                thread->samples.items->start_ns < near.start_ns &&
                (thread == first ||
                 (!found && (thread->python.count || !first || !first->python.count))))
                found = thread;
    }
    return found ? found : first;
}
