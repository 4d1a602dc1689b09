#include "timeline/waits.h"

#include "base/text.h"

/* The kernel cuts a program's name to this, as the name of its first thread. */
#define THREAD_NAME_LENGTH 15

#define LONGEST_MISSED_SPIN (30 * MILLISECONDS)

/* Brief waits make a flurry if they sum to this much, and to a tenth of the time between them. */
#define LEAST_FLURRY (30 * MILLISECONDS)
#define FLURRY_PARTS 10

static int channel_use_compare(const void *a, const void *b)
{
    const struct channel_use *left = a, *right = b;
    int order = interval_compare(a, b) ?: COMPARE(left->kind, right->kind);

    return order ?: COMPARE(left->id, right->id);
}

/* A poll can miss the yields of a thread that shares its CPU, though it stays on the same line. */
static bool spins_through(const struct thread *thread, struct interval gap)
{
    if (DURATION(&gap) > LONGEST_MISSED_SPIN)
        return false;
    vec_for_overlapping (sample, &thread->python, &gap)
        return sample->start_ns < gap.start_ns && sample->end_ns > gap.end_ns;
    return false;
}

static bool is_mostly_in_pool(const struct thread *thread, struct interval window)
{
    int64_t lead_ns = 0;

    vec_for_overlapping (sample, &thread->samples, &window)
        if (sample->frame && sample->frame->caller) /* MKL's kernels cannot be unwound */
            lead_ns += OVERLAP(sample, &window) * (sample->frame->in_pool ? 1 : -1);
    return lead_ns > 0;
}

/* MKL and OpenBLAS yield to their own pools, and so wait for nobody outside. */
static void drop_pool_yields(struct thread *thread)
{
    AUTO_FREE struct intervals spins = {0}, in_pool = {0};
    size_t kept = 0;

    /* A spin that seldom gets the CPU has few stacks, so its pieces are judged as one. */
    vec_for_each (wait, &thread->waits)
        if (wait->kind == CHANNEL_SPIN)
            intervals_add(&spins, wait->start_ns, wait->end_ns + LONGEST_MISSED_SPIN);
    intervals_merge(&spins);
    vec_for_each (spin, &spins) {
        spin->end_ns -= LONGEST_MISSED_SPIN;
        if (is_mostly_in_pool(thread, *spin))
            vec_push(&in_pool, *spin);
    }
    vec_for_each (wait, &thread->waits)
        if (wait->kind != CHANNEL_SPIN || !COVERED(&in_pool, wait))
            thread->waits.items[kept++] = *wait;
    thread->waits.count = kept;
}

/* The driver also yields, while it waits for the GPU. */
static void mark_spins(struct thread *thread)
{
    AUTO_FREE struct intervals spins = {0};
    __typeof__(thread->samples) samples = {0};

    vec_for_each (wait, &thread->waits) {
        if (wait->kind != CHANNEL_SPIN)
            continue;
        if (wait > thread->waits.items && wait[-1].kind == CHANNEL_SPIN &&
            spins_through(thread, (struct interval){wait[-1].end_ns, wait->start_ns}))
            wait->start_ns = wait[-1].end_ns;
        intervals_subtract(INTERVAL_OF(wait), &thread->in_calls, &spins);
    }
    if (!spins.count)
        return;
    intervals_merge(&spins);
    vec_for_each (sample, &thread->samples) {
        struct sample rest = *sample;
        vec_for_overlapping (spin, &spins, sample) {
            if (!state_is_runnable(sample->state) || (sample->frame && sample->frame->in_cuda))
                break;
            struct sample piece = rest;
            piece.end_ns = spin->start_ns;
            if (DURATION(&piece) > 0)
                vec_push(&samples, piece);
            piece.start_ns = max64(rest.start_ns, spin->start_ns);
            piece.end_ns = rest.start_ns = min64(rest.end_ns, spin->end_ns);
            piece.lacks_cpu = sample->state == STATE_QUEUED;
            piece.state = STATE_POLL;
            vec_push(&samples, piece);
        }
        if (DURATION(&rest) > 0)
            vec_push(&samples, rest);
    }
    vec_free(&thread->samples);
    thread->samples = samples;
}

/* A wait on a lock may only be handing work over, and one that no poll saw may be such a wait. */
static bool awaits_outside(const struct sample *sample)
{
    return sample->state == STATE_POLL || sample->state == STATE_CHILD ||
           sample->state == STATE_SLEEP;
}

/* The waits that no poll saw are of the same kind as those around them. */
static void mark_flurry(struct sample *first, const struct sample *last)
{
    enum thread_state state = first->state;

    for (struct sample *sample = first; sample <= last; sample++) {
        if (sample->state == STATE_BLOCKED && !sample->frame)
            sample->state = state;
        sample->in_flurry = awaits_outside(sample);
        state = sample->in_flurry ? sample->state : state;
    }
}

static void mark_flurries(struct thread *thread)
{
    vec_for_each (first, &thread->samples) {
        struct sample *last = first;
        int64_t brief_ns = 0, between_ns = 0;
        if (!awaits_outside(first))
            continue;
        for (struct sample *next = first;
             next <= vec_last(&thread->samples) && next->start_ns - last->end_ns <= LONGEST_CHECK;
             next++) {
            if (awaits_outside(next) && DURATION(next) < SHORTEST_STALL)
                brief_ns += DURATION(next);
            if (awaits_outside(next) || next->state == STATE_BLOCKED) {
                between_ns += max64(next->start_ns - last->end_ns, 0);
                last = next;
            }
        }
        if (brief_ns >= max64(LEAST_FLURRY, between_ns / FLURRY_PARTS))
            mark_flurry(first, last);
        first = last;
    }
}

void thread_link_waits(struct thread *thread)
{
    vec_order(&thread->waits, channel_use_compare);
    vec_order(&thread->wakes, channel_use_compare);
    if (thread->python.count || thread->tid == thread->process->pid)
        drop_pool_yields(thread);
    mark_spins(thread);
    mark_flurries(thread);
    thread->runs_model = thread->calls.count;
    vec_for_each (sample, &thread->samples)
        thread->runs_model |= sample->frame && sample->frame->in_cuda;
    vec_for_each (visit, &thread->visits)
        thread->runs_model |=
            visit->place->kind == PLACE_MODEL || visit->place->kind == PLACE_REQUEST;
}

int64_t thread_birth_ns(const struct thread *thread)
{
    if (thread->samples.count)
        return thread->samples.items->start_ns;
    return thread->tid != thread->process->pid && thread->wakes.count
               ? thread->wakes.items->start_ns
               : thread->process->start_ns;
}

int64_t thread_working_ns(const struct thread *thread, struct interval window)
{
    int64_t ns = 0;

    vec_for_overlapping (sample, &thread->samples, &window)
        ns += state_is_idle(sample->state) ? 0 : OVERLAP(sample, &window);
    return ns;
}

const char *process_title(const struct process *process)
{
    const struct thread *first = process_thread(process, process->pid);
    char start[THREAD_NAME_LENGTH + 1];

    if (!first || !first->samples.count)
        return process->name;
    /* PyTorch names main threads too, but not to title their processes. */
    snprintf(start, sizeof(start), "%s", first->name);
    return strstr(process->name, start) || text_starts_with(start, "pt_") ? process->name
                                                                          : first->name;
}

bool process_descends_from(const struct process *process, const struct process *ancestor)
{
    do
        process = process->parent;
    while (process && process != ancestor);
    return process != NULL;
}

const struct process *process_first_image(const struct process *process)
{
    while (process->parent &&
           (process->parent->pid == process->pid || !process->parent->threads.count))
        process = process->parent;
    return process;
}

bool process_leads_rank(const struct process *process)
{
    for (; process->parent && process->parent->rank == process->rank; process = process->parent)
        if (process->parent->pid != process->pid)
            return false;
    return process->rank >= 0;
}
