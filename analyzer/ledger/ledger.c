#include "ledger/ledger.h"

#include "base/text.h"
#include "frameworks/remedy.h"
#include "ledger/claims.h"
#include "ledger/parts.h"
#include "ledger/repeats.h"

/* A launch takes microseconds to start, and another process's turn on the GPU milliseconds. */
#define SHORTEST_WITHHOLDING (500 * MICROSECONDS)
#define SMALLEST_UPLOAD (INT64_C(1) << 20)

/* A sync or a copy call, and how long the GPU was busy in it. */
struct host_wait {
    int64_t start_ns, gpu_ns;
    const struct thread *thread;
    bool is_sync;
};

/* What all threads did, in order of time, so that no step has to ask each thread. */
struct survey {
    VEC(struct host_wait) waits;
    bool *has_steps; /* by thread */
};

const char *const bound_names[] = {"cpu", "gpu", "mixed", "unknown"};

/* How long the operation waited to start after its launch, with the GPU running no other. */
static int64_t withheld_ns(const struct process *process, const struct gpu_op *op)
{
    const struct intervals *busy = &process->gpu_busy;

    if (!op->launch || op->start_ns - op->launch->end_ns < SHORTEST_WITHHOLDING)
        return 0;

    size_t own = vec_first_from(busy, op->start_ns);
    if (own == busy->count || busy->items[own].start_ns != op->start_ns)
        return 0;

    int64_t ns = op->start_ns - max64(op->launch->end_ns, own ? busy->items[own - 1].end_ns : 0);
    return ns >= SHORTEST_WITHHOLDING ? ns : 0;
}

static struct survey survey_threads(const struct scopes *scopes)
{
    const struct process *process = scopes->process;
    struct survey survey = {.has_steps = xcalloc(process->threads.count + 1, sizeof(bool))};

    vec_for_each (step, &scopes->steps)
        if (step->thread)
            survey.has_steps[step->thread - process->threads.items] = true;
    vec_for_each (step, &scopes->cut_steps)
        if (step->thread)
            survey.has_steps[step->thread - process->threads.items] = true;
    vec_for_each (thread, &process->threads) {
        vec_for_each (call, &thread->calls) {
            if (call_kind_may_wait(call->kind))
                vec_push(&survey.waits,
                         (struct host_wait){call->start_ns, COVERED(&process->gpu_busy, call),
                                            thread, call->kind != CALL_COPY_ASYNC});
        }
    }
    vec_order(&survey.waits, time_compare);
    return survey;
}

/* A thread that has steps of its own does nothing for another thread's. */
static bool works_for(const struct process *process, const struct survey *survey,
                      const struct thread *thread, const struct scope *scope)
{
    return scope->kind != SCOPE_STEP || thread == scope->thread ||
           !survey->has_steps[thread - process->threads.items];
}

/* A server's last thread was not there for start-up, nor between earlier requests. */
static const struct thread *thread_to_follow(const struct scopes *scopes, const struct scope *scope)
{
    const struct thread *last = scopes->thread;

    if (scope->thread)
        return scope->thread;
    return scope->kind != SCOPE_STEP && last && last->samples.count &&
                   (last->samples.items->start_ns > scope->start_ns ||
                    vec_last(&last->samples)->end_ns < scope->start_ns)
               ? scopes->process->main_thread
               : last;
}

/* What the GPU did in the scope. */
static struct step measure(const struct scopes *scopes, const struct survey *survey,
                           const struct scope *scope)
{
    const struct process *process = scopes->process;
    struct step step = {scope->start_ns, scope->end_ns, scope->index, scope,
                        thread_to_follow(scopes, scope)};
    AUTO_FREE struct intervals own = {0};

    step.detail = DETAIL_IN(process, &step);
    step.gpu_awaited_ns = COVERED(&process->gpu_awaited, &step);
    step.peak_device_bytes = process_peak_memory(process, step.start_ns, step.end_ns);
    vec_for_starting (launch, &process->launches, scope) {
        if (launch->op->launch &&
            !works_for(process, survey, &process->threads.items[launch->op->thread], scope))
            continue;
        step.kernels += launch->op->shape->is_kernel;
        add_capped(&step.gpu_withheld_ns, withheld_ns(process, launch->op));
        step.queued_ns = max64(step.queued_ns, launch->op->end_ns - step.end_ns);
        intervals_add(&own, launch->op->start_ns, launch->op->end_ns);
    }
    /* A wait that polls, as JAX's does, has no record. Only a launch shows that there was none. */
    size_t next = vec_first_from(&process->launches, step.end_ns);
    if (!*scope->name && (next == process->launches.count ||
                          process->launches.items[next].time_ns >= step.end_ns + step.queued_ns))
        step.queued_ns = 0;
    /* The work that it launched, even if that ran after it had ended. */
    intervals_merge(&own);
    step.gpu_busy_ns = intervals_total(&own);
    vec_for_starting (wait, &survey->waits, scope) {
        if (!works_for(process, survey, wait->thread, scope))
            continue;
        step.syncs += wait->is_sync;
        step.gpu_wait_ns = min64(step.gpu_wait_ns + wait->gpu_ns, DURATION(scope));
    }
    if (scope->thread)
        vec_for_starting (visit, &scope->thread->visits, scope) {
            step.passes += visit->place->kind == PLACE_MODEL;
            step.updates += visit->place->kind == PLACE_OPTIMIZER;
        }
    return step;
}

NAMED_VEC(uploads, struct launch);

static int64_t uploaded_bytes(const struct uploads *uploads, const struct step *step)
{
    int64_t bytes = 0;

    vec_for_starting (launch, uploads, step)
        add_capped(&bytes, max64(launch->op->shape->bytes, 0));
    return bytes;
}

static void find_rare_launches(struct ledger *ledger)
{
    const struct process *process = ledger->process;
    AUTO_FREE VEC(int64_t) later = {0};
    AUTO_FREE struct intervals uploading = {0};
    AUTO(intern_free) struct intern kernels = {0};
    AUTO_FREE struct uploads uploads = {0};

    vec_for_each (launch, &process->launches) {
        const struct gpu_op *op = launch->op;
        bool first = op->shape->is_kernel && launch->time_ns < process_first_hole_ns(process) &&
                     intern_is_new(&kernels, &op->shape->name, sizeof(op->shape->name));
        if (op->launch && first)
            vec_push(&ledger->first_launches, *launch);
        if (op->launch && gpu_op_is_upload(op))
            vec_push(&uploads, *launch);
    }
    vec_for_each (step, &ledger->steps)
        if (step->index > 0 && step->detail == DETAIL_FULL)
            vec_push(&later, uploaded_bytes(&uploads, step));

    int64_t unusual = 2 * median64(later.items, later.count) + SMALLEST_UPLOAD;
    vec_for_each (part, &ledger->parts) {
        enum scope_kind kind = (*part)->scope->kind;
        if (kind != SCOPE_EVALUATION && (later.count || kind != SCOPE_STEP) &&
            uploaded_bytes(&uploads, *part) > unusual)
            intervals_add(&uploading, (*part)->start_ns, (*part)->end_ns);
    }
    vec_for_each (launch, &uploads)
        if (intervals_contain(&uploading, launch->time_ns))
            vec_push(&ledger->rare_uploads, *launch);
}

static int earliest_first(const void *a, const void *b)
{
    const struct step *const *left = a, *const *right = b;

    return time_compare(*left, *right) ?: COMPARE((*left)->index, (*right)->index);
}

void ledger_prepare(struct ledger *ledger, const struct scopes *scopes)
{
    struct survey survey = survey_threads(scopes);

    *ledger = (struct ledger){scopes->timeline,
                              scopes->process,
                              scopes,
                              .searches = searches_find(scopes->process),
                              .driver_cache_misses = driver_cache_misses(scopes->process),
                              .pools = crowded_pools_find(scopes->timeline, scopes->process),
                              .migrations = migrations_find(scopes->process),
                              .startup = measure(scopes, &survey, &scopes->startup)};
    vec_for_each (step, &scopes->steps)
        vec_push(&ledger->steps, measure(scopes, &survey, step));
    vec_for_each (phase, &scopes->phases)
        vec_push(&ledger->phases, measure(scopes, &survey, phase));
    vec_free(&survey.waits);
    free(survey.has_steps);

    vec_push(&ledger->parts, &ledger->startup);
    vec_for_each (step, &ledger->steps) {
        step->outlaster = step > ledger->steps.items && step[-1].outlaster->end_ns > step->end_ns
                              ? step[-1].outlaster
                              : step;
        vec_push(&ledger->parts, step);
    }
    vec_for_each (phase, &ledger->phases)
        vec_push(&ledger->parts, phase);
    vec_sort(&ledger->parts, earliest_first);
    find_rare_launches(ledger);
    ledger->repeats = repeats_find(ledger);
    if (ledger->steps.count)
        ledger->unused_imports =
            unused_imports(ledger->timeline, ledger->process, vec_last(&ledger->steps)->end_ns);
}

void ledger_build(struct ledger *ledger, const struct scopes *scopes)
{
    ledger_prepare(ledger, scopes);
    critical_path_follow(ledger);
    ledger_balance(ledger);
    if (pieces_charge(ledger))
        ledger_balance(ledger);
}

void ledger_revise(struct ledger *ledger, const struct segments *over)
{
    vec_for_each (part, &ledger->parts)
        segments_overlay(&(*part)->segments, over);
    ledger_balance(ledger);
}

void ledger_keep_sums(struct ledger *ledger)
{
    searches_free(&ledger->searches);
    repeats_free(&ledger->repeats);
    vec_for_each (part, &ledger->parts)
        vec_free(&(*part)->segments);
    vec_free(&ledger->parts);
    vec_free(&ledger->phases);
    vec_free(&ledger->segments);
    vec_for_each (head_start, &ledger->head_starts)
        vec_free(&head_start->hidden);
    vec_free(&ledger->head_starts);
    vec_free(&ledger->first_launches);
    vec_free(&ledger->rare_uploads);
    vec_free(&ledger->driver_cache_misses);
    vec_free(&ledger->unused_imports);
    vec_free(&ledger->pools.active);
    vec_free(&ledger->pools.queued);
    vec_free(&ledger->migrations.gpu_faults);
    vec_free(&ledger->migrations.host_faults);
    vec_free(&ledger->migrations.prefetches);
    vec_free(&ledger->migrations.gpu_counting);
    vec_free(&ledger->migrations.host_counting);
}

void ledger_free(struct ledger *ledger)
{
    ledger_keep_sums(ledger);
    vec_free(&ledger->steps);
    vec_free(&ledger->loops);
}

const struct step *ledger_step_at(const struct ledger *ledger, int64_t time_ns)
{
    size_t next = vec_first_from(&ledger->steps, time_ns + 1);
    const struct step *step = next ? &ledger->steps.items[next - 1] : &ledger->startup;

    if (next && step->end_ns <= time_ns)
        step = step->outlaster;
    bool is_hidden = intervals_contain(&ledger->process->holes, time_ns);

    return time_ns < step->end_ns && !is_hidden ? step : NULL;
}

const struct step *ledger_step_numbered(const struct ledger *ledger, int64_t number)
{
    size_t low = 0, high = ledger->steps.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ledger->steps.items[middle].index == number)
            return &ledger->steps.items[middle];
        if (ledger->steps.items[middle].index < number)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}
