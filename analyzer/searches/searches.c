#include "searches/searches.h"

#include "base/text.h"
#include "searches/timings.h"

/* A tuner's helper kernels this far apart belong to different searches. */
#define HELPER_GAP (1 * SECONDS)
/* A timing with this many event records times the same work again and again. */
#define REPEATED_RECORDS 6

/* The work on one thread. */
struct finder {
    struct searches *searches;
    const struct process *process;
    const struct thread *thread;
    struct intern *helpers;
    struct timings timings;
    struct intervals taken; /* by the searches found so far */
};

/* Consecutive timings of one thread. */
struct series {
    const struct timing *first;
    size_t count;
};

/* Timings that repeat the one before without a rehearsal measure the same candidate again. */
static void add_candidates(struct search *search, struct series series)
{
    bool repeats_runs = search->owner && search->owner->tuner.repeats_runs;

    for (size_t i = 0; i < series.count; i++) {
        const struct timing *timing = &series.first[i];
        int64_t runs =
            repeats_runs && timing->records >= REPEATED_RECORDS ? timing->records / 2 : 1;
        bool again =
            i && !timing->rehearsed && (runs > 1 || timing->signature == timing[-1].signature);
        if (!again || !search->candidates.count)
            vec_push(&search->candidates,
                     (struct candidate){timing->longest->shape->name, INT64_MAX});

        struct candidate *candidate = vec_last(&search->candidates);
        candidate->run_ns = min64(candidate->run_ns, timing->gpu_ns / runs);
    }
}

static struct series timings_within(const struct timings *timings, struct interval window)
{
    size_t first = vec_first_from(timings, window.start_ns);

    if (!timings->count)
        return (struct series){0};
    return (struct series){timings->items + first, vec_first_from(timings, window.end_ns) - first};
}

static void keep(struct finder *finder, struct search search)
{
    const struct process *process = finder->process;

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
        search.site = thread_site(search.thread, INTERVAL_OF(&search));
    if (!*search.site)
        search.site = thread_site(process->main_thread, INTERVAL_OF(&search));
    search.peak_device_bytes = process_peak_memory(process, search.start_ns, search.end_ns);
    vec_push(finder->searches, search);
}

static void find_declared(struct finder *finder)
{
    const struct thread *thread = finder->thread;

    vec_for_each (span, &thread->spans) {
        if (span->kind != SPAN_SEARCH || strcmp(span->outcome, "hit") == 0 || !DURATION(span) ||
            intervals_contain(&finder->taken, span->start_ns))
            continue;
        struct search search = {.start_ns = span->start_ns,
                                .end_ns = span->end_ns,
                                .thread = thread,
                                .timing_from_ns = span->start_ns,
                                .tuner = span->name,
                                .owner = framework_of(span->name),
                                .shape = span->detail,
                                .site = span->site};
        struct interval inside = {span->start_ns, span->end_ns + 1};
        vec_for_starting (each, &thread->spans, &inside)
            if (each->kind == SPAN_CANDIDATE)
                vec_push(&search.candidates, (struct candidate){each->name, each->value});
        if (!search.candidates.count)
            add_candidates(&search, timings_within(&finder->timings, inside));
        intervals_add(&finder->taken, span->start_ns, span->end_ns);
        keep(finder, search);
    }
}

static void keep_helped(struct finder *finder, struct search search)
{
    const struct span *compile = thread_span_at(search.thread, SPAN_COMPILE, search.start_ns);
    struct series series = timings_within(&finder->timings, INTERVAL_OF(&search));

    if (series.count)
        search.end_ns = max64(search.end_ns, series.first[series.count - 1].end_ns);
    search.shape = compile ? compile->detail : "";
    search.site = compile ? compile->site : "";
    add_candidates(&search, series);
    intervals_add(&finder->taken, search.start_ns, search.end_ns);
    keep(finder, search);
}

static void find_by_helpers(struct finder *finder)
{
    const struct thread *thread = finder->thread;
    const struct process *process = finder->process;
    const struct intervals *compiles = &process->compiles;
    struct interval life = {thread->calls.items->start_ns, vec_last(&thread->calls)->start_ns + 1};
    struct search open = {0};
    size_t compile = 0;

    vec_for_starting (launch, &process->launches, &life) {
        const struct gpu_op *op = launch->op;
        bool own = op->launch && &process->threads.items[op->thread] == thread;
        const struct framework *owner =
            own ? kernel_helps_tuner(finder->helpers, op->shape->name) : NULL;
        if (!owner)
            continue;
        if (owner != open.owner || launch->time_ns - open.end_ns > HELPER_GAP ||
            vec_first_reaching(compiles, launch->time_ns) != compile) {
            if (open.owner)
                keep_helped(finder, open);
            open = (struct search){launch->time_ns, 0, thread, launch->time_ns, owner->name, owner};
        }
        open.end_ns = max64(max64(op->end_ns, op->launch->end_ns), launch->time_ns + 1);
        compile = vec_first_reaching(compiles, launch->time_ns);
    }
    if (open.owner)
        keep_helped(finder, open);
}

/* The first use of a plan in the timing or its lead-in, or NULL. */
static const struct span *new_plan_in(const struct thread *thread, const struct timing *timing)
{
    struct interval window = {timing->lead_in_ns, timing->end_ns};
    const struct span *last = NULL;

    vec_for_starting (span, &thread->spans, &window)
        if (span->kind == SPAN_LIBRARY_RUN && span->value && strcmp(span->outcome, "first") == 0)
            last = span;
    return last;
}

/* NULL for what may be the user's own benchmark, which repeats kernels or changes problems. */
static const struct framework *tuner_of(const struct thread *thread, struct series series,
                                        const char **problem)
{
    struct series_signs signs = {series.count,
                                 .after_memory_query = series.first->after_memory_query};

    for (size_t i = 0; i < series.count; i++) {
        const struct timing *timing = &series.first[i];
        const struct span *plan = new_plan_in(thread, timing);
        signs.rehearsed_once += timing->rehearsed > 0 && timing->rehearsed < 2 * timing->kernels;
        signs.changes += i && timing->signature != timing[-1].signature;
        if (plan && !signs.plans)
            *problem = plan->detail;
        signs.plans += plan && plan->detail == *problem;
        signs.reloads += i && timing->records >= REPEATED_RECORDS &&
                         timing->longest->shape->name == timing[-1].longest->shape->name &&
                         thread_has_call(thread, CALL_MODULE_LOAD,
                                         (struct interval){timing->lead_in_ns, timing->start_ns});
    }
    for (const struct framework *const *each = frameworks; *each; each++)
        if ((*each)->tuner.made && (*each)->tuner.made(&signs))
            return *each;
    return NULL;
}

/* When the thread last did other GPU work before the series, or entered the range that holds it. */
static int64_t quiet_since(const struct process *process, const struct thread *thread,
                           int64_t time_ns)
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
    if (process->has_span[SPAN_LIBRARY_SETUP] && !vec_first_from(&thread->calls, since_ns))
        return process->start_ns;

    struct interval quiet = {since_ns, time_ns};
    vec_for_starting (span, &thread->spans, &quiet)
        if ((span->kind == SPAN_NVTX || span->kind == SPAN_OPERATOR) && span->end_ns > time_ns)
            since_ns = span->start_ns;
    return since_ns;
}

/* The first rehearsal's launch, or the memory query before it. */
static int64_t timing_start(const struct thread *thread, const struct timing *first)
{
    const struct span *plan = new_plan_in(thread, first);

    if (first->after_memory_query)
        return first->lead_in_ns;
    return plan ? min64(plan->start_ns, first->start_ns) : first->start_ns;
}

/* Candidates are built before they are timed. Where no span shows that, the gap is taken for it. */
static void extend_over_building(const struct process *process, struct search *search)
{
    const char *builder = search->owner->tuner.builder;
    struct interval quiet = {quiet_since(process, search->thread, search->start_ns),
                             search->start_ns};

    if (!process->has_span[SPAN_LIBRARY_SETUP]) {
        search->inferred = true;
        if (builder)
            search->start_ns = quiet.start_ns;
        return;
    }
    vec_for_starting (span, &search->thread->spans, &quiet) {
        if (span->kind == SPAN_LIBRARY_SETUP && builder && strstr(span->name, builder)) {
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

static void consider(struct finder *finder, struct series series)
{
    const struct thread *thread = finder->thread;
    const struct search *before = finder->searches->count ? vec_last(finder->searches) : NULL;
    struct search search = {.thread = thread, .shape = ""};

    search.owner = tuner_of(thread, series, &search.shape);
    if (!search.owner)
        return;
    search.tuner = search.owner->name;
    search.start_ns = search.timing_from_ns = timing_start(thread, series.first);
    search.end_ns = series.first[series.count - 1].end_ns;
    extend_over_building(finder->process, &search);
    extend_over_clean_up(&search);
    if (before && before->thread == thread && before->end_ns <= search.timing_from_ns)
        search.start_ns = max64(search.start_ns, before->end_ns);
    add_candidates(&search, series);
    keep(finder, search);
}

/* A candidate's rehearsal may run a set-up kernel or two that its timing does not. */
static bool continues_series(const struct thread *thread, const struct timing *first,
                             const struct timing *timing)
{
    const struct span *plan = new_plan_in(thread, timing);
    const struct span *first_plan = plan ? new_plan_in(thread, first) : NULL;

    if (first_plan && first_plan->detail != plan->detail)
        return false;
    return !timing->after_memory_query && timing->foreign <= (timing->rehearsed ? 1 : 0);
}

static void find_in_timings(struct finder *finder)
{
    const struct timing *timings = finder->timings.items;

    for (size_t first = 0, next; first < finder->timings.count; first = next) {
        next = first + 1;
        if (intervals_contain(&finder->taken, timings[first].start_ns))
            continue;
        while (next < finder->timings.count &&
               continues_series(finder->thread, &timings[first], &timings[next]) &&
               !intervals_contain(&finder->taken, timings[next].start_ns))
            next++;
        consider(finder, (struct series){&timings[first], next - first});
    }
}

struct searches searches_find(const struct process *process)
{
    struct searches searches = {0};
    AUTO(intern_free) struct intern helpers = {0};

    vec_for_each (thread, &process->threads) {
        struct finder finder = {&searches, process, thread, &helpers,
                                timings_find(process, thread, &helpers)};

        find_declared(&finder);
        if (finder.timings.count)
            find_by_helpers(&finder);
        intervals_merge(&finder.taken);
        find_in_timings(&finder);
        vec_free(&finder.timings);
        vec_free(&finder.taken);
    }
    vec_order(&searches, interval_compare);
    return searches;
}

void searches_free(struct searches *searches)
{
    vec_for_each (search, searches)
        vec_free(&search->candidates);
    vec_free(searches);
}
