#include "findings/memory_story.h"

#include "base/tally.h"
#include "base/text.h"
#include "frameworks/framework.h"
#include "timeline/lookup.h"
#include "timeline/python.h"

#define STRETCHES 4
#define FEWEST_STEPS (2 * STRETCHES)
#define SMALLEST_GROWTH (INT64_C(32) << 20)
#define CUDA_OUT_OF_MEMORY 2

/*
 * It rises in each stretch of the loop. An allocator that is only settling in rises ever less.
 * Where each step keeps more than the last, the first stretch has a quarter of its share.
 */
static bool keeps_growing(const struct step *first, const struct step *last)
{
    int64_t growth = last->peak_device_bytes - first->peak_device_bytes;

    for (int i = 0; i < STRETCHES; i++) {
        const struct step *from = &first[(last - first) * i / STRETCHES];
        const struct step *to = &first[(last - first) * (i + 1) / STRETCHES];
        double share = (double)(to->index - from->index) / (double)(last->index - first->index);
        if ((double)(to->peak_device_bytes - from->peak_device_bytes) <
            (double)growth * share / (i ? 2 : 5))
            return false;
    }
    return growth >= SMALLEST_GROWTH;
}

/* Autograd's thread runs no Python, so it allocates for the line that called backward. */
static void tally_backward(struct tally *sites, const struct thread *caller, struct interval window)
{
    AUTO(tally_free) struct tally lines = {0};

    vec_for_starting (sample, &caller->python, &window)
        if (python_awaits_autograd(sample->frame) && *python_user_site(sample->frame))
            tally_add(&lines, python_user_site(sample->frame), DURATION(sample));

    const char *site = tally_top(&lines);
    vec_for_starting (visit, &caller->visits, &window)
        if (*site && visit->place->kind == PLACE_BACKWARD)
            vec_for_each (thread, &caller->process->threads)
                if (!thread->python.count &&
                    thread_has_call(thread, CALL_ALLOCATE, INTERVAL_OF(visit)))
                    tally_add(sites, site, 1);
}

/* A sampled Python line would mostly be the one that waits for the GPU, so it does not count. */
static const char *allocating_site(const struct process *process, struct interval window)
{
    AUTO(tally_free) struct tally sites = {0};

    vec_for_each (thread, &process->threads) {
        vec_for_starting (span, &thread->spans, &window)
            if (span->kind == SPAN_ALLOCATION)
                tally_add(&sites, span->site, 1);
        tally_backward(&sites, thread, window);
        vec_for_starting (call, &thread->calls, &window)
            if (call->kind == CALL_ALLOCATE)
                vec_for_overlapping (sample, &thread->samples, call)
                    if (sample->own)
                        tally_add(&sites, sample->own->name, 1);
    }
    return tally_top(&sites);
}

/* What libraries allocated while they made plans, and did not free there. */
static int64_t planned_bytes(const struct process *process, struct interval window)
{
    AUTO_FREE struct intervals planning = process_span_times(process, KIND(SPAN_LIBRARY_SETUP));
    int64_t bytes = 0;

    vec_for_starting (event, &process->memory, &window)
        if (event > process->memory.items && intervals_contain(&planning, event->time_ns))
            add_capped(&bytes, event->device_total - event[-1].device_total);
    return bytes;
}

static enum memory_holder find_holder(const struct process *process, struct interval window,
                                      int64_t growth)
{
    const char *spare = process_property(process, PROPERTY_ENDING, "torch_spare_bytes");

    if (planned_bytes(process, window) > growth / 2)
        return HELD_BY_PLANS;
    return spare && strtoll(spare, NULL, 10) > growth / 4 * 3 ? HELD_BY_ALLOCATOR : HELD_BY_PROGRAM;
}

/* Its last allocation failed. PyTorch's own limit refuses one without asking CUDA. */
static bool was_refused_memory(const struct process *process, bool grows)
{
    const char *retries =
        process_property(process, PROPERTY_SETTING, "torch.cuda.memory_stats.num_alloc_retries");
    const struct call *last = NULL;

    vec_for_each (thread, &process->threads)
        vec_for_each (call, &thread->calls)
            if ((call_kind_allocates(call->kind) || call_kind_is_launch(call->kind)) &&
                (!last || call->start_ns > last->start_ns))
                last = call;
    return (last && call_kind_allocates(last->kind) && last->result == CUDA_OUT_OF_MEMORY) ||
           (grows && retries && !text_is(retries, "0"));
}

struct memory_story memory_story_find(const struct ledger *ledger)
{
    const struct process *process = ledger->process;
    struct memory_story story = {.error =
                                     process_property(process, PROPERTY_ENDING, "out_of_memory")};

    vec_for_each (loop, &ledger->loops) {
        const struct step *first = loop->items + 1, *last = vec_last(loop);
        if (loop->count <= FEWEST_STEPS || !keeps_growing(first, last))
            continue;
        story.first_bytes = first->peak_device_bytes;
        story.last_bytes = last->peak_device_bytes;
        story.bytes_per_step =
            (story.last_bytes - story.first_bytes) / (last->index - first->index);

        struct interval between = {first->end_ns, last->end_ns};
        story.site = allocating_site(process, between);
        story.holder = find_holder(process, between, story.last_bytes - story.first_bytes);
    }
    story.died = story.error ? process->exit_status != 0
                             : process->exit_status > 0 &&
                                   was_refused_memory(process, story.bytes_per_step > 0);
    return story;
}
