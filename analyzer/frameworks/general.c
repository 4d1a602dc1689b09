/* Remedies for any program. */
#include "base/tally.h"
#include "frameworks/framework.h"
#include "timeline/lookup.h"
#include "timeline/python.h"

#define LONGEST_YOUNG_COLLECTION (5 * MILLISECONDS)
#define COLLECTING_FRACTION 5 /* of the wait for the first result */
#define MOST_STRAY_SAMPLES 2

static double shape_costs(const struct symptom *symptom)
{
    return (symptom->per_shape & CAUSE_BIT(symptom->segment->cause)) != 0;
}

static double thread_costs(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (!cause_is_one_off(segment->cause))
        return 0;
    if ((symptom->per_thread & CAUSE_BIT(segment->cause)) &&
        segment->start_ns >= symptom->first_result_ns)
        return 1 - segment_share(segment, &symptom->repeats->new_problem);
    return segment_share(segment, &symptom->repeats->new_thread);
}

static double new_shapes(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    /* A new shape brings kernels and buffers of its own. */
    if (symptom->per_shape &&
        (segment->cause == CAUSE_LAZY_LOADING || segment->cause == CAUSE_ALLOCATION))
        return segment_share(segment, &symptom->repeats->meeting_steps);
    if (!shape_costs(symptom) || recompile_can_be_marked(symptom))
        return 0;
    return 1 - thread_costs(symptom);
}

static double repeated_compiles(const struct symptom *symptom)
{
    return symptom->segment->cause == CAUSE_JIT && !shape_costs(symptom) &&
           !recompile_is_for_value(symptom);
}

static double repeated_set_up(const struct symptom *symptom)
{
    enum reason reason = symptom->segment->reason;

    return (reason == REASON_HANDLE || reason == REASON_COMMUNICATOR) && !shape_costs(symptom) &&
           !thread_costs(symptom);
}

static double captures(const struct symptom *symptom)
{
    enum cause cause = symptom->segment->cause;

    return cause == CAUSE_GRAPH_CAPTURE ? !shape_costs(symptom)
                                        : cause == CAUSE_ALLOCATION && empties_allocators(symptom);
}

static bool captures_again_and_again(const struct symptom *symptom)
{
    return symptom->captures_each_step || symptom->captures_often;
}

/* Whether most graphs run the kernels of an earlier one, at the same sizes. */
static bool graphs_repeat(const struct process *process)
{
    AUTO(intern_free) struct intern graphs = {0}, contents = {0};

    vec_for_each (thread, &process->threads) {
        vec_for_each (call, &thread->calls) {
            const struct gpu_op *first =
                call->kind == CALL_GRAPH_LAUNCH ? process_op_of(process, call) : NULL;
            if (!first || !intern_is_new(&graphs, &first->graph, sizeof(first->graph)))
                continue;
            uintptr_t content = 0; /* equal shapes have one address; a sum ignores their order */
            vec_for_starting (launch, &process->launches, call)
                content += launch->op->launch == call ? (uintptr_t)launch->op->shape : 0;
            intern_add(&contents, &content, sizeof(content), NULL);
        }
    }
    return contents.entries.count * 2 < graphs.entries.count;
}

static char *on_occasional_captures(const struct symptom *symptom)
{
    if (symptom->captures_each_step)
        return NULL;
    return xstrdup(
        graphs_repeat(symptom->process)
            ? "Capture each CUDA graph once and keep it. Hold values that change, such as "
              "a learning rate, on the GPU"
            : "Capture CUDA graphs for a few sizes at start-up, keep them all, and pad "
              "inputs to those sizes");
}

static double one_time_costs(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (!cause_can_move(segment->cause) || (symptom->per_thread & CAUSE_BIT(segment->cause)) ||
        is_done_for_loader(symptom))
        return 0;
    return 1 - segment_share(segment, &symptom->repeats->forgotten);
}

/* The Python function that the user's line has called, or "". */
static const char *callee_of_line(const struct python_frame *frame)
{
    frame = python_users_callee(frame);
    return frame ? frame->name : "";
}

/* Samples miss brief visits to other lines, and can land on a line whose call is skipped. */
static bool is_on_new_line(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct thread *thread = segment->thread;
    const struct python_frame *frame = python_amid(segment);
    const char *line = python_user_site(frame);
    int64_t stayed_ns = 0;
    int strays = 0;
    bool has_left = false;

    if (!*line || process_first_hole_ns(thread->process) < segment->start_ns)
        return false;
    for (size_t i = vec_first_from(&thread->python, segment->start_ns); i-- > 0;) {
        const struct python_sample *sample = &thread->python.items[i];
        if (!text_is(python_user_site(sample->frame), line))
            has_left = true;
        else if (!has_left)
            stayed_ns += OVERLAP(sample, &symptom->earlier_steps);
        else if (text_is(callee_of_line(sample->frame), callee_of_line(frame)) ||
                 ++strays > MOST_STRAY_SAMPLES)
            return false;
    }
    return stayed_ns <= DURATION(&symptom->earlier_steps) / 2;
}

/* Imports, pinning and a load that waits have remedies of their own. */
static double first_run_costs(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    bool loads = segment->cause == CAUSE_LAZY_LOADING && segment->reason != REASON_LOAD_WAIT;

    if ((!loads && !(COMPILING & CAUSE_BIT(segment->cause))) || shape_costs(symptom) ||
        recompile_note(symptom->process, segment))
        return 0;
    return is_on_new_line(symptom) ? one_time_costs(symptom) : 0;
}

static char *say_line(const struct symptom *symptom)
{
    return xasprintf("Run the code at %s once before the loop, on dummy input",
                     basename(python_user_site(python_amid(symptom->segment))));
}

/* A framework's allocator reuses already, unless something makes it free its blocks. */
static bool allocates_by_itself(const struct symptom *symptom)
{
    bool caches = frameworks_spell(symptom->timeline, symptom->process, "reuse_allocations");
    bool frees = false;

    vec_for_each (thread, &symptom->process->threads)
        frees |= thread_has_call(thread, CALL_FREE, later_steps(symptom)) ||
                 thread_has_call(thread, CALL_FREE_ASYNC, later_steps(symptom));
    return (frees || !caches) && !symptom->memory_grows && !empties_allocators(symptom);
}

static bool memory_grows(const struct symptom *symptom)
{
    return symptom->memory_grows;
}

static bool is_unfrozen(const struct symptom *symptom)
{
    return !process_property(symptom->process, PROPERTY_SETTING, "gc.freeze");
}

/* Objects that the steps make are still collected, and quick collections hold only those. */
static double collecting_old_objects(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct span *collection =
        segment->reason == REASON_GC && segment->thread
            ? thread_span_at(segment->thread, SPAN_GC, segment->start_ns)
            : NULL;

    if (!collection)
        return segment->reason == REASON_GC;
    if (collection->value != OLDEST_GENERATION)
        return DURATION(collection) >= LONGEST_YOUNG_COLLECTION;
    return (double)min64(symptom->lasting_heap_ns, DURATION(collection)) /
           (double)DURATION(collection);
}

static double collecting_in_set_up(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    return segment->part_reason == REASON_GC && segment->end_ns <= symptom->first_step_ns &&
           segment->thread && segment->thread->process == symptom->process;
}

/* Every large import collects a little, which is not worth keeping garbage for. */
static bool collects_at_length(const struct symptom *symptom)
{
    struct interval set_up = {symptom->process->start_ns, symptom->first_step_ns};

    return COVERED(&symptom->process->collections, &set_up) >=
           (symptom->first_result_ns - set_up.start_ns) / COLLECTING_FRACTION;
}

static bool also_freezes(const struct symptom *symptom, const struct remedy_rule *other)
{
    return other->reach == collecting_old_objects && is_unfrozen(symptom);
}

/* The line that empties the cache is often far from those that then allocate again. */
static char *on_caching_allocator(const struct symptom *symptom)
{
    struct interval steps = later_steps(symptom);
    AUTO(tally_free) struct tally lines = {0};

    if (variable_is_on(symptom->process, "PYTORCH_NO_CUDA_MEMORY_CACHING"))
        return xstrdup("Unset PYTORCH_NO_CUDA_MEMORY_CACHING");
    vec_for_each (thread, &symptom->process->threads)
        vec_for_overlapping (sample, &thread->python, &steps)
            if (python_frame_matches(sample->frame, "*torch/*/memory.py", "empty_cache") &&
                *python_user_site(sample->frame))
                tally_add(&lines, python_user_site(sample->frame), DURATION(sample));
    tally_sort(&lines);
    return lines.count ? xasprintf("Let PyTorch keep its memory: no empty_cache() at %s",
                                   basename(lines.items->name))
                       : NULL;
}

static const struct remedy_rule remedies[] = {
    {"fix_shapes", AFTER_WARM_UP, "Pad the inputs to one shape, or to a few that you warm up",
     "padding adds work to each step", new_shapes},
    {"reuse_threads", IN_STEPS | IN_PHASES,
     "Run every step on the same thread, or on a small pool: handles and plans are kept per thread",
     NULL, thread_costs},
    {"reuse_allocations", IN_EVERY_STEP, "Allocate buffers once and reuse them",
     .fits = allocates_by_itself, .reason = REASON_MEMORY, .word = on_caching_allocator},
    {"freeze_gc", IN_STEPS | IN_PHASES,
     "Call gc.freeze() once set-up is done, so that collections skip its objects",
     "at most, if steps keep many objects", collecting_old_objects, is_unfrozen},
    {"pause_gc", ANYWHERE,
     "Call gc.disable() before the imports, and gc.freeze() and gc.enable() once set-up is done",
     "cycles that set-up discards then stay in memory", collecting_in_set_up, collects_at_length,
     .includes = also_freezes},
    {"compile_once", IN_EVERY_STEP, "Compile once, outside the loop, and keep the result", NULL,
     repeated_compiles},
    {"reuse_handles", IN_EVERY_STEP, "Create library handles once, outside the loop", NULL,
     repeated_set_up},
    {"reuse_graph", AFTER_WARM_UP, "Capture each CUDA graph once, keep it and replay it", NULL,
     captures, captures_again_and_again, .word = on_occasional_captures},
    {"release_memory", AFTER_WARM_UP,
     "Keep nothing on the GPU from one step to the next that you no longer need",
     .fits = memory_grows, .reason = REASON_MEMORY, .stops_growth = true},
    {"warm_up_line", IN_LATE_SPIKE, "Run that line once before the loop", NULL, first_run_costs,
     .moves = true, .word = say_line},
    {"warm_up", IN_WARM_UP, "on dummy input before timing or serving", NULL, one_time_costs,
     .moves = true, .counts_steps = true},
};

const struct framework general_framework = {.remedies = LIST(remedies)};
