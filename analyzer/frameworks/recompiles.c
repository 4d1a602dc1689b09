/* Remedies for compiling a function again, by what had changed. */
#include "frameworks/framework.h"
#include "schema/recompile.h"
#include "timeline/python.h"

#include <stdio.h>

/* The first compile grows by this share of what one for any size takes. */
#define DYNAMIC_SURCHARGE 0.15

/* JAX traces and lowers before the compile that has the note. */
static const struct span *deciding_compile(const struct thread *thread, const struct span *compile)
{
    if (!text_is(compile->name, "xla"))
        return compile;
    for (const struct span *next = compile; next <= vec_last(&thread->spans); next++)
        if (next->kind == SPAN_COMPILE && *next->outcome)
            return next;
    return compile;
}

static const struct span *note_in(const struct thread *thread, const struct span *compile)
{
    vec_for_starting (note, &thread->spans, compile)
        if (note->kind == SPAN_COMPILE_NOTE && text_is(note->name, "recompile"))
            return note;
    return NULL;
}

/* A lazy backward, or Triton's launcher, is compiled because the function before it was. */
static bool is_sequel(const struct span *compile)
{
    return text_is(compile->detail, "backward") || strstr(compile->detail, " (C)");
}

static bool compiles_backward(const struct process *process, struct interval window)
{
    vec_for_each (thread, &process->threads)
        vec_for_starting (span, &thread->spans, &window)
            if (span->kind == SPAN_COMPILE && text_is(span->detail, "backward"))
                return true;
    return false;
}

/* The first backward pass has to compile, whatever was compiled again before it. */
static bool is_in_first_backward(const struct process *process, const struct span *note,
                                 int64_t time_ns)
{
    return note->start_ns < process_first_hole_ns(process) &&
           compiles_backward(process, (struct interval){note->start_ns, time_ns + 1}) &&
           !compiles_backward(process, (struct interval){process->start_ns, note->start_ns});
}

static const struct span *note_before(const struct process *process, const char *compiler,
                                      int64_t time_ns)
{
    const struct span *latest = NULL, *note = NULL;

    vec_for_each (thread, &process->threads) {
        for (size_t i = vec_first_from(&thread->spans, time_ns); i-- > 0;) {
            const struct span *span = &thread->spans.items[i];
            if (span->kind != SPAN_COMPILE || !text_is(span->name, compiler) || is_sequel(span))
                continue;
            if (!latest || span->start_ns > latest->start_ns) {
                latest = span;
                note = note_in(thread, span);
            }
            break;
        }
    }
    return note && is_in_first_backward(process, note, time_ns) ? NULL : note;
}

static const struct span *note_for(const struct process *process, const struct thread *thread,
                                   const struct span *compile)
{
    return is_sequel(compile) ? note_before(process, compile->name, compile->start_ns)
                              : note_in(thread, deciding_compile(thread, compile));
}

const struct span *recompile_note(const struct process *process, const struct segment *segment)
{
    const struct span *compile = NULL;

    /* Inductor tunes a compile's kernels when they first run. */
    if (segment->cause == CAUSE_AUTOTUNING && segment->owner == &inductor_framework)
        return note_before(process, "torch.compile", segment->start_ns);
    if (segment->reason == REASON_COMPILE && segment->thread && only_compiles(segment))
        compile = span_around(segment, SPAN_COMPILE, segment->name);
    return compile ? note_for(process, segment->thread, compile) : NULL;
}

static const char *change_of(const struct symptom *symptom, enum recompile_change change)
{
    const struct span *note = recompile_note(symptom->process, symptom->segment);

    return note && note->value == change ? note->detail : NULL;
}

bool recompile_is_for_value(const struct symptom *symptom)
{
    return change_of(symptom, RECOMPILE_VALUE) || change_of(symptom, RECOMPILE_CONSTANT) ||
           change_of(symptom, RECOMPILE_SPECIALIZATION);
}

struct resized {
    char tensor[100], dimension[8], from[24], to[24];
};

/* PyTorch compiles apart for the sizes 0 and 1, whatever is marked. */
static bool read_resized(const char *text, struct resized *resized)
{
    return sscanf(text,
                  "tensor '%99[^ ] size mismatch at index %7[0-9]. expected %23[0-9], actual %23s",
                  resized->tensor, resized->dimension, resized->from, resized->to) == 4 &&
           strtol(resized->from, NULL, 10) > 1 && strtol(resized->to, NULL, 10) > 1;
}

/* What a library such as Transformers passes to a compiled function is out of the user's reach. */
static bool is_called_by_library(const struct process *process, const struct span *note)
{
    const struct python_frame *frame = NULL;

    vec_for_each (thread, &process->threads)
        vec_for_starting (span, &thread->spans,
                          &((struct interval){note->start_ns, note->end_ns + 1}))
            if (span == note)
                frame = thread_python_at(thread, note->start_ns);
    frame = python_frame_find(frame, "*/" EVAL_FRAME, "*");

    const char *torch = frame ? frame->file : "";
    while (frame && !strncmp(frame->file, torch, strlen(torch) - strlen(EVAL_FRAME)))
        frame = frame->caller;
    return frame && !frame->is_users;
}

bool recompile_can_be_marked(const struct symptom *symptom)
{
    const struct span *note = recompile_note(symptom->process, symptom->segment);

    return note && read_resized(note->detail, &(struct resized){0}) &&
           !is_called_by_library(symptom->process, note);
}

static double new_sizes(const struct symptom *symptom)
{
    return recompile_can_be_marked(symptom) ? 1 - DYNAMIC_SURCHARGE : 0;
}

/* The compile for any size is made either way, so the most to gain is the one for a fixed size. */
static int64_t fixed_size_compiles_ns(const struct symptom *symptom)
{
    int64_t ns = 0;

    if (symptom->process->holes.count) /* it may lie in one */
        return TIMELINE_LIMIT;
    vec_for_each (thread, &symptom->process->threads)
        vec_for_each (span, &thread->spans) {
            if (span->kind != SPAN_COMPILE || !text_is(span->name, "torch.compile"))
                continue;
            const struct span *note = note_for(symptom->process, thread, span);
            ns += note && read_resized(note->detail, &(struct resized){0}) ? 0 : DURATION(span);
        }
    return ns;
}

/* The first tensor to change is an input. Later ones may be locals at a graph break. */
static char *say_mark_dynamic(const struct symptom *symptom)
{
    struct resized first;

    vec_for_each (thread, &symptom->process->threads) {
        vec_for_each (note, &thread->spans) {
            if (note->kind != SPAN_COMPILE_NOTE || !read_resized(note->detail, &first))
                continue;
            first.tensor[strlen(first.tensor) - 1] = '\0'; /* its closing quote */
            bool is_named = !text_starts_with(first.tensor, "args[") && *first.tensor != '_' &&
                            !strstr(first.tensor, "...");
            return xasprintf("Before the first call: torch._dynamo.mark_dynamic(%s, %s)",
                             is_named ? first.tensor : "input", first.dimension);
        }
    }
    return NULL;
}

static double new_learning_rates(const struct symptom *symptom)
{
    const char *text = change_of(symptom, RECOMPILE_VALUE);

    return text && strstr(text, "['lr']");
}

/* Modes and types are few, so each is compiled once. A module's `training` is a mode too. */
static double new_modes(const struct symptom *symptom)
{
    const char *text = change_of(symptom, RECOMPILE_VALUE);

    return change_of(symptom, RECOMPILE_MODE) || change_of(symptom, RECOMPILE_TYPE) ||
           change_of(symptom, RECOMPILE_TENSOR) || (text && strstr(text, ".training "));
}

static double new_values(const struct symptom *symptom)
{
    return change_of(symptom, RECOMPILE_VALUE) && !new_learning_rates(symptom) &&
           !new_modes(symptom) &&
           !recompile_is_for_value_read(symptom->process,
                                        recompile_note(symptom->process, symptom->segment));
}

static double new_constants(const struct symptom *symptom)
{
    return change_of(symptom, RECOMPILE_CONSTANT) != NULL;
}

static double new_specializations(const struct symptom *symptom)
{
    return change_of(symptom, RECOMPILE_SPECIALIZATION) != NULL;
}

static double new_static_arguments(const struct symptom *symptom)
{
    return text_is(symptom->segment->name, "xla") && change_of(symptom, RECOMPILE_OTHER);
}

static double new_sources(const struct symptom *symptom)
{
    return text_is(symptom->segment->name, "cupy") && change_of(symptom, RECOMPILE_OTHER);
}

/* A note begins with the arguments that changed: "a, b became ...". */
static void add_arguments(char **list, struct intern *seen, const char *note)
{
    for (bool has_more = true; has_more;) {
        size_t length = strcspn(note, ", ");
        if (intern_is_new(seen, note, length))
            text_append(list, "%s\"%.*s\"", *list ? ", " : "", (int)length, note);
        has_more = text_starts_with(note + length, ", ");
        note += has_more ? length + strlen(", ") : 0;
    }
}

static const char *kernel_of(const struct thread *thread, const struct span *note)
{
    const struct span *compile = thread_span_at(thread, SPAN_COMPILE, note->start_ns);

    return compile ? compile->detail : NULL;
}

/* Each compile may be for another argument, and the kernel needs them all named. */
static char *say_do_not_specialize(const struct symptom *symptom)
{
    const struct span *costliest = recompile_note(symptom->process, symptom->segment);
    const char *kernel = kernel_of(symptom->segment->thread, costliest);
    AUTO(intern_free) struct intern seen = {0};
    AUTO_FREE char *list = NULL;

    add_arguments(&list, &seen, costliest->detail);
    vec_for_each (thread, &symptom->process->threads)
        vec_for_each (note, &thread->spans)
            if (note->kind == SPAN_COMPILE_NOTE && note->value == RECOMPILE_SPECIALIZATION &&
                text_is(note->name, "recompile") && kernel_of(thread, note) == kernel)
                add_arguments(&list, &seen, note->detail);
    return xasprintf("Declare the kernel with @triton.jit(do_not_specialize=[%s])", list);
}

static const struct remedy_rule remedies[] = {
    {"mark_dynamic", IN_STEPS | IN_PHASES, "torch._dynamo.mark_dynamic",
     "padding to one size does too", new_sizes, .limit_ns = fixed_size_compiles_ns,
     .word = say_mark_dynamic},
    {"tensor_learning_rate", IN_STEPS | IN_PHASES,
     "Give the optimizer its learning rate as a tensor: lr=torch.tensor(...)", NULL,
     new_learning_rates},
    {"tensor_argument", IN_STEPS | IN_PHASES,
     "Pass the value that changes as a tensor, or use it outside the compiled function", NULL,
     new_values},
    {"warm_up_modes", IN_LATE_SPIKE | IN_PHASES,
     "Before the loop, call the compiled function once in each mode and with each type of argument",
     NULL, new_modes, .moves = true},
    {"do_not_specialize", IN_STEPS | IN_PHASES, "@triton.jit(do_not_specialize=[...])",
     "the kernel may run slower", new_specializations, .word = say_do_not_specialize},
    {"steady_constexpr", AFTER_WARM_UP | IN_PHASES,
     "Keep the constexpr at one value, or make it an ordinary argument", NULL, new_constants},
    {"steady_static_arguments", AFTER_WARM_UP | IN_PHASES,
     "Call jax.jit once, and keep its static arguments and pytrees the same from step to step",
     "a number that changes can be an ordinary argument", new_static_arguments},
    {"steady_kernel_source", AFTER_WARM_UP | IN_PHASES,
     "Pass the values that change to the kernel as arguments, and keep them out of its source",
     "unless its types changed", new_sources},
};

const struct framework recompiles_framework = {.remedies = LIST(remedies)};
