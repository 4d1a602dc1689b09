#include "ledger/parts.h"

#include "ledger/chains.h"
#include "ledger/detectors/detector.h"
#include "scopes/spills.h"
#include "timeline/waits.h"

/* One thread's account of its own time. */
struct track {
    const struct thread *thread;
    const struct segments *own;
    struct segments stalls;
    struct intervals steps, spills;
    bool is_followed;
};

/* Splits the search's duration by what its thread's segments show inside it. */
static void search_measure_parts(struct search *search, const struct segments *segments)
{
    struct interval timing = {search->timing_from_ns, search->end_ns};

    vec_for_overlapping (segment, segments, search) {
        int64_t ns = OVERLAP(segment, search);
        if (segment->part == CAUSE_JIT &&
            (segment->cause != CAUSE_JIT || segment->reason != segment->part_reason ||
             segment->name != segment->part_name))
            search->compile_ns += ns;
        else if (segment->part == CAUSE_LAZY_LOADING || segment->part == CAUSE_IMPORT)
            search->load_ns += ns;
        else if (segment->part == CAUSE_LIBRARY_SETUP)
            search->build_ns += ns;
        else if (segment->part == CAUSE_AUTOTUNING) {
            search->timing_ns += OVERLAP(segment, &timing);
            search->build_ns += ns - OVERLAP(segment, &timing);
        }
    }
}

void thread_settle(const struct ledger *ledger, const struct thread *thread,
                   struct segments *segments)
{
    AUTO_FREE struct claims claims = {0};

    detectors_claim(ledger, thread, &claims);
    claims_settle(&claims, thread, segments);
    gil_charge(thread, segments);
    crowding_charge(&ledger->pools, thread, segments);
    vec_for_each (search, &ledger->searches)
        if (search->thread == thread)
            search_measure_parts(search, segments);
}

/* Adds the time in which the thread was doing something itself. Merge the set afterwards. */
static void add_own_time(const struct thread *thread, struct interval window, struct intervals *set)
{
    vec_for_overlapping (call, &thread->in_calls, &window)
        intervals_add(set, call->start_ns, call->end_ns);
    vec_for_overlapping (sample, &thread->samples, &window)
        if (state_is_runnable(sample->state))
            intervals_add(set, sample->start_ns, sample->end_ns);
}

/* What a background thread waits for, or costs the profiler, holds nobody up. */
static bool blocks_from_background(const struct thread *thread, const struct segment *segment)
{
    return !thread->runs_model && segment->cause != CAUSE_TRACER && segment->cause != CAUSE_IO &&
           (segment->cause != CAUSE_HOST_STALL || segment->reason == REASON_GC);
}

static bool is_on_gpu_thread(const struct thread *thread, const struct segment *segment)
{
    (void)segment;
    return thread->runs_model;
}

static bool is_search(const struct thread *thread, const struct segment *segment)
{
    (void)thread;
    return segment->cause == CAUSE_AUTOTUNING;
}

/* The wanted segments of `count` tracks, at least one. Where they overlap, the first track wins. */
static struct segments pool(const struct track *tracks, size_t count,
                            bool (*wanted)(const struct thread *, const struct segment *))
{
    struct segments first = {0}, second = {0};

    if (count == 1) {
        vec_for_each (segment, tracks->own)
            if (wanted(tracks->thread, segment))
                vec_push(&first, *segment);
        return first;
    }
    first = pool(tracks, count / 2, wanted);
    second = pool(tracks + count / 2, count - count / 2, wanted);
    segments_fill(&first, &second, NULL);
    vec_free(&second);
    return first;
}

/* A search on a compiler's worker thread is a part of the compile that waits for it. */
static void show_searches_as_parts(struct segments *path, const struct segments *other)
{
    struct segments parts = {0};

    vec_for_each (segment, path) {
        if (segment->cause != CAUSE_JIT || segment->part != CAUSE_JIT)
            continue;
        vec_for_overlapping (search, other, segment) {
            struct segment part = *segment;
            part.part = CAUSE_AUTOTUNING;
            part.part_reason = search->reason;
            part.part_name = search->name;
            segments_append(&parts, &part, INTERSECTION(segment, search));
        }
    }
    if (!parts.count)
        return;
    segments_fill(&parts, path, NULL);
    vec_free(path);
    *path = parts;
}

const char *compiler_name(const struct process *process)
{
    static const char *const compilers[] = {
        "ptxas", "nvcc", "cicc",  "nvlink",  "fatbinary", "cc1", "cc1plus",  "cc",   "c++",
        "gcc",   "g++",  "clang", "clang++", "as",        "ld",  "collect2", "ninja"};
    size_t length = strcspn(process->name, " ");

    for (size_t i = 0; i < ARRAY_LENGTH(compilers); i++)
        if (strlen(compilers[i]) == length && strncmp(process->name, compilers[i], length) == 0)
            return compilers[i];
    return NULL;
}

static void borrow_from_compilers(const struct ledger *ledger, struct segments *path,
                                  const struct intervals *busy)
{
    const struct timeline *timeline = ledger->timeline;
    AUTO_FREE struct segments segments = {0};
    AUTO_FREE struct claims claims = {0};

    vec_for_each (child, &timeline->processes)
        if (compiler_name(child) && process_descends_from(child, ledger->process))
            claims_add(&claims, CLAIM(child, REASON_COMPILER_PROCESS, PRIORITY_RECORDED,
                                      compiler_name(child)));
    claims_settle(&claims, NULL, &segments);
    segments_fill(path, &segments, busy);
}

/* What a waiting thread is charged with: threads that use the GPU first, then the others, then
 * compilers. Sets `busy` to when any thread was at work. */
static struct segments find_background(const struct ledger *ledger, const struct track *tracks,
                                       struct intervals *busy)
{
    const struct process *process = ledger->process;
    const struct interval always = {INT64_MIN, INT64_MAX};
    struct segments background = pool(tracks, process->threads.count, is_on_gpu_thread);
    AUTO_FREE struct segments others = pool(tracks, process->threads.count, blocks_from_background);

    vec_for_each (thread, &process->threads)
        if (thread->runs_model)
            add_own_time(thread, always, busy);
    intervals_merge(busy);
    segments_fill(&background, &others, busy);
    borrow_from_compilers(ledger, &background, busy);
    vec_for_each (thread, &process->threads)
        if (!thread->runs_model)
            add_own_time(thread, always, busy);
    stalls_add_unsampled_work(ledger, busy);
    intervals_merge(busy);
    return background;
}

void critical_path_follow(struct ledger *ledger)
{
    const struct process *process = ledger->process;
    AUTO_FREE struct track *tracks = xcalloc(process->threads.count + 1, sizeof(*tracks));
    AUTO_FREE struct segments *own = xcalloc(process->threads.count + 1, sizeof(*own));
    AUTO_FREE struct segments background = {0}, searches = {0};
    AUTO_FREE struct intervals busy = {0};
    struct chains *chains = chains_open(ledger, own, &busy);
    unsigned at_watch = stalls_at_watch(ledger);

    for (size_t i = 0; i < process->threads.count; i++) {
        thread_settle(ledger, &process->threads.items[i], &own[i]);
        tracks[i] = (struct track){&process->threads.items[i], &own[i]};
    }
    if (process->threads.count) {
        background = find_background(ledger, tracks, &busy);
        searches = pool(tracks, process->threads.count, is_search);
    }
    vec_for_each (step, &ledger->steps)
        if (step->thread)
            intervals_add(&tracks[step->thread - process->threads.items].steps, step->start_ns,
                          step->end_ns);
    vec_for_each (each, &ledger->parts) {
        struct step *part = *each;
        struct track *track = part->thread ? &tracks[part->thread - process->threads.items] : NULL;
        if (track && !track->is_followed) {
            track->is_followed = true;
            track->stalls = stalls_find(process, part->thread, at_watch, &busy);
            intervals_merge(&track->steps);
            track->spills = spills_find(part->thread, &track->steps);
            spills_add_loader_waits(part->thread, &track->spills);
        }
        if (part->scope->kind == SCOPE_LAUNCH) {
            chains_follow_launch(chains, part);
        } else if (track) {
            AUTO_FREE struct intervals own_time = {0};
            add_own_time(part->thread, INTERVAL_OF(part), &own_time);
            intervals_merge(&own_time);
            segments_fill_within(&part->segments, track->own, INTERVAL_OF(part), NULL);
            vec_for_overlapping (spill, &track->spills, part)
                segments_fill_with(&part->segments, segment_of(REASON_NONE, part->thread),
                                   INTERSECTION(spill, part), NULL);
            chains_follow(chains, part);
            segments_fill_within(&part->segments, &background, INTERVAL_OF(part), &own_time);
            segments_fill_within(&part->segments, &track->stalls, INTERVAL_OF(part), NULL);
        }
        enum reason rest = part->scope->kind == SCOPE_IDLE ? REASON_IDLE : REASON_NONE;
        segments_fill_with(&part->segments, segment_of(rest, part->thread), INTERVAL_OF(part),
                           NULL);
        show_searches_as_parts(&part->segments, &searches);
    }
    chains_follow_head_starts(chains);
    crowding_even_out(ledger);
    for (size_t i = 0; i < process->threads.count; i++) {
        vec_free(&own[i]);
        vec_free(&tracks[i].stalls);
        vec_free(&tracks[i].steps);
        vec_free(&tracks[i].spills);
    }
    chains_close(chains);
}
