#include "causes/scene.h"

#include "causes/tally.h"

static int launch_compare(const void *a, const void *b)
{
    const struct launch *left = a, *right = b;
    int order = COMPARE(left->time_ns, right->time_ns);

    return order ? order : COMPARE(left->op, right->op);
}

void scene_init(struct scene *scene, struct explanation *explanation)
{
    const struct process *process = explanation->process;

    *scene = (struct scene){.explanation = explanation, .process = process};
    vec_for_each (op, &process->gpu_ops) {
        vec_push(&scene->launches,
                 (struct launch){op->launch ? op->launch->start_ns : op->start_ns, op});
        if (op->shape->is_kernel)
            intervals_add(&scene->kernels_busy, op->start_ns, op->end_ns);
    }
    vec_order(&scene->launches, launch_compare);
    vec_for_each (thread, &process->threads)
        vec_for_each (span, &thread->spans)
            scene->has_span[span->kind] = true;
}

void scene_free(struct scene *scene)
{
    vec_free(&scene->launches);
    vec_free(&scene->kernels_busy);
}

const struct gpu_op *scene_op_of(const struct scene *scene, const struct call *call)
{
    struct interval moment = {call->start_ns, call->start_ns + 1};

    vec_for_starting (launch, &scene->launches, &moment)
        if (launch->op->launch == call)
            return launch->op;
    return NULL;
}

void process_span_times(const struct process *process, enum span_kind kind, struct intervals *set)
{
    vec_for_each (thread, &process->threads)
        vec_for_each (span, &thread->spans)
            if (span->kind == kind)
                intervals_add(set, span->start_ns, span->end_ns);
}

const struct span *thread_span_at(const struct thread *thread, enum span_kind kind, int64_t time_ns)
{
    size_t next = vec_first_from(&thread->spans, time_ns + 1);

    for (const struct span *span = next ? &thread->spans.items[next - 1] : NULL; span;
         span = span->outer)
        if (span->kind == kind && span->end_ns > time_ns)
            return span;
    return NULL;
}

static void tally_lines(struct tally *sites, const struct thread *thread, struct interval window)
{
    const struct span *first = thread_span_at(thread, SPAN_PYTHON_LINE, window.start_ns - 1);

    if (first && *first->site)
        tally_add(sites, first->site, OVERLAP(first, &window));
    vec_for_starting (span, &thread->spans, &window)
        if (span->kind == SPAN_PYTHON_LINE && *span->site)
            tally_add(sites, span->site, OVERLAP(span, &window));
}

const char *explanation_site(const struct explanation *explanation, const struct thread *thread,
                             struct interval window)
{
    struct tally sites = {0};

    if (thread)
        tally_lines(&sites, thread, window);
    if (!sites.count && explanation->driver)
        tally_lines(&sites, explanation->driver, window);
    tally_rank(&sites);

    const char *site = sites.count ? sites.items[0].name : "";
    tally_free(&sites);
    return site;
}
