/* What graph breaks cost the host: torch.compile then runs a function as many pieces, one by one.
 */
#include "frameworks/framework.h"
#include "ledger/claims.h"
#include "ledger/parts.h"
#include "timeline/python.h"

#include <math.h>

/* Less of the steps' work than this may be a few stray stacks. */
#define LEAST_SHARE 0.05
/* What autograd itself takes for one whole graph, as in passing it to its thread and back. */
#define ONE_BACKWARD (100 * MICROSECONDS)

/* Where a stack is. One whole graph would have the first two as well. */
enum spot {
    ELSEWHERE,      /* in a graph, or outside compiled code */
    AT_FIRST_PIECE, /* entering or leaving it */
    AT_LATER_PIECE, /* likewise, or checking its guards */
    AT_BACKWARD_PIECE,
    IN_PROGRAM, /* in what no piece holds */
    SPOT_COUNT
};

/* Dynamo's own frames, and those that call a module. */
static bool only_calls(const struct python_frame *frame)
{
    return python_frame_matches(frame, "*/torch/_dynamo/*", "*") ||
           python_frame_matches(frame, "*/torch/nn/modules/module.py", "*");
}

/* torch.compiler.disable has its wrapper in the same file. */
static bool calls_compiled(const struct python_frame *frame)
{
    return python_frame_matches(frame, DYNAMO_WRAPPERS, "*") &&
           !text_starts_with(frame->function, "DisableContext");
}

static bool is_within_compiled(const struct python_frame *frame)
{
    while (frame && !calls_compiled(frame))
        frame = frame->caller;
    return frame != NULL;
}

/* An FX graph, or the code that Inductor wrote for one. */
static bool runs_graph(const struct python_frame *frame)
{
    return python_frame_matches(frame, "<eval_with_key>*", "*") ||
           python_frame_matches(frame, "*/torch/fx/*", "*") ||
           (python_frame_matches(frame->caller, "*/torch/_inductor/*", "*") &&
            !python_frame_matches(frame, "*/torch/*", "*"));
}

/* Whether the frame is the compiled function itself, before any break. */
static bool opens_function(const struct python_frame *frame)
{
    if (strstr(frame->function, "torch_dynamo_resume_in"))
        return false;
    for (frame = frame->caller; frame && only_calls(frame); frame = frame->caller)
        if (calls_compiled(frame))
            return true;
    return false;
}

static enum spot spot_of(const struct python_frame *innermost)
{
    const struct python_frame *entry = NULL;

    for (const struct python_frame *frame = innermost; frame; frame = frame->caller) {
        if (runs_graph(frame))
            return ELSEWHERE;
        if (python_frame_matches(frame, "*/torch/_functorch/*aot_autograd*", "*"))
            entry = frame;
    }

    const struct python_frame *program = entry ? entry->caller : innermost;
    while (program && only_calls(program))
        program = program->caller;
    if (entry && !is_within_compiled(entry))
        return AT_BACKWARD_PIECE;
    /* A compiled module may have only a frame of Dynamo's for its function. */
    if (!is_within_compiled(program))
        return entry ? AT_FIRST_PIECE : ELSEWHERE;
    if (entry)
        return opens_function(program) ? AT_FIRST_PIECE : AT_LATER_PIECE;
    return program == innermost ? IN_PROGRAM : AT_LATER_PIECE;
}

static void add_plain_work(const struct step *step, struct intervals *plain)
{
    vec_for_each (segment, &step->segments)
        if (!segment->reason)
            intervals_add(plain, segment->start_ns, segment->end_ns);
}

/* At `watch` the calls are not recorded, but waits for the GPU are. */
static int64_t reading_back_ns(const struct thread *thread, struct interval when)
{
    int64_t ns = 0;

    vec_for_starting (call, &thread->calls, &when)
        if (call_kind_may_wait(call->kind))
            ns += OVERLAP(call, &when);
    return max64(ns, COVERED(&thread->process->gpu_awaited, &when));
}

/* Autograd's own thread enters Python only for a piece, or a hook. */
static bool is_called_by_autograd(const struct python_frame *frame)
{
    while (frame && frame->caller)
        frame = frame->caller;
    return python_frame_matches(frame, "*/torch/autograd/function.py", "*");
}

/* How much of that work one whole graph would not do. */
static double extra_ns(const struct process *process, const struct intervals *plain)
{
    struct interval window = HULL(plain->items, vec_last(plain));
    double ns[SPOT_COUNT] = {0}, syncing_ns = 0, engine_ns = 0;

    vec_for_each (thread, &process->threads) {
        vec_for_starting (visit, &thread->visits, &window)
            if (visit->place->kind == PLACE_BACKWARD && COVERED(plain, visit))
                engine_ns -= ONE_BACKWARD;
        vec_for_overlapping (sample, &thread->python, &window) {
            enum spot spot = spot_of(sample->frame);
            ns[spot] += (double)COVERED(plain, sample);
            engine_ns +=
                (python_awaits_autograd(sample->frame) - is_called_by_autograd(sample->frame)) *
                (double)COVERED(plain, sample);
            if (spot == IN_PROGRAM)
                vec_for_overlapping (work, plain, sample)
                    syncing_ns += (double)reading_back_ns(thread, INTERSECTION(work, sample));
        }
    }

    /* A backward piece's stack does not show which it is. */
    double later_share = ns[AT_LATER_PIECE] / (ns[AT_LATER_PIECE] + ns[AT_FIRST_PIECE] + 1);
    double entering_ns = ns[AT_LATER_PIECE] + later_share * ns[AT_BACKWARD_PIECE];
    /* The rest of the program's own code may be real work, which would stay. So may what autograd
     * does between the pieces. */
    return entering_ns + syncing_ns + fmin(ns[IN_PROGRAM] - syncing_ns, entering_ns) +
           later_share * fmin(fmax(engine_ns, 0), entering_ns);
}

static void charge(struct step *step, const struct intervals *plain, int64_t ns)
{
    AUTO_FREE struct segments over = {0};
    struct segment lost = segment_of(REASON_GRAPH_BREAK, step->thread);

    lost.inferred = true;
    vec_for_each (work, plain) {
        segments_push(&over, &lost,
                      (struct interval){work->start_ns, min64(work->end_ns, work->start_ns + ns)});
        ns -= DURATION(work);
    }
    segments_overlay(&step->segments, &over);
}

/* The host's time is lost only as far as the GPU was waiting for it. */
static double gpu_idle_share(const struct process *process, const struct steady *steady,
                             const struct intervals *plain)
{
    int64_t awaited_ns = 0;

    if (steady->bound != BOUND_UNKNOWN)
        return steady->bound == BOUND_GPU ? 0 : 1 - steady->gpu_busy;
    /* No kernels were recorded, but a host that seldom waits for the GPU is what sets the pace. */
    vec_for_each (work, plain)
        awaited_ns += COVERED(&process->gpu_awaited, work);
    return awaited_ns * 10 < intervals_total(plain);
}

/*
 * A piece takes far less than a poll, so the steps share their total in proportion to their work.
 * Breaks do not make one step slower than another, unless it calls the model more often.
 */
static void charge_steps(const struct process *process, const struct step_loop *steps)
{
    AUTO_FREE struct intervals all_plain = {0};
    double count = 0, passes = 0;

    vec_for_each (step, steps) {
        if (step->slow)
            continue;
        add_plain_work(step, &all_plain);
        count++;
        passes += (double)step->passes;
    }
    intervals_merge(&all_plain);
    if (!all_plain.count)
        return;

    double plain_ns = (double)intervals_total(&all_plain);
    double share = fmin(extra_ns(process, &all_plain) / plain_ns,
                        gpu_idle_share(process, &steps->steady, &all_plain));
    if (share < LEAST_SHARE)
        return;
    vec_for_each (step, steps) {
        AUTO_FREE struct intervals plain = {0};
        add_plain_work(step, &plain);
        double ns = (double)intervals_total(&plain);
        if (step->slow)
            ns = fmin(ns, plain_ns * (passes ? (double)step->passes / passes : 1 / count));
        intervals_remove(&plain, &process->gpu_awaited);
        charge(step, &plain, (int64_t)(share * ns));
    }
}

bool pieces_charge(struct ledger *ledger)
{
    const struct span *first = ledger->process->graph_breaks.items;

    if (!first)
        return false;
    vec_for_each (loop, &ledger->loops) {
        size_t skipped = vec_first_from(loop, first->start_ns);
        struct step_loop steps = {loop->items + skipped, loop->count - skipped, loop->steady};
        charge_steps(ledger->process, &steps);
    }
    return true;
}
