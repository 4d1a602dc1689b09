/* PyTorch's DataLoader. */
#include "frameworks/framework.h"
#include "frameworks/threads.h"
#include "timeline/python.h"
#include "timeline/waits.h"

#define FULL_LOAD 0.75
#define FEWEST_WAITS 2

const struct span *epoch_opened_by(const struct segment *segment)
{
    const struct span *wait = span_around(segment, SPAN_DATA_WAIT, "next");

    if (!wait)
        return span_around(segment, SPAN_DATA_WAIT, "start");
    while (wait-- > segment->thread->spans.items)
        if (wait->kind == SPAN_DATA_WAIT)
            return text_is(wait->name, "start") && wait->value > 0 ? wait : NULL;
    return NULL;
}

bool is_done_for_loader(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (segment->thread && segment->thread->process != symptom->process)
        vec_for_each (thread, &symptom->process->threads)
            if (thread_span_at(thread, SPAN_DATA_WAIT, segment->start_ns))
                return true;
    return false;
}

/* Taking a finished batch from a worker costs the same with any number of them. */
static int64_t receiving_ns(const struct segment *segment)
{
    const struct span *wait = span_around(segment, SPAN_DATA_WAIT, "next");
    int64_t ns = 0;

    if (!wait || wait->value <= 0)
        return 0;
    vec_for_overlapping (sample, &segment->thread->python, segment)
        if (!python_frame_find(sample->frame, "*/connection.py", "*poll") &&
            !python_frame_matches(sample->frame, "*/threading.py", "*wait"))
            ns += OVERLAP(sample, segment);
    return ns;
}

static double data_waits(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct intervals *gpu = &symptom->process->gpu_busy;

    /* An epoch's first batch is always waited for, so more workers would not save that wait. */
    if (segment->reason != REASON_DATA_WAIT || epoch_opened_by(segment))
        return 0;
    int64_t idle_ns = DURATION(segment) - COVERED(gpu, segment);
    return (double)min64(idle_ns, DURATION(segment) - receiving_ns(segment)) /
           (double)DURATION(segment);
}

/* The share of all its CPUs that the process and its workers spent on loading. */
static double cpu_load(const struct symptom *symptom)
{
    const struct process *process = symptom->process;
    struct interval steps = later_steps(symptom);
    int64_t cpus = process_cpus(process);
    double ns = 0;

    if (!cpus || !process->has_span[SPAN_DATA_WAIT])
        return 0;
    vec_for_each (thread, &process->threads)
        vec_for_starting (span, &thread->spans, &steps)
            if (span->kind == SPAN_DATA_WAIT)
                ns += (double)thread_running_ns(thread, INTERVAL_OF(span));
    vec_for_each (child, &symptom->timeline->processes)
        if (process_is_loader_worker(child, process))
            ns += (double)thread_running_ns(child->main_thread, steps);
    return ns / (double)cpus / (double)DURATION(&steps);
}

/* N workers deliver in bursts, so that only every Nth step waits. A few long waits are not that. */
static bool keeps_waiting(const struct symptom *symptom)
{
    struct interval steps = later_steps(symptom);
    int64_t all_ns = 0, longest_ns = 0;

    vec_for_each (thread, &symptom->process->threads)
        vec_for_starting (span, &thread->spans, &steps)
            if (span->kind == SPAN_DATA_WAIT) {
                all_ns += DURATION(span);
                longest_ns = max64(longest_ns, DURATION(span));
            }
    return all_ns > FEWEST_WAITS * longest_ns;
}

static bool has_spare_cpus(const struct symptom *symptom)
{
    return keeps_waiting(symptom) && cpu_load(symptom) < FULL_LOAD;
}

static bool lacks_cpus(const struct symptom *symptom)
{
    return keeps_waiting(symptom) && cpu_load(symptom) >= FULL_LOAD;
}

/* However many workers there are, their computing has to fit on the CPUs. */
static int64_t spare_time_ns(const struct symptom *symptom)
{
    struct interval steps = later_steps(symptom);
    double load = cpu_load(symptom);

    return load > 0 ? (int64_t)((1 - load) * (double)DURATION(&steps)) : TIMELINE_LIMIT;
}

static const struct python_frame *worker_loop_in(const struct python_frame *stack)
{
    return python_frame_find(stack, "*/_utils/worker.py", "_worker_loop");
}

/* The frame in which the child loads batches for the process, or NULL. */
static const struct python_frame *worker_loop_of(const struct process *child,
                                                 const struct process *process)
{
    if (child->main_thread && process_descends_from(child, process))
        vec_for_each (sample, &child->main_thread->python)
            if (worker_loop_in(sample->frame))
                return worker_loop_in(sample->frame);
    return NULL;
}

bool process_is_loader_worker(const struct process *child, const struct process *process)
{
    return worker_loop_of(child, process) != NULL;
}

static bool spawns_workers(const struct symptom *symptom)
{
    if (!symptom->process->has_span[SPAN_DATA_WAIT])
        return false;
    vec_for_each (child, &symptom->timeline->processes) {
        const struct python_frame *loop = worker_loop_of(child, symptom->process);
        if (loop && !python_frame_find(loop, "*/multiprocessing/popen_fork.py", "*"))
            return true;
    }
    return false;
}

/* What a worker imports once it is in its loop, a forked one would import too. */
static double workers_imports(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    bool imports = segment->reason == REASON_LOADER_RESTART
                       ? segment->part == CAUSE_IMPORT
                       : segment->cause == CAUSE_IMPORT && is_done_for_loader(symptom);

    if (!imports)
        return 0;
    vec_for_each (child, &symptom->timeline->processes) {
        const struct python_frame *stack =
            child->main_thread ? thread_python_at(child->main_thread, segment->start_ns) : NULL;
        if (worker_loop_in(python_frame_find(stack, "<frozen importlib._bootstrap>", "*")))
            return 0;
    }
    return 1;
}

static const struct remedy_rule remedies[] = {
    {"persistent_workers", IN_STEPS | IN_PHASES, "Give the DataLoader persistent_workers=True",
     .reason = REASON_LOADER_RESTART},
    {"fork_workers", ANYWHERE,
     "Give the DataLoader multiprocessing_context=\"fork\", so that workers need not import again",
     "only if they use no CUDA, and nothing else that is unsafe after a fork", workers_imports,
     spawns_workers},
    {"more_loader_workers", AFTER_WARM_UP | IN_PHASES,
     "Give the DataLoader more num_workers, or less to do for each sample",
     "at most, if the workers then keep up", data_waits, has_spare_cpus, spare_time_ns},
    {"lighter_samples", AFTER_WARM_UP | IN_PHASES,
     "Do less for each sample, or give the job more CPUs: loading already fills those it has",
     "at most; more num_workers alone would not help", data_waits, lacks_cpus},
};

const struct framework data_loader_framework = {.remedies = LIST(remedies)};
