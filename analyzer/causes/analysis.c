#include "causes/analysis.h"

#include "base/error.h"
#include "base/progress.h"
#include "causes/conclude.h"
#include "causes/critical_path.h"
#include "causes/driver_cache.h"
#include "causes/ranks.h"
#include "causes/searches/searches.h"
#include "causes/steps/steps.h"

#include <string.h>

/* The main thread, unless it leaves CUDA to another. NVTX steps may overrule this. */
static const struct thread *choose_driver(const struct process *process)
{
    const struct thread *main_thread = NULL, *busiest = NULL;

    vec_for_each (thread, &process->threads) {
        if (thread->tid == process->pid)
            main_thread = thread;
        if (!busiest || thread->calls.count > busiest->calls.count)
            busiest = thread;
    }
    return main_thread && (main_thread->calls.count || !busiest->calls.count) ? main_thread
                                                                              : busiest;
}

static void findings_free(struct findings *findings)
{
    vec_for_each (finding, findings) {
        vec_free(&finding->steps);
        free(finding->evidence);
    }
    vec_free(findings);
}

static void conclusions_free(struct explanation *explanation)
{
    findings_free(&explanation->findings);
    findings_free(&explanation->startup_findings);
    vec_for_each (remedy, &explanation->remedies) {
        free(remedy->action);
        free(remedy->caveat);
    }
    vec_free(&explanation->remedies);
    vec_for_each (advice, &explanation->advice)
        free(advice->text);
    vec_free(&explanation->advice);
}

bool explanation_loads_eagerly(const struct explanation *explanation)
{
    const char *mode = process_property(explanation->process, PROPERTY_ENV, "CUDA_MODULE_LOADING");

    return mode && strcmp(mode, "EAGER") == 0;
}

void explanation_conclude(struct explanation *explanation)
{
    conclusions_free(explanation);
    ledger_balance(explanation);
    findings_gather(explanation);
    remedies_prescribe(explanation);
    advice_give_on_steps(explanation);
    advice_give(explanation);
}

static void explain(struct explanation *explanation, const char *step_prefix)
{
    struct scene scene;

    explanation->driver = choose_driver(explanation->process);
    scene_init(&scene, explanation);
    driver_cache_find_misses(explanation);
    searches_find(&scene);
    steps_find(&scene, step_prefix);
    critical_path_follow(&scene);
    scene_free(&scene);
    explanation_conclude(explanation);
}

/* Without CUDA, the process that imports and compiles most, rather than the shell that ran it. */
static const struct process *main_process(const struct timeline *timeline)
{
    const struct process *best = NULL;
    int64_t best_ns = -1;

    vec_for_each (process, &timeline->processes) {
        struct intervals cold = {0};
        process_span_times(process, SPAN_IMPORT, &cold);
        process_span_times(process, SPAN_COMPILE, &cold);
        intervals_merge(&cold);
        int64_t ns = intervals_covered(&cold, process->start_ns, process->end_ns);
        vec_free(&cold);
        if (ns > 2 * best_ns) {
            best = process;
            best_ns = ns;
        }
    }
    return best;
}

/* A rank's own children inherit its number. */
static bool is_rank(const struct timeline *timeline, const struct process *process)
{
    if (process->rank < 0 || !process_property(process, PROPERTY_SENSOR, "python"))
        return false;
    vec_for_each (parent, &timeline->processes)
        if (parent->id == process->parent_id && parent->rank == process->rank &&
            parent->pid != process->pid)
            return false;
    return true;
}

static void choose_processes(const struct timeline *timeline, struct analysis *analysis)
{
    /* A helper that only counted the GPUs is of no interest beside one that used them. */
    vec_for_each (process, &timeline->processes)
        if (process->gpu_ops.count)
            vec_push(&analysis->processes, (struct explanation){timeline, process});
    if (!analysis->processes.count)
        vec_for_each (process, &timeline->processes)
            if (process_uses_gpu(process))
                vec_push(&analysis->processes, (struct explanation){timeline, process});
    if (!analysis->processes.count)
        vec_for_each (process, &timeline->processes)
            if (is_rank(timeline, process))
                vec_push(&analysis->processes, (struct explanation){timeline, process});
    if (!analysis->processes.count && timeline->processes.count)
        vec_push(&analysis->processes, (struct explanation){timeline, main_process(timeline)});
}

int analysis_run(const struct timeline *timeline, const struct analysis_options *options,
                 struct analysis **result)
{
    struct analysis *analysis = xcalloc(1, sizeof(*analysis));

    analysis->timeline = timeline;
    choose_processes(timeline, analysis);
    vec_for_each (explanation, &analysis->processes) {
        progress_update("Explaining", explanation - analysis->processes.items,
                        analysis->processes.count);
        explain(explanation, options->step_prefix);
        if (!analysis->slowest || explanation->steps.count)
            analysis->slowest = explanation;
    }
    analysis->job = xcalloc(1, sizeof(*analysis->job));
    if (!options->one_of_many) {
        job_add(analysis->job, analysis, NULL);
        job_conclude(analysis->job);
        analysis->slowest = analysis->job->slowest ? analysis->job->slowest->run : NULL;
    }
    progress_clear();
    if (options->step_prefix && !(analysis->slowest && analysis->slowest->steps.count)) {
        analysis_free(analysis);
        *result = NULL;
        return error_set(
            "no NVTX range begins with \"%s\"; `coldspot stats --report nvtx_sum` lists them",
            options->step_prefix);
    }
    *result = analysis;
    return 0;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    vec_for_each (explanation, &analysis->processes) {
        conclusions_free(explanation);
        vec_for_each (search, &explanation->searches)
            vec_free(&search->candidates);
        vec_free(&explanation->searches);
        vec_free(&explanation->steps);
        vec_free(&explanation->loops);
        vec_free(&explanation->segments);
        vec_free(&explanation->strays);
        vec_free(&explanation->driver_cache_misses);
    }
    vec_free(&analysis->processes);
    job_free(analysis->job);
    free(analysis->job);
    free(analysis);
}
