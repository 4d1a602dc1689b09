/* Remedies and advice in words. */
#include "output/finding_words.h"
#include "output/labels.h"

#define MOST_LOOPS_LISTED 6

char *remedy_action(const struct ledger *ledger, const struct remedy *remedy)
{
    if (remedy->obstacle)
        return xasprintf("Unset %s. %s", remedy->obstacle, remedy->action);
    if (!remedy->rule->counts_steps)
        return xstrdup(remedy->action);

    char *text = xasprintf(
        "Run %s step%s%s %s", remedy->steps == 1 ? "one" : text_count(remedy->steps).text,
        text_plural(remedy->steps), ledger->loops.count > 1 ? " of each loop" : "", remedy->action);
    text_append(&text, ", with the real shapes");
    if (remedy->problem)
        text_append(&text, " (the first is %.80s)", remedy->problem);
    if (remedy->thread && remedy->thread->tid == ledger->process->pid)
        text_append(&text, ", on the main thread");
    else if (remedy->thread)
        text_append(&text, ", on the thread that runs the real steps, %s",
                    label_thread(remedy->thread).text);
    return text;
}

char *remedy_effect(const struct remedy *remedy)
{
    if (remedy->rule->stops_growth)
        return xstrdup("stops device memory from growing");

    char *text = remedy->saving_ns
                     ? xasprintf("saves about %s", text_duration(remedy->saving_ns).text)
                     : xasprintf("only moves %s to start-up", text_duration(remedy->moved_ns).text);

    vec_for_each (index, &remedy->includes)
        text_append(&text, "%s%zu%s",
                    index == remedy->includes.items        ? " (includes no. "
                    : index == vec_last(&remedy->includes) ? " and "
                                                           : ", ",
                    *index + 1, index == vec_last(&remedy->includes) ? ")" : "");
    if (remedy->part_of)
        text_append(&text, " (part of no. %zu)", remedy->part_of);
    else if (!remedy->includes.count && remedy->overlaps && remedy->saving_ns)
        text_append(&text, " (overlaps the above)");
    if (remedy->rule->caveat)
        text_append(&text, "; %s", remedy->rule->caveat);
    return text;
}

char *memory_sentence(const struct ledger *ledger, const struct memory_story *story)
{
    char *text = NULL;

    if (story->died) {
        text_append(&text, "The run %s out of memory", story->error ? "ran" : "seems to have run");
        if (story->error)
            text_append(&text, " (%.80s)", story->error);
        if (ledger->steps.count)
            text_append(&text, " and died after %s",
                        text_counted((int64_t)ledger->steps.count, "step").text);
        text_append(&text, ".");
    }
    if (!story->bytes_per_step)
        return text;
    text_append(&text, "%sDevice memory grows by %s a step, from %s to %s", text ? " " : "",
                text_bytes(story->bytes_per_step).text, text_bytes(story->first_bytes).text,
                text_bytes(story->last_bytes).text);
    if (story->holder == HELD_BY_PLANS)
        text_append(&text, ", in the plans that a library keeps for each new shape");
    else if (story->holder == HELD_BY_ALLOCATOR)
        text_append(&text, ", in free blocks that PyTorch keeps but later tensors do not fit");
    else if (*story->site)
        text_append(&text, ", allocated at %s (another line may keep it)", basename(story->site));
    text_append(&text, ".");
    return text;
}

static char *on_loops(const struct ledger *ledger)
{
    const struct step_loop *longest = ledger->loops.items;
    char *text =
        xasprintf("The run has %zu loops that differ in their work or pace", ledger->loops.count);

    vec_for_each (loop, &ledger->loops) {
        longest = loop->count > longest->count ? loop : longest;
        if (loop - ledger->loops.items < MOST_LOOPS_LISTED)
            text_append(
                &text, "%s steps %s to %s settle at %s", loop == ledger->loops.items ? ":" : ";",
                text_count(loop->items[0].index).text, text_count(vec_last(loop)->index).text,
                text_duration(loop->steady.wall_ns).text);
    }
    text_append(&text, ". The steady figures are those of the loop from step %s.",
                text_count(longest->items[0].index).text);
    return text;
}

static char *on_cpu_bound(const struct advice *advice, int64_t kernels)
{
    char *text =
        xasprintf("A faster GPU would not help: a step's %s kernel%s for %s%s, and the GPU "
                  "waits for the host. Try a larger batch, or ",
                  text_count(kernels).text, kernels == 1 ? " runs" : "s run",
                  text_duration(advice->ns).text, kernels == 1 ? "" : " each");

    if (advice->uses_graphs)
        text_append(&text, "less host work between launches.");
    else
        text_append(&text, "fewer launches (%s).",
                    advice->spelling ? advice->spelling : "CUDA graphs, fused kernels");
    return text;
}

static char *on_memory(const struct advice *advice, const struct step *step)
{
    const char *why = advice->in_search ? "a search took workspace for its hungriest candidate"
                                        : "it freed memory that later steps do not ask for";

    return xasprintf("Device memory peaks at %s in step 0, %s %s than in steady steps: %s.",
                     text_bytes(step->peak_device_bytes).text,
                     text_bytes(llabs(advice->bytes)).text, advice->bytes > 0 ? "more" : "less",
                     advice->bytes > 0 ? why : "later steps allocate more, and keep it");
}

static char *on_breaks(const struct advice *advice)
{
    char *text = xasprintf("torch.compile has %zu graph break%s", advice->count,
                           text_plural((int64_t)advice->count));

    for (size_t i = 0; i < advice->count && i < ARRAY_LENGTH(advice->breaks); i++) {
        const struct span *note = advice->breaks[i];
        text_append(&text, "%s %s%s%s", i ? ";" : ":", note->detail, *note->outcome ? ", " : "",
                    note->outcome);
        if (*note->site)
            text_append(&text, " [%s]", basename(note->site));
    }
    text_append(&text, ". Each piece is compiled and launched apart, and fullgraph=True shows "
                       "how to avoid a break.");
    return text;
}

char *advice_text(const struct ledger *ledger, const struct advice *advice)
{
    const struct steady *steady = &ledger->steady;
    const struct step *step = advice->step ? advice->step : &ledger->startup;
    const char *each = step->index == STEP_STARTUP ? "" : " a step", *spelling = advice->spelling;
    struct figure time = text_duration(advice->ns);

    switch (advice->kind) {
    case ADVICE_SEVERAL_LOOPS:
        return on_loops(ledger);
    case ADVICE_MOSTLY_WAITING:
        return xstrdup("Steps mostly wait. If that is for the next request, it is no cost: an NVTX "
                       "range named \"step\" around each request leaves it out.");
    case ADVICE_NEVER_STEADY:
        return xasprintf(
            "Only one step shows the steady state, and %s of it is %s. Run more steps.",
            text_duration(steady->causes[advice->cause]).text, cause_names[advice->cause]);
    case ADVICE_GPU_SHARED:
        return xasprintf("Launched work waits %s a step while the GPU runs nothing of this "
                         "process. Another process probably shares the GPU.",
                         time.text);
    case ADVICE_GPU_BOUND:
        return xstrdup("A faster GPU or faster kernels would help. CUDA graphs would not, and "
                       "compiling helps only as far as it makes the kernels faster.");
    case ADVICE_BOUND_BY_TRACING:
        return xasprintf("Tracing a step's %s may be what keeps the GPU waiting. To be "
                         "sure, run a few seconds of steps at coldspot's default detail.",
                         text_counted(steady->kernels, "launch").text);
    case ADVICE_CPU_BOUND:
        return on_cpu_bound(advice, steady->kernels);
    case ADVICE_PAGEABLE_COPIES:
        return xasprintf(
            "Copies of %s from or to pageable memory take %s%s. Use pinned memory (%s).",
            text_bytes(advice->bytes).text, time.text, each,
            spelling ? spelling : "cudaMallocHost");
    case ADVICE_SYNCHRONOUS_COPIES:
        return xasprintf(
            "Synchronous copies and memsets take %s%s. Their Async forms let the host go on.",
            time.text, each);
    case ADVICE_FREQUENT_SYNCS:
        return xasprintf("A step waits for the GPU %s times, which leaves it idle for %s. Sync "
                         "less often%s%s%s.",
                         text_count(step->syncs).text, time.text, spelling ? ": " : "",
                         spelling ? spelling : "", spelling ? " all do" : "");
    case ADVICE_GPU_GAP:
        return xasprintf("The GPU sits idle for %s at a stretch, %s %s a step.", time.text,
                         advice->offset_ns ? text_duration(advice->offset_ns).text : "at the start",
                         advice->offset_ns ? "into" : "of");
    case ADVICE_COMMAND_BUFFER_FULL:
        return xasprintf("Launches waited %s in all for room in a full command buffer. They "
                         "are slow only because the host is far ahead of the GPU.",
                         time.text);
    case ADVICE_LAUNCH_BLOCKING:
        return xstrdup("CUDA_LAUNCH_BLOCKING=1 makes every launch wait for its kernel. Unset it "
                       "unless you are debugging.");
    case ADVICE_WORK_STILL_QUEUED:
        return xasprintf("Steps end with %s of GPU work still queued, so a timer around a step "
                         "measures launching, not running. Synchronize before reading the clock.",
                         time.text);
    case ADVICE_STEP_NOT_RECORDED:
        return xasprintf("Step %s lasted %s, but only %s of it was recorded. The trace says "
                         "nothing of the rest.",
                         text_count(step->index).text,
                         text_duration(DURATION(step) + step->scope->unrecorded_ns).text,
                         text_duration(DURATION(step)).text);
    case ADVICE_GRAPH_BREAKS:
        return on_breaks(advice);
    case ADVICE_MEMORY_GROWTH:
    case ADVICE_OUT_OF_MEMORY:
        return memory_sentence(ledger, &advice->memory);
    case ADVICE_MEMORY_PEAK:
        return on_memory(advice, step);
    case ADVICE_KIND_COUNT:
        break;
    }
    return NULL;
}
