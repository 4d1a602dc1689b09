#include "timeline/timeline.h"

#include <string.h>

static void process_free(struct process *process)
{
    vec_for_each (thread, &process->threads) {
        vec_free(&thread->calls);
        vec_free(&thread->spans);
        vec_free(&thread->visits);
        vec_free(&thread->samples);
        vec_free(&thread->python);
        vec_free(&thread->usage);
        vec_free(&thread->waits);
        vec_free(&thread->wakes);
        vec_free(&thread->in_calls);
    }
    vec_free(&process->threads);
    vec_free(&process->lives);
    intern_free(&process->tids);
    vec_free(&process->collections);
    vec_free(&process->compiles);
    vec_free(&process->graph_breaks);
    vec_free(&process->places);
    vec_free(&process->streams);
    vec_free(&process->gpu_ops);
    vec_free(&process->launches);
    vec_free(&process->kernels_busy);
    vec_free(&process->gpu_busy);
    vec_free(&process->gpu_awaited);
    vec_free(&process->launches_without_kernels);
    vec_free(&process->memory);
    vec_free(&process->properties);
    vec_free(&process->devices);
    vec_free(&process->stretches);
    vec_free(&process->launch_counts);
    vec_free(&process->holes);
    vec_free(&process->memory_levels);
}

static void free_records(struct timeline *timeline)
{
    vec_for_each (process, &timeline->processes)
        process_free(process);
    vec_free_all(&timeline->frames);
    intern_free(&timeline->shapes);
}

void timeline_drop_records(struct timeline *timeline)
{
    struct intern all_text = timeline->strings;

    free_records(timeline);
    timeline->strings = (struct intern){0};
    timeline->source = timeline_keep_text(timeline, timeline->source);
    vec_for_each (process, &timeline->processes) {
        process->name = timeline_keep_text(timeline, process->name);
        process->host = timeline_keep_text(timeline, process->host);
    }
    vec_for_each (notice, &timeline->notices)
        notice->message = timeline_keep_text(timeline, notice->message);
    intern_free(&all_text);
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    free_records(timeline);
    vec_free(&timeline->processes);
    vec_free(&timeline->notices);
    vec_free(&timeline->holes);
    intern_free(&timeline->strings);
    free(timeline);
}

const char *timeline_keep_text(struct timeline *timeline, const char *text)
{
    return intern_put(&timeline->strings, text, strlen(text))->key;
}

int64_t timeline_lost_records(const struct timeline *timeline)
{
    int64_t lost = 0;

    vec_for_each (notice, &timeline->notices)
        add_capped(&lost, notice->lost_records);
    return lost;
}

int64_t process_first_hole_ns(const struct process *process)
{
    return process->holes.count ? process->holes.items->start_ns : INT64_MAX;
}

bool process_uses_gpu(const struct process *process)
{
    return process->has_calls || process->has_gpu_ops;
}

bool process_is_cut_short(const struct process *process)
{
    /* Programs kill their helpers as a matter of course. */
    return !process->complete && (process->is_root || process_uses_gpu(process));
}

bool notice_hides_the_rest(enum notice_code code)
{
    return code == NOTICE_SIZE_CAP || code == NOTICE_WRITE_FAILED || code == NOTICE_DAMAGED ||
           code == NOTICE_CUPTI_FAILED || code == NOTICE_OTHER_PROFILER || code == NOTICE_UNTRACED;
}

bool timeline_is_complete(const struct timeline *timeline)
{
    vec_for_each (process, &timeline->processes)
        if (process_is_cut_short(process))
            return false;
    vec_for_each (notice, &timeline->notices)
        if (notice->lost_records || notice_hides_the_rest(notice->code))
            return false;
    return true;
}

const char *process_property(const struct process *process, enum property_kind kind,
                             const char *name)
{
    vec_for_each (property, &process->properties)
        if (property->kind == kind && strcmp(property->name, name) == 0)
            return property->value;
    return NULL;
}

enum detail_level process_detail(const struct process *process, int64_t start_ns, int64_t end_ns)
{
    struct interval window = {start_ns, end_ns};
    enum detail_level poorest = DETAIL_FULL;

    vec_for_overlapping (stretch, &process->stretches, &window)
        if (stretch->level > poorest)
            poorest = stretch->level;
    return poorest;
}

int64_t process_peak_memory(const struct process *process, int64_t start_ns, int64_t end_ns)
{
    struct interval window = {start_ns, end_ns};
    const struct memory_event *before = vec_last_before(&process->memory, start_ns);
    int64_t peak = before ? before->device_total : 0;
    const struct memory_level *level = vec_last_before(&process->memory_levels, start_ns + 1);

    if (level && (!before || before->time_ns < level->time_ns))
        for (peak = level->bytes; level->pool != NO_POOL; level--)
            add_capped(&peak, level[-1].bytes);
    vec_for_starting (event, &process->memory, &window)
        peak = max64(peak, event->device_total);
    return peak;
}
