#include "findings/finding.h"

#include "base/tally.h"
#include "frameworks/framework.h"
#include "timeline/threads.h"

const char *const recurrence_names[] = {RECURRENCES(VOCABULARY_TEXT)};

#define NOTEWORTHY_READ (INT64_C(1) << 20)

static bool evidence_covers(const struct evidence *evidence, const struct thread *thread,
                            int64_t time_ns)
{
    struct interval moment = {time_ns, time_ns + 1};

    vec_for_overlapping (segment, &evidence->segments, &moment)
        return segment->thread == thread;
    return false;
}

static void collect_records(struct evidence *evidence, struct interval window)
{
    AUTO(intern_free) struct intern threads = {0};

    vec_for_overlapping (segment, &evidence->segments, &window) {
        const struct thread *thread = segment->thread;
        if (!thread || !intern_is_new(&threads, &thread, sizeof(thread)))
            continue;
        /* A record's ends may be another cause's, or the profiler's, so its middle counts too. */
        vec_for_starting (span, &thread->spans, &window) {
            if (span->kind == SPAN_ALLOCATION && segment->cause != CAUSE_ALLOCATION)
                continue;
            if (evidence_covers(evidence, thread, span->start_ns) ||
                evidence_covers(evidence, thread, span->start_ns + DURATION(span) / 2))
                vec_push(&evidence->spans, span);
        }
        vec_for_starting (call, &thread->calls, &window)
            if (!call_kind_submits(call->kind) &&
                evidence_covers(evidence, thread, call->end_ns - 1))
                vec_push(&evidence->calls, call);
    }
}

static void collect_evidence(struct finding *finding)
{
    AUTO_FREE struct intervals windows = {0};

    vec_for_each (step, &finding->steps) {
        intervals_add(&windows, (*step)->start_ns, (*step)->end_ns);
        vec_for_each (segment, &(*step)->segments)
            if (segment->cause == finding->cause &&
                (segment->cause != CAUSE_WORK || !(*step)->computing_ns ||
                 segment->reason == REASON_COMPUTING))
                vec_push(&finding->evidence.segments, *segment);
    }
    vec_make_disjoint(&finding->evidence.segments);
    if (cause_is_named(finding->cause))
        vec_for_each (window, &windows)
            collect_records(&finding->evidence, *window);
}

/* The line whose spans took longest in all, not counting spans inside others. */
static const char *heaviest_site(const struct evidence *evidence)
{
    AUTO(tally_free) struct tally sites = {0};
    const struct span *outer = NULL;

    vec_for_each (each, &evidence->spans) {
        const struct span *span = *each;
        if (!*span->site || span->kind == SPAN_PYTHON_LINE || (outer && ENCLOSES(outer, span)))
            continue;
        tally_add(&sites, span->site, DURATION(span));
        outer = span;
    }
    return tally_top(&sites);
}

static const char *sampled_site(const struct finding *finding, const struct segment *segment)
{
    /* What there is to change about a child process is the line that waits for it. */
    const char *site =
        segment->reason == REASON_CHILD ? "" : thread_site(segment->thread, INTERVAL_OF(segment));

    return *site ? site : thread_site(finding->worst->thread, segment_wait(segment));
}

static const char *commonest_site(const struct finding *finding)
{
    AUTO(tally_free) struct tally sites = {0};

    vec_for_each (segment, &finding->evidence.segments) {
        const char *site = sampled_site(finding, segment);
        if (*site)
            tally_add(&sites, site, DURATION(segment));
    }
    return tally_top(&sites);
}

static const char *site_of(const struct finding *finding, const struct segment *longest)
{
    const struct evidence *evidence = &finding->evidence;
    bool is_brief = DURATION(longest) < SHORTEST_SEEN;
    int64_t recorded_ns = 0;

    vec_for_each (span, &evidence->spans) {
        if (!*(*span)->site || (*span)->kind == SPAN_PYTHON_LINE ||
            longest->reason == REASON_EXTENSION) /* the span is the import around it */
            continue;
        recorded_ns += DURATION(*span);
        /* The lines inside a capture are not what is to change. */
        if (OVERLAP(*span, longest) || (*span)->kind == SPAN_GRAPH_RECORDING ||
            (is_brief && recorded_ns > finding->ns / 4))
            return heaviest_site(evidence);
    }

    /* Waits for the GIL, or naps between checks, are many and short, so no one says much. */
    const char *site =
        is_brief || finding->occasion == IN_EVERY_STEP || finding->cause == CAUSE_HOST_STALL
            ? commonest_site(finding)
            : sampled_site(finding, longest);
    site = *site ? site : heaviest_site(evidence);
    return *site || !step_is_phase(finding->worst) ? site : finding->worst->scope->site;
}

static bool idles_in_event_loop(const struct thread *thread, struct interval when)
{
    int64_t ns = 0;

    vec_for_overlapping (sample, &thread->python, &when)
        ns += python_awaits_events(sample->frame) ? OVERLAP(sample, &when) : 0;
    return ns * 2 > DURATION(&when);
}

/*
 * An idle event loop's own line only started it. Of the awaits that were under way, the last to end
 * in the step is what held that up.
 */
static const char *site_behind_event_loop(const struct finding *finding,
                                          const struct segment *segment, const char *site)
{
    const struct step *step = finding->worst;
    struct interval wait = segment_wait(segment);

    vec_for_each (each, &finding->steps)
        step = ENCLOSES(*each, segment) ? *each : step;
    if (!step->thread || !idles_in_event_loop(step->thread, wait) ||
        !text_is(site, thread_site(step->thread, wait)))
        return site;

    struct interval after = {wait.start_ns + DURATION(&wait) / 2, step->end_ns};
    vec_for_starting (span, &step->thread->spans, &after)
        if (span->kind == SPAN_RESUME && span->start_ns - after.start_ns <= span->value)
            site = span->site;
    return site;
}

/* Whether what it did before that time is all loaded. Samples cover a thread's life. */
static bool is_seen_from_birth(const struct thread *thread, int64_t time_ns)
{
    int64_t born_ns = thread->samples.count ? thread->samples.items->start_ns - 1 : -TIMELINE_LIMIT;

    return !intervals_covered(&thread->process->holes, born_ns, time_ns);
}

static bool thread_is_new(const struct segment *segment, const struct step *step)
{
    const struct thread *thread = segment->thread;

    /* Code is loaded and compiled for the whole process. */
    return segment->cause != CAUSE_LAZY_LOADING && segment->cause != CAUSE_JIT &&
           step->scope->kind == SCOPE_STEP && step->index > 0 && thread && thread->calls.count &&
           thread->calls.items[0].start_ns >= step->start_ns &&
           is_seen_from_birth(thread, step->start_ns);
}

/* Returns the time that the driver's cache would save. */
static int64_t examine_driver_cache(struct finding *finding, const struct ledger *ledger)
{
    const char *state = process_property(ledger->process, PROPERTY_CACHE, "cuda");
    int64_t ns = 0;

    vec_for_each (segment, &finding->evidence.segments)
        ns += driver_cache_would_save(&ledger->driver_cache_misses, segment);
    if (!text_is(state, "filled") && ns > finding->ns / 10)
        finding->evidence.driver_cache = state;
    return ns;
}

static void examine_searches(struct finding *finding, const struct ledger *ledger)
{
    struct evidence *evidence = &finding->evidence;

    vec_for_each (search, &ledger->searches) {
        size_t first = vec_first_reaching(&evidence->segments, search->start_ns);
        if (first == evidence->segments.count ||
            evidence->segments.items[first].start_ns >= search->end_ns)
            continue;
        evidence->searches++;
        evidence->candidates += (int64_t)search->candidates.count;
        if (!evidence->search || DURATION(search) > DURATION(evidence->search))
            evidence->search = search;
    }
    if (!evidence->search)
        return;
    examine_driver_cache(finding, ledger);
    /* Tuners remember their results, so a search in a later step is for a new problem. */
    if (finding->recurs != RECURS_PER_THREAD &&
        (finding->occasion == IN_LATE_SPIKE || finding->steps.count > 1))
        finding->recurs = RECURS_PER_SHAPE;
}

static void examine_plans(struct finding *finding, const struct ledger *ledger)
{
    struct evidence *evidence = &finding->evidence;
    int64_t planning_ns = 0, missed_ns = examine_driver_cache(finding, ledger);

    vec_for_each (span, &evidence->spans) {
        if (!span_builds_plan(*span))
            continue;
        evidence->plans++;
        planning_ns += DURATION(*span);
        if (!evidence->plan || DURATION(*span) > DURATION(evidence->plan))
            evidence->plan = *span;
    }
    if (planning_ns <= finding->ns / 2)
        evidence->plan = NULL;
    evidence->plans_compiled = finding->parts[CAUSE_JIT] > finding->ns / 4;
    if (evidence->plans && finding->occasion == IN_LATE_SPIKE &&
        finding->recurs != RECURS_PER_THREAD)
        finding->recurs = RECURS_PER_SHAPE;
    else if (finding->recurs == RECURS_PER_PROCESS && missed_ns > finding->ns / 2)
        finding->recurs = RECURS_PER_MACHINE;
}

/* Why set-up came back: for new problems, on a new thread, or because it was not kept. */
static void examine_repeats(struct finding *finding, const struct repeats *repeats)
{
    int64_t fresh_ns = 0, thread_ns = 0, forgotten_ns = 0;

    vec_for_each (segment, &finding->evidence.segments) {
        fresh_ns += COVERED(&repeats->new_problem, segment);
        thread_ns += COVERED(&repeats->new_thread, segment);
        forgotten_ns += COVERED(&repeats->forgotten, segment);
    }
    if ((fresh_ns + thread_ns + forgotten_ns) * 4 < finding->ns)
        return;
    if (thread_ns + forgotten_ns > fresh_ns)
        finding->recurs = thread_ns > forgotten_ns ? RECURS_PER_THREAD : RECURS_EVERY_STEP;
    else if (finding->occasion & AFTER_WARM_UP)
        finding->recurs = RECURS_PER_SHAPE;
}

/* Why it compiled again: by the note for most of the finding, if recompiles are a fair part. */
static void examine_recompiles(struct finding *finding, const struct process *process)
{
    const struct span *best = NULL, *current = NULL;
    int64_t all_ns = 0, best_ns = 0, current_ns = 0;

    vec_for_each (segment, &finding->evidence.segments) {
        const struct span *note = recompile_note(process, segment);
        if (!note)
            continue;
        current_ns = (note == current ? current_ns : 0) + DURATION(segment);
        current = note;
        all_ns += DURATION(segment);
        if (current_ns > best_ns) {
            best_ns = current_ns;
            best = note;
        }
    }
    if (best && all_ns * 10 >= finding->ns) {
        finding->evidence.recompiled_because = best->detail;
        finding->evidence.recompiled_at_break = recompile_is_for_value_read(process, best);
        finding->evidence.recompiled_for = (enum recompile_change)best->value;
    }
}

static void examine_compiles(struct finding *finding, const struct ledger *ledger)
{
    struct evidence *evidence = &finding->evidence;
    int64_t missed_ns = examine_driver_cache(finding, ledger);
    bool again = false, missed = false;

    vec_for_each (each, &evidence->spans) {
        const struct span *span = *each;
        missed |= span_cache(span) && !text_is(span->outcome, "hit");
        if (span->kind == SPAN_COMPILE) {
            again |= span->value == 1;
            missed_ns += text_is(span->outcome, "miss") ? DURATION(span) : 0;
            evidence->driver_cache = NULL; /* the framework's own caches come first */
        }
    }
    /* Building a model in JAX always compiles each small operation for many shapes. */
    if (finding->worst != &ledger->startup || !ledger->steps.count)
        examine_recompiles(finding, ledger->process);
    if (evidence->recompiled_because ? evidence->recompiled_for == RECOMPILE_SHAPE
                                     : again && finding->occasion == IN_LATE_SPIKE)
        finding->recurs = RECURS_PER_SHAPE;
    else if (missed && missed_ns > finding->ns / 2 && finding->recurs == RECURS_PER_PROCESS)
        finding->recurs = RECURS_PER_MACHINE;
}

/* What all threads of the processes involved read, from the first segment to the last's end. */
static void examine_reading(struct evidence *evidence)
{
    AUTO(intern_free) struct intern processes = {0};
    struct usage read = {0};

    vec_for_each (segment, &evidence->segments) {
        if (!segment->thread ||
            !intern_is_new(&processes, &segment->thread->process, sizeof(void *)))
            continue;
        struct interval during = HULL(evidence->segments.items, vec_last(&evidence->segments));
        AUTO_FREE struct thread_list alive = process_threads_in(segment->thread->process, during);
        vec_for_each (each, &alive) {
            const struct thread *thread = *each;
            size_t first = vec_first_from(&thread->usage, during.start_ns);
            size_t last = vec_first_from(&thread->usage, during.end_ns);
            if (first == thread->usage.count)
                continue;
            struct usage before = first ? thread->usage.items[first - 1] : (struct usage){0};
            struct usage after = thread->usage.items[last < thread->usage.count ? last : last - 1];
            if (intervals_covered(&thread->process->holes, before.time_ns + SECONDS,
                                  thread->usage.items[first].time_ns - SECONDS))
                before = thread->usage.items[first]; /* the totals in between are not loaded */
            add_capped(&read.major_faults, max64(after.major_faults - before.major_faults, 0));
            add_capped(&read.read_bytes, max64(after.read_bytes - before.read_bytes, 0));
        }
    }
    if (read.read_bytes >= NOTEWORTHY_READ)
        evidence->reading = read;
}

static void examine_stalls(struct finding *finding)
{
    vec_for_each (span, &finding->evidence.spans)
        finding->evidence.full_collections += (*span)->kind == SPAN_GC &&
                                              (*span)->value == OLDEST_GENERATION &&
                                              DURATION(*span) > finding->ns / 100;
    if (finding->recurs != RECURS_EVERY_STEP)
        finding->recurs = RECURS_UNKNOWN;
}

/* More launches take more of the host's time, which the trace cannot set apart from the rest. */
static void examine_remainder(struct finding *finding, const struct ledger *ledger)
{
    const struct step *step = finding->worst;
    int64_t usual = step->steady->kernels;

    finding->recurs = RECURS_UNKNOWN;
    vec_for_each (search, &ledger->searches)
        if (OVERLAP(search, step))
            return;
    if (finding->cause == CAUSE_UNEXPLAINED && usual && step->kernels * 4 > usual * 5)
        finding->evidence.step_with_extra_kernels = step;
}

void finding_examine(struct finding *finding, const struct ledger *ledger)
{
    struct evidence *evidence = &finding->evidence;
    const struct segment *longest = NULL;
    int64_t inferred_ns = 0, by_reason[REASON_COUNT] = {0};

    collect_evidence(finding);
    vec_for_each (segment, &evidence->segments) {
        finding->ns += DURATION(segment);
        if (segment->part != segment->cause)
            finding->parts[segment->part] += DURATION(segment);
        inferred_ns += segment->inferred ? DURATION(segment) : 0;
        by_reason[segment->reason] += DURATION(segment);
        if (by_reason[segment->reason] > by_reason[finding->reason])
            finding->reason = segment->reason;
        if (!longest || DURATION(segment) > DURATION(longest))
            longest = segment;
    }
    finding->inferred = inferred_ns * 2 > finding->ns;
    if (finding->reason == REASON_GRAPH_BREAK) { /* its segments are shares, with no true place */
        finding->site = busiest_break_site(
            ledger->process, HULL(evidence->segments.items, vec_last(&evidence->segments)));
    } else {
        finding->site =
            longest ? site_behind_event_loop(finding, longest, site_of(finding, longest)) : "";
        if (!cause_is_one_off(finding->cause) && finding->cause != CAUSE_TRACER)
            evidence->whereabouts = whereabouts_find(&evidence->segments, *finding->site);
    }
    if (longest && finding->recurs != RECURS_EVERY_STEP && thread_is_new(longest, finding->worst))
        finding->recurs = RECURS_PER_THREAD;

    if (by_reason[REASON_RANK_WAIT] * 2 > finding->ns)
        evidence->waited_ns = by_reason[REASON_RANK_WAIT];
    else if (finding->cause == CAUSE_AUTOTUNING)
        examine_searches(finding, ledger);
    else if (finding->cause == CAUSE_LIBRARY_SETUP)
        examine_plans(finding, ledger);
    else if (finding->cause == CAUSE_JIT)
        examine_compiles(finding, ledger);
    else if (finding->cause == CAUSE_IO && longest)
        examine_reading(evidence);
    else if (finding->cause == CAUSE_HOST_STALL)
        examine_stalls(finding);
    else if (!cause_is_named(finding->cause))
        examine_remainder(finding, ledger);
    if (finding->cause == CAUSE_AUTOTUNING || finding->cause == CAUSE_LIBRARY_SETUP ||
        finding->cause == CAUSE_GRAPH_CAPTURE)
        examine_repeats(finding, &ledger->repeats);
}

void finding_add_step(struct finding *finding, const struct step *step)
{
    if (!finding->worst ||
        step_cost_of(step, finding->cause) > step_cost_of(finding->worst, finding->cause))
        finding->worst = step;
    vec_push(&finding->steps, step);
}

void finding_free(struct finding *finding)
{
    vec_free(&finding->steps);
    vec_free(&finding->evidence.segments);
    vec_free(&finding->evidence.spans);
    vec_free(&finding->evidence.calls);
}
