/* Graph breaks, where torch.compile splits a function into pieces that it runs one by one. */
#include "frameworks/framework.h"
#include "timeline/python.h"

#define EVAL_FRAME "*/torch/_dynamo/eval_frame.py"
#define AOT_AUTOGRAD "*/torch/_functorch/_aot_autograd/*"

/* A library that asks for a break, as optimizers do, leaves the user nothing to change. */
bool span_is_avoidable_break(const struct span *span)
{
    return span->kind == SPAN_COMPILE_NOTE && text_is(span->name, "graph_break") &&
           !(*span->outcome && text_is(span->detail, "a request for one"));
}

static const struct span *first_break(const struct process *process)
{
    vec_for_each (thread, &process->threads)
        vec_for_each (span, &thread->spans)
            if (span_is_avoidable_break(span))
                return span;
    return NULL;
}

static bool has_break(const struct symptom *symptom)
{
    return first_break(symptom->process) != NULL;
}

/* What PyTorch runs to enter and leave a piece, and to call a module that no piece holds. */
static bool is_wrapper(const struct python_frame *frame)
{
    static const char *const files[] = {EVAL_FRAME,
                                        AOT_AUTOGRAD,
                                        "*/torch/_inductor/output_code.py",
                                        "*/torch/_inductor/utils.py",
                                        "*/torch/autograd/function.py",
                                        "*/torch/nn/modules/module.py"};

    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        if (python_frame_matches(frame, files[i], "*"))
            return true;
    return false;
}

/* It shows in a compiled function only while that runs what no piece holds. */
static bool is_users(const struct python_frame *frame)
{
    return frame && frame->is_users;
}

/* When later steps were in compiled code, with such a frame innermost and outside CUDA. */
static struct intervals times_in(const struct symptom *symptom,
                                 bool (*is_wanted)(const struct python_frame *))
{
    struct interval steps = later_steps(symptom);
    struct intervals times = {0};

    vec_for_each (thread, &symptom->process->threads)
        vec_for_starting (sample, &thread->python, &steps)
            if (is_wanted(sample->frame) && (python_frame_find(sample->frame, EVAL_FRAME, "*") ||
                                             python_frame_find(sample->frame, AOT_AUTOGRAD, "*")))
                intervals_subtract(INTERVAL_OF(sample), &thread->in_calls, &times);
    intervals_merge(&times);
    intervals_remove(&times, &symptom->process->gpu_awaited);
    return times;
}

/* The user's frames check guards there, but may also do real work, which would stay. So they count
 * for no more than the wrappers do. */
static struct intervals between_pieces(const struct symptom *symptom)
{
    struct intervals between = times_in(symptom, is_wrapper);
    AUTO_FREE struct intervals own = times_in(symptom, is_users);
    int64_t left_ns = intervals_total(&between);

    vec_for_each (piece, &own) {
        intervals_add(&between, piece->start_ns, min64(piece->end_ns, piece->start_ns + left_ns));
        left_ns -= DURATION(piece);
    }
    intervals_merge(&between);
    return between;
}

static char *say_where(const struct symptom *symptom)
{
    const char *site = first_break(symptom->process)->site;

    return *site ? xasprintf("Remove the graph break at %s, and any others that "
                             "torch.compile(..., fullgraph=True) then shows",
                             basename(site))
                 : NULL;
}

static const struct remedy_rule remedies[] = {
    {"remove_graph_breaks",
     .action = "Remove the graph breaks that torch.compile(..., fullgraph=True) shows",
     .caveat = "often more: this counts only the host's time between the compiled pieces",
     .fits = has_break, .wasted_work = between_pieces, .word = say_where}};

const struct framework graph_breaks_framework = {.remedies = LIST(remedies)};
