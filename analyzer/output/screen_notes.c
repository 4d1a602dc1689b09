/* What a reader must know of the traces, and of the bundle that a run started from. */
#include "output/report.h"
#include "output/screen.h"
#include "timeline/waits.h"

static void add_notices(struct sentences *notes, const struct job *job)
{
    AUTO(intern_free) struct intern said = {0};
    int64_t incomplete = 0;

    vec_for_each (timeline, &job->timelines) {
        if (!timeline_is_complete(*timeline) && !incomplete++)
            sentences_add(notes, report_incompleteness(*timeline));
        vec_for_each (notice, &(*timeline)->notices)
            if (intern_is_new(&said, notice->message, strlen(notice->message)))
                sentences_add(notes, xasprintf("Note: %s", notice->message));
    }
    if (incomplete && job->timelines.count > 1)
        sentences_add(notes, xasprintf("Incomplete: %s of the %zu traces.",
                                       text_count(incomplete).text, job->timelines.count));
}

static bool has_notice(const struct timeline *timeline, enum notice_code code)
{
    vec_for_each (notice, &timeline->notices)
        if (notice->code == code)
            return true;
    return false;
}

/* Without CUDA, says what the report then rests on. */
static void add_host_only(struct sentences *notes, const struct job *job)
{
    const struct explanation *run = job->slowest->run;
    const struct timeline *timeline = run->timeline;
    int64_t pythons = 0;

    if (process_uses_gpu(run->process) || strcmp(timeline->source, "coldspot") != 0)
        return;
    if (!has_notice(timeline, NOTICE_NO_GPU) && !has_notice(timeline, NOTICE_NO_CUPTI) &&
        !has_notice(timeline, NOTICE_OTHER_PROFILER))
        sentences_add(
            notes,
            xasprintf("Note: No GPU work was seen, so this covers only the host.%s",
                      run->ledger.steps.count ? "" : " --step can name a function or a loop."));
    vec_for_each (process, &timeline->processes)
        pythons += process_property(process, PROPERTY_SENSOR, "python") != NULL;
    if (pythons > 1 && job->ranks.count == 1)
        sentences_add(notes, xasprintf("Note: This is only %s (pid %lld), which of %s Python "
                                       "processes imports and compiles most.",
                                       process_title(run->process), (long long)run->process->pid,
                                       text_count(pythons).text));
    if (!run->process->complete && !process_is_cut_short(run->process))
        sentences_add(notes,
                      xasprintf("Note: Process %lld has no clean end, so its last half second "
                                "may be missing.",
                                (long long)run->process->pid));
}

struct sentences screen_notes(const struct job *job)
{
    struct sentences notes = {0};

    if (job->slowest) {
        sentences_add(&notes, report_detail_sentence(job->slowest->run));
        sentences_add(&notes, report_window_sentence(job->slowest->run->timeline,
                                                     job->slowest->run->scopes.cut_steps.count));
        sentences_add(&notes, screen_holes_sentence(job->slowest->run));
        add_host_only(&notes, job);
    }
    add_notices(&notes, job);
    return notes;
}
