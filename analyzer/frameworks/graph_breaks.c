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

/* A compiled function's own frame shows only while it runs what no piece holds. */
static bool is_between_pieces(const struct python_frame *frame)
{
    return frame && (frame->is_users || is_wrapper(frame)) &&
           (python_frame_find(frame, EVAL_FRAME, "*") ||
            python_frame_find(frame, AOT_AUTOGRAD, "*"));
}

static struct intervals between_pieces(const struct symptom *symptom)
{
    struct intervals between = {0};

    vec_for_each (thread, &symptom->process->threads)
        vec_for_each (sample, &thread->python)
            if (is_between_pieces(sample->frame))
                intervals_subtract(INTERVAL_OF(sample), &thread->in_calls, &between);
    intervals_merge(&between);
    intervals_remove(&between, &symptom->process->gpu_awaited);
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
