/* Threads and child processes that hold a program up. */
#include "frameworks/threads.h"

#include "frameworks/framework.h"
#include "timeline/frame_names.h"
#include "timeline/python.h"
#include "timeline/waits.h"

#include <inttypes.h>

#define TORCHS_THREADS "torch.set_num_threads"
/* A pool's thread spins for a while when it starts, whether or not it is ever given work. */
#define IDLE_POOL_LIFE (500 * MILLISECONDS)
#define IDLE_POOL_EXIT (2 * MILLISECONDS)

bool thread_is_native_helper(const struct thread *thread)
{
    return !thread->python.count && !thread->calls.count && thread->tid != thread->process->pid;
}

bool thread_is_pooled(const struct thread *thread)
{
    if (!thread_is_native_helper(thread))
        return false;
    /* A wait on a condition often cannot be unwound, and then says nothing. */
    vec_for_each (sample, &thread->samples)
        if (sample->frame && sample->frame->caller && sample->state == STATE_LOCK)
            return frame_runs_pool(frame_above_libc(sample->frame));
    vec_for_each (sample, &thread->samples)
        if (frame_runs_pool(frame_above_libc(sample->frame)))
            return true;
    return false;
}

static int64_t setting(const struct process *process, const char *name)
{
    const char *value = process_property(process, PROPERTY_SETTING, name);

    return value ? min64(max64(strtoll(value, NULL, 10), 0), INT32_MAX) : 0;
}

bool pooled_thread_worked(const struct thread *thread)
{
    int64_t later_ns = 0;

    vec_for_each (sample, &thread->samples) {
        if (sample->state != STATE_RUNNING)
            continue;
        if (sample->start_ns - thread->samples.items->start_ns > IDLE_POOL_LIFE)
            later_ns += DURATION(sample);
        else if (sample->frame && sample->frame->in_pool &&
                 !frame_runs_pool(frame_above_libc(sample->frame)))
            return true;
    }
    return later_ns > IDLE_POOL_EXIT;
}

int64_t process_cpus(const struct process *process)
{
    int64_t quota = (setting(process, SETTING_CPU_QUOTA) + 999) / 1000;
    int64_t allowed = setting(process, SETTING_CPU_AFFINITY);

    return quota ? min64(quota, allowed) : allowed;
}

struct crowding crowding_of(const struct timeline *timeline, const struct process *process)
{
    struct crowding crowding = {.cpus = process_cpus(process)};

    crowding.by_quota = crowding.cpus < setting(process, SETTING_CPU_AFFINITY);
    vec_for_each (each, &timeline->processes) {
        int64_t pooled = 0;
        if (each->host != process->host || OVERLAP(each, process) * 2 < DURATION(process))
            continue;
        vec_for_each (thread, &each->threads)
            pooled += thread_is_pooled(thread) && pooled_thread_worked(thread);
        crowding.threads += pooled ? pooled + 1 : 0;
        crowding.processes += pooled > 0;
    }
    return crowding;
}

/* The largest power of two, up to 32, that gives each thread a CPU. */
static int64_t threads_that_fit(const struct symptom *symptom)
{
    struct crowding crowding = crowding_of(symptom->timeline, symptom->process);
    int64_t count = 1;

    while (count < 32 && 2 * count * max64(crowding.processes, 1) <= crowding.cpus)
        count *= 2;
    return count;
}

/* No variable overrides that call. */
static bool asks_torch_for_too_many(const struct symptom *symptom)
{
    return setting(symptom->process, TORCHS_THREADS) > threads_that_fit(symptom);
}

static char *say_torchs_threads(const struct symptom *symptom)
{
    return xasprintf("Give torch.set_num_threads() %" PRId64 " instead of %" PRId64
                     ", so that each thread has a CPU",
                     threads_that_fit(symptom), setting(symptom->process, TORCHS_THREADS));
}

#define POOL_SIZES(X) X(1) X(2) X(4) X(8) X(16) X(32)
#define POOL_SIZE_FITS(count)                                                             \
    static bool fits_##count(const struct symptom *symptom)                               \
    {                                                                                     \
        return threads_that_fit(symptom) == (count) && !asks_torch_for_too_many(symptom); \
    }
#define POOL_SIZE_REMEDY(count)                                                                  \
    {"fewer_threads",                                                                            \
     ANYWHERE,                                                                                   \
     "Set OMP_NUM_THREADS=" #count ", so that each thread has a CPU",                            \
     "MKL_NUM_THREADS and OPENBLAS_NUM_THREADS override it",                                     \
     .fits = fits_##count,                                                                       \
     .reason = REASON_CROWDING,                                                                  \
     .experiment = {CAUSE_BIT(CAUSE_HOST_STALL), .variable = "OMP_NUM_THREADS", .value = #count, \
                    .unless = {"MKL_NUM_THREADS"}}},
POOL_SIZES(POOL_SIZE_FITS)

static bool stops_pool(const struct python_frame *frame)
{
    return python_frame_find(frame, "*/multiprocessing/pool.py", "*_terminate_pool") ||
           python_frame_find(frame, "*/multiprocessing/pool.py", "*join") ||
           python_frame_find(frame, "*/concurrent/futures/process.py", "*shutdown");
}

/* Where the main thread was meanwhile, or NULL. */
static const struct python_frame *waiter_of(const struct symptom *symptom)
{
    const struct thread *main_thread = symptom->process->main_thread;

    return main_thread ? thread_python_amid(main_thread, segment_wait(symptom->segment)) : NULL;
}

/* Starting a pool of processes, with their imports, and stopping it. */
static double pool_life(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (!segment->thread)
        return 0;

    const struct python_frame *waiter = waiter_of(symptom);
    if (segment->reason == REASON_FORK ||
        (segment->cause == CAUSE_IMPORT && segment->thread->process != symptom->process))
        return python_frame_find(waiter, "*/multiprocessing/pool.py", "*") ||
               python_frame_find(waiter, "*/concurrent/futures/*.py", "*");
    return segment->cause == CAUSE_HOST_STALL &&
           (stops_pool(waiter) ||
            python_frame_find(waiter, "*/multiprocessing/pool.py", "*__init__"));
}

/* Whether a later step started a child after a pool had been stopped. */
static bool replaces_pool(const struct symptom *symptom)
{
    struct interval before_last = {0};

    vec_for_each (child, &symptom->timeline->processes)
        if (child->start_ns > symptom->first_result_ns &&
            process_descends_from(child, symptom->process))
            before_last.end_ns = max64(before_last.end_ns, child->start_ns);
    if (symptom->process->main_thread)
        vec_for_starting (sample, &symptom->process->main_thread->python, &before_last)
            if (sample->end_ns < before_last.end_ns && stops_pool(sample->frame))
                return true;
    return false;
}

static bool awaits_loader(const struct symptom *symptom)
{
    return python_frame_find(waiter_of(symptom), "*/utils/data/dataloader.py", "*") != NULL;
}

/* Whether a later step started it, and the steps after that kept it. */
static bool is_late_worker(const struct symptom *symptom, const struct process *child)
{
    return child->start_ns > symptom->first_result_ns && child->start_ns < symptom->last_step_ns &&
           child->end_ns > symptom->last_step_ns && process_descends_from(child, symptom->process);
}

static double late_workers_imports(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    return segment->cause == CAUSE_IMPORT && segment->thread &&
           is_late_worker(symptom, segment->thread->process) && !awaits_loader(symptom);
}

/* Skipping a child also saves its imports. One that lives on is a worker, and is needed. */
static double awaited_child(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct process *child = segment->thread ? segment->thread->process : NULL;

    if (segment->start_ns >= symptom->first_result_ns && pool_life(symptom) > 0)
        return 0;
    if (!child || child == symptom->process)
        return segment->reason == REASON_CHILD;
    if (segment->answers_request || awaits_loader(symptom) || is_late_worker(symptom, child))
        return 0;
    return segment->cause != CAUSE_JIT && !process_uses_gpu(child) &&
           process_descends_from(child, symptom->process) &&
           (max64(child->end_ns, segment->start_ns) < symptom->first_result_ns ||
            (child->start_ns > symptom->first_result_ns &&
             child->end_ns + DURATION(child) / 10 < symptom->process->end_ns));
}

/* Later on, a wait for a queue may be for input, so only a future or a join counts. */
static double awaited_thread(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (segment->reason != REASON_THREAD || segment->answers_request)
        return 0;

    const struct python_frame *waiter = waiter_of(symptom);
    return segment->start_ns < symptom->first_result_ns ||
           python_frame_find(waiter, "*/concurrent/futures/_base.py", "*") ||
           python_frame_find(waiter, "*/multiprocessing/pool.py", "*") ||
           python_frame_find(waiter, "*/threading.py", "*join");
}

/* The computing of a thread or process that fills a queue, which the steps wait on. */
static double awaited_producer(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    bool is_computing = segment->reason == REASON_THREAD || segment->reason == REASON_CHILD ||
                        segment->reason == REASON_PROCESS ||
                        segment->reason == REASON_DECOMPRESSION;

    if (!is_computing || !segment->thread || segment->thread->runs_model || awaits_loader(symptom))
        return 0;

    const struct python_frame *waiter = waiter_of(symptom);
    return python_frame_find(waiter, "*/queue.py", "*get") ||
           python_frame_find(waiter, "*/multiprocessing/queues.py", "*get");
}

/* However it is shared out, all the computing has to fit on the CPUs. */
static int64_t spare_cpu_ns(const struct symptom *symptom)
{
    struct interval steps = later_steps(symptom);
    int64_t cpus = process_cpus(symptom->process), ns = 0;

    vec_for_each (each, &symptom->timeline->processes)
        if (each == symptom->process || process_descends_from(each, symptom->process))
            vec_for_each (thread, &each->threads)
                ns += thread_running_ns(thread, steps);
    return cpus ? max64(0, DURATION(&steps) - ns / cpus) : TIMELINE_LIMIT;
}

/* Given a path, torch.save keeps the GIL while the system empties and closes the file. */
static double gil_held_by_save(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    int64_t ns = 0;

    if (segment->reason == REASON_GIL)
        vec_for_overlapping (sample, &segment->thread->python, segment)
            if (python_frame_matches(sample->frame, "*/torch/serialization.py",
                                     "_open_zipfile_writer_file.*"))
                ns += OVERLAP(sample, segment);
    return (double)ns / (double)DURATION(segment);
}

/* Whether the segment's thread is a helper that had just kept the main thread from the GIL. */
static bool keeps_gil_from_main(const struct process *process, const struct segment *segment)
{
    struct interval before = {segment->start_ns - LONGEST_POLL, segment->start_ns};

    if (process->main_thread && !segment->thread->runs_model)
        vec_for_overlapping (wait, &process->main_thread->waits, &before)
            if (wait->kind == CHANNEL_GIL && wait->id == segment->thread->tid)
                return true;
    return false;
}

/* A thread that leaves takes along the collections that it sets off. */
static double gil_held_otherwise(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (segment->reason == REASON_GC)
        return segment->thread && keeps_gil_from_main(symptom->process, segment);
    return (segment->reason == REASON_GIL) - gil_held_by_save(symptom);
}

static const struct remedy_rule remedies[] = {
    {"free_gil", IN_STEPS | IN_PHASES,
     "Move that thread's work to a process, as with ProcessPoolExecutor: it holds the GIL",
     "its arguments are then pickled", gil_held_otherwise},
    {"save_to_open_file", IN_STEPS | IN_PHASES,
     "Give torch.save an open file: with a path, it holds the GIL while it replaces the old one",
     NULL, gil_held_by_save},
    {"reuse_process_pool", AFTER_WARM_UP | IN_PHASES,
     "Start the pool of processes once, before the loop, and keep it", NULL, pool_life,
     replaces_pool},
    {"start_workers_ahead", IN_LATE_SPIKE,
     "Start those worker processes before the loop, and wait for a dummy task on each", NULL,
     late_workers_imports, .moves = true},
    {"skip_child", ANYWHERE,
     "Let the child process run in the background, or keep its result from run to run",
     "only if its result is not needed at once, or does not change", awaited_child},
    {"skip_thread", IN_STARTUP | IN_LATE_SPIKE | IN_PHASES,
     "Keep that thread's result, or compute it in a process and ask for it only when it is needed",
     "only if its result does not change, or is not needed at once", awaited_thread},
    {"more_producers", IN_EVERY_STEP,
     "Fill that queue from more threads, or from processes if the work holds the GIL",
     "at most, with one for each CPU; items may then come out of order", awaited_producer,
     .limit_ns = spare_cpu_ns},
    {"fewer_threads", ANYWHERE, "Give torch.set_num_threads() a lower number",
     .fits = asks_torch_for_too_many, .reason = REASON_CROWDING, .word = say_torchs_threads},
    POOL_SIZES(POOL_SIZE_REMEDY)};

const struct framework threads_framework = {.remedies = LIST(remedies)};
