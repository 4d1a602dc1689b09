#include "causes/searches/searches.h"

#include "base/text.h"
#include "causes/searches/trials.h"

#include <string.h>

/* XLA's helper kernels this far apart belong to different searches. */
#define XLA_SEARCH_GAP (1 * SECONDS)
/* A trial with this many event records times the same work again and again. */
#define REPEATED_RECORDS 6

/* Consecutive trials of one thread. */
struct series {
    const struct trial *first;
    size_t count;
};

const char *tuner_title(const char *tuner)
{
    static const char *const titles[][2] = {
        {"cudnn", "cuDNN"}, {"triton", "Triton"}, {"inductor", "Inductor"}, {"xla", "XLA"}};

    for (size_t i = 0; i < ARRAY_LENGTH(titles); i++)
        if (strcmp(tuner, titles[i][0]) == 0)
            return titles[i][1];
    return tuner;
}

/* Trials that repeat the one before without a rehearsal measure the same candidate again. */
static void add_candidates(struct search *search, struct series series)
{
    int64_t since_ns = search->timing_from_ns;

    for (const struct trial *trial = series.first; trial < series.first + series.count; trial++) {
        int64_t runs = trial->records >= REPEATED_RECORDS && !strcmp(search->tuner, "triton")
                           ? trial->records / 2
                           : 1;
        bool again = trial > series.first &&
                     (runs > 1 ? !trial->rehearsed
                               : !trial->rehearsed && trial->signature == trial[-1].signature);
        if (!again || !search->candidates.count)
            vec_push(&search->candidates,
                     (struct candidate){trial->longest->shape->name, INT64_MAX});

        struct candidate *candidate = vec_last(&search->candidates);
        candidate->run_ns = min64(candidate->run_ns, trial->gpu_ns / runs);
        candidate->spent_ns += trial->end_ns - since_ns;
        since_ns = trial->end_ns;
    }
}

static struct series trials_within(const struct trials *trials, struct interval window)
{
    size_t first = vec_first_from(trials, window.start_ns);

    return (struct series){trials->count ? trials->items + first : NULL,
                           vec_first_from(trials, window.end_ns) - first};
}

static void keep(const struct scene *scene, struct search search)
{
    /* A candidate that failed has no time. */
    for (size_t i = 0; i < search.candidates.count; i++) {
        const struct candidate *all = search.candidates.items;
        if (all[i].run_ns > 0 &&
            (all[search.winner].run_ns <= 0 || all[i].run_ns < all[search.winner].run_ns))
            search.winner = i;
        if (all[i].run_ns > all[search.slowest].run_ns)
            search.slowest = i;
    }
    if (!search.site || !*search.site)
        search.site = explanation_site(scene->explanation, search.thread, INTERVAL_OF(&search));
    search.peak_device_bytes = process_peak_memory(scene->process, search.start_ns, search.end_ns);
    vec_push(&scene->explanation->searches, search);
}

static void find_declared(const struct scene *scene, const struct thread *thread,
                          const struct trials *trials, struct intervals *taken)
{
    vec_for_each (span, &thread->spans) {
        if (span->kind != SPAN_SEARCH || strcmp(span->outcome, "hit") == 0 || !DURATION(span) ||
            intervals_contain(taken, span->start_ns))
            continue;
        struct search search = {.start_ns = span->start_ns,
                                .end_ns = span->end_ns,
                                .thread = thread,
                                .timing_from_ns = span->start_ns,
                                .tuner = span->name,
                                .shape = span->detail,
                                .site = span->site};
        struct interval inside = {span->start_ns, span->end_ns + 1};
        vec_for_starting (each, &thread->spans, &inside)
            if (each->kind == SPAN_CANDIDATE)
                vec_push(&search.candidates,
                         (struct candidate){each->name, each->value, DURATION(each)});
        if (!search.candidates.count)
            add_candidates(&search, trials_within(trials, inside));
        intervals_add(taken, span->start_ns, span->end_ns);
        keep(scene, search);
    }
}

static void keep_xla(const struct scene *scene, const struct thread *thread,
                     const struct trials *trials, struct interval window, struct intervals *taken)
{
    struct search search = {.start_ns = window.start_ns,
                            .end_ns = window.end_ns,
                            .thread = thread,
                            .timing_from_ns = window.start_ns,
                            .tuner = "xla",
                            .shape = ""};
    const struct span *compile = thread_span_at(thread, SPAN_COMPILE, window.start_ns);
    struct series series = trials_within(trials, window);

    if (series.count)
        search.end_ns = max64(search.end_ns, series.first[series.count - 1].end_ns);
    if (compile) {
        search.shape = compile->detail;
        search.site = compile->site;
    }
    add_candidates(&search, series);
    intervals_add(taken, search.start_ns, search.end_ns);
    keep(scene, search);
}

static void find_xla(const struct scene *scene, const struct thread *thread,
                     const struct trials *trials, struct intervals *taken)
{
    struct intervals compiles = {0};
    struct interval window = {0};
    size_t compile = 0;

    process_span_times(scene->process, SPAN_COMPILE, &compiles);
    intervals_merge(&compiles);
    vec_for_each (launch, &scene->launches) {
        const struct gpu_op *op = launch->op;
        if (!op->launch || &scene->process->threads.items[op->thread] != thread ||
            !kernel_serves_xla_tuner(op->shape->name))
            continue;
        if (DURATION(&window) && (launch->time_ns - window.end_ns > XLA_SEARCH_GAP ||
                                  vec_first_reaching(&compiles, launch->time_ns) != compile)) {
            keep_xla(scene, thread, trials, window, taken);
            window = (struct interval){0};
        }
        if (!DURATION(&window))
            window.start_ns = launch->time_ns;
        window.end_ns = max64(max64(op->end_ns, op->launch->end_ns), launch->time_ns + 1);
        compile = vec_first_reaching(&compiles, launch->time_ns);
    }
    if (DURATION(&window))
        keep_xla(scene, thread, trials, window, taken);
    vec_free(&compiles);
}

/* The first use of a plan in the trial or its lead-in, or NULL. */
static const struct span *new_plan_in(const struct thread *thread, const struct trial *trial)
{
    struct interval window = {trial->lead_in_ns, trial->end_ns};
    const struct span *last = NULL;

    vec_for_starting (span, &thread->spans, &window)
        if (span->kind == SPAN_LIBRARY_RUN && span->value && strcmp(span->outcome, "first") == 0)
            last = span;
    return last;
}

static bool loads_module_in(const struct thread *thread, struct interval window)
{
    vec_for_starting (call, &thread->calls, &window)
        if (call->kind == CALL_MODULE_LOAD)
            return true;
    return false;
}

/*
 * Names the tuner, or returns NULL for what may be the user's own benchmark: that repeats the same
 * kernels, or moves on to other problems.
 */
static const char *tuner_of(const struct thread *thread, struct series series, const char **problem)
{
    size_t rehearsed_once = 0, changes = 0, plans = 0, reloads = 0;

    for (const struct trial *trial = series.first; trial < series.first + series.count; trial++) {
        const struct span *plan = new_plan_in(thread, trial);
        bool later = trial > series.first;
        rehearsed_once += trial->rehearsed > 0 && trial->rehearsed < 2 * trial->kernels;
        changes += later && trial->signature != trial[-1].signature;
        if (plan && !plans)
            *problem = plan->detail;
        plans += plan && plan->detail == *problem;
        reloads += later && trial->records >= REPEATED_RECORDS &&
                   trial->longest->shape->name == trial[-1].longest->shape->name &&
                   loads_module_in(thread, (struct interval){trial->lead_in_ns, trial->start_ns});
    }
    if (plans >= 2)
        return "cudnn";
    if (series.first->after_memory_query && rehearsed_once == series.count &&
        (series.count == 1 ? plans : changes >= series.count / 2 && changes >= 2))
        return "cudnn";
    return reloads ? "triton" : NULL;
}

/* When the thread last did other GPU work before the series, or entered the range that holds it. */
static int64_t quiet_since(const struct scene *scene, const struct thread *thread, int64_t time_ns)
{
    int64_t since_ns = time_ns;

    for (size_t i = vec_first_from(&thread->calls, time_ns); i-- > 0;) {
        const struct call *call = &thread->calls.items[i];
        if (call_kind_submits(call->kind) || call_kind_is_sync(call->kind)) {
            since_ns = min64(call->end_ns, time_ns);
            break;
        }
        since_ns = call->start_ns;
    }
    if (scene->has_span[SPAN_LIBRARY_SETUP] && !vec_first_from(&thread->calls, since_ns))
        return scene->process->start_ns;

    struct interval quiet = {since_ns, time_ns};
    vec_for_starting (span, &thread->spans, &quiet)
        if ((span->kind == SPAN_NVTX || span->kind == SPAN_OPERATOR) && span->end_ns > time_ns)
            since_ns = span->start_ns;
    return since_ns;
}

/* The first rehearsal's launch, or the memory query before it. */
static int64_t timing_start(const struct thread *thread, const struct trial *first)
{
    const struct span *plan = new_plan_in(thread, first);

    if (first->after_memory_query)
        return first->lead_in_ns;
    return plan ? min64(plan->start_ns, first->start_ns) : first->start_ns;
}

/* Candidates are built before they are timed. Where no span shows that, the gap is taken for it. */
static void extend_over_building(const struct scene *scene, struct search *search)
{
    struct interval quiet = {quiet_since(scene, search->thread, search->start_ns),
                             search->start_ns};

    if (!scene->has_span[SPAN_LIBRARY_SETUP]) {
        search->inferred = true;
        if (strcmp(search->tuner, "cudnn") == 0)
            search->start_ns = quiet.start_ns;
        return;
    }
    vec_for_starting (span, &search->thread->spans, &quiet) {
        if (span->kind == SPAN_LIBRARY_SETUP && strstr(span->name, "Backend")) {
            search->start_ns = span->start_ns;
            return;
        }
    }
}

/* It ends by freeing its events, losers and workspace, up to the next launch or allocation. */
static void extend_over_clean_up(struct search *search)
{
    struct interval rest = {search->end_ns, INT64_MAX};

    vec_for_starting (call, &search->thread->calls, &rest) {
        if (call->kind == CALL_EVENT_DESTROY || call->kind == CALL_FREE ||
            call->kind == CALL_MODULE_UNLOAD)
            search->end_ns = max64(search->end_ns, call->end_ns);
        else if (call->kind != CALL_OTHER && call->kind != CALL_DEVICE_SYNC)
            break;
    }
}

static void consider(const struct scene *scene, const struct thread *thread, struct series series)
{
    struct search search = {.thread = thread, .shape = ""};

    search.tuner = tuner_of(thread, series, &search.shape);
    if (!search.tuner)
        return;
    search.start_ns = search.timing_from_ns = timing_start(thread, series.first);
    search.end_ns = series.first[series.count - 1].end_ns;
    extend_over_building(scene, &search);
    extend_over_clean_up(&search);
    if (scene->explanation->searches.count) {
        const struct search *before = vec_last(&scene->explanation->searches);
        if (before->thread == thread && before->end_ns <= search.timing_from_ns)
            search.start_ns = max64(search.start_ns, before->end_ns);
    }
    add_candidates(&search, series);
    keep(scene, search);
}

/* A candidate's rehearsal may run a set-up kernel or two that its trial does not. */
static bool continues_series(const struct thread *thread, const struct trial *first,
                             const struct trial *trial)
{
    const struct span *plan = new_plan_in(thread, trial),
                      *first_plan = plan ? new_plan_in(thread, first) : NULL;

    if (first_plan && first_plan->detail != plan->detail)
        return false;
    return !trial->after_memory_query && trial->foreign <= (trial->rehearsed ? 1 : 0);
}

static void find_in_trials(const struct scene *scene, const struct thread *thread,
                           const struct trials *trials, const struct intervals *taken)
{
    for (size_t first = 0, next; first < trials->count; first = next) {
        next = first + 1;
        if (intervals_contain(taken, trials->items[first].start_ns))
            continue;
        while (next < trials->count &&
               continues_series(thread, &trials->items[first], &trials->items[next]) &&
               !intervals_contain(taken, trials->items[next].start_ns))
            next++;
        consider(scene, thread, (struct series){&trials->items[first], next - first});
    }
}

void searches_find(const struct scene *scene)
{
    vec_for_each (thread, &scene->process->threads) {
        struct trials trials = {0};
        struct intervals taken = {0};
        trials_find(scene, thread, &trials);
        find_declared(scene, thread, &trials, &taken);
        if (trials.count)
            find_xla(scene, thread, &trials, &taken);
        intervals_merge(&taken);
        find_in_trials(scene, thread, &trials, &taken);
        vec_free(&trials);
        vec_free(&taken);
    }
    vec_order(&scene->explanation->searches, interval_compare);
}

void search_measure_parts(struct search *search, const struct segments *segments)
{
    struct interval timing = {search->timing_from_ns, search->end_ns};

    vec_for_overlapping (segment, segments, search) {
        int64_t ns = OVERLAP(segment, search);
        if (segment->part == CAUSE_JIT &&
            (segment->cause != CAUSE_JIT || segment->label != segment->part_label))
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
