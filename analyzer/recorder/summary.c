#include "recorder/summary.h"

static void add(int64_t *sum, int64_t value)
{
    *sum = min64(*sum + value, LARGEST_SUM);
}

static void add_scope(struct scope_sum *sum, const struct chapter *chapter,
                      const struct passage *passage)
{
    const struct step *part = passage->whole;

    /* A phase that goes on from the chapter before was counted there. */
    sum->count += part->scope->kind == SCOPE_STEP || part->start_ns >= chapter->start_ns;
    add(&sum->wall_ns, DURATION(passage));
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        add(&sum->causes[cause], passage->causes[cause]);
}

static void add_step(struct summary *summary, const struct passage *passage)
{
    const struct step *step = passage->whole;
    struct sums *sums = &summary->sums;
    struct step numbered = *step;

    if (step->detail == DETAIL_FULL) {
        sums->full_steps++;
        add(&sums->gpu_busy_ns, step->gpu_busy_ns);
    }
    if (step->scope->is_cut)
        add(&sums->hidden_ns, step->causes[CAUSE_UNEXPLAINED]);
    if (!passage->step)
        return;
    numbered.index = passage->step;
    latency_add(&summary->latency, &numbered);
    for (int cause = 0; cause < CAUSE_COUNT && step->slow; cause++)
        add(&sums->excess_ns[cause], max64(0, step->causes[cause] - step->steady->causes[cause]));
}

static void add_cold(struct summary *summary, const struct chapter *chapter,
                     const struct passage *passage)
{
    enum scope_kind kind = passage->whole->scope->kind;

    if (passage->step < 0 || kind == SCOPE_SHUTDOWN)
        return;

    struct cold_counts counts = cold_counts_among(&chapter->cold_signs, INTERVAL_OF(passage));
    if (!counts.total)
        return;
    summary->sums.cold_scopes++;
    summary->last_cold =
        (struct cold_scope){passage->step + (kind != SCOPE_STEP), kind, DURATION(passage)};
    memcpy(summary->last_cold.events, counts.events, sizeof(counts.events));
}

/* NULL if the chapter has none of it. */
static const struct passage *passage_of(const struct chapter *chapter, const struct step *part)
{
    int64_t start_ns =
        part->scope->kind == SCOPE_STEP ? part->start_ns : max64(part->start_ns, chapter->start_ns);

    vec_for_starting (passage, &chapter->passages, &((struct interval){start_ns, start_ns + 1}))
        if (passage->whole == part)
            return passage;
    return NULL;
}

/* The remedies also cover the steps that were loaded only to measure these against. */
static void add_savings(struct summary *summary, const struct chapter *chapter)
{
    vec_for_each (remedy, &chapter->run->findings.remedies) {
        double ours_ns = (double)COVERED(&remedy->reached, chapter);
        double all_ns = (double)intervals_total(&remedy->reached);
        double gross_ns = (double)remedy->saving_ns / (1 - remedy->hidden_share);
        if (ours_ns > 0 && remedy->saving_ns)
            summary_add_saving(summary, remedy->rule->id, (int64_t)(gross_ns * (ours_ns / all_ns)));
    }
}

static void add_losses(struct sums *sums, const struct chapter *chapter)
{
    vec_for_each (loss, &chapter->run->findings.losses) {
        vec_for_each (lost, &loss->each_ns) {
            const struct step *part = loss->steps.items[lost - loss->each_ns.items];
            const struct passage *passage = passage_of(chapter, part);
            struct scope_sum *sum =
                loss->kind == LOSS_EVERY_STEP ? &sums->every_step : &sums->lossy[part->scope->kind];
            if (!passage)
                continue;
            add_scope(sum, chapter, passage);
            add(&sum->lost_ns, min64(*lost, DURATION(passage)));
        }
    }
}

/* The findings know nothing of a step that was not loaded. */
static void add_outlasting_loss(struct sums *sums, const struct chapter *chapter,
                                const struct passage *passage)
{
    add_scope(&sums->lossy[SCOPE_STEP], chapter, passage);
    add(&sums->lossy[SCOPE_STEP].lost_ns,
        DURATION(passage) - passage->causes[CAUSE_TRACER] - passage->whole->usual_ns);
}

static void add_doing(struct sums *sums, const struct segments *segments, struct interval window,
                      int64_t sign)
{
    vec_for_overlapping (segment, segments, &window) {
        sums->doing_ns[segment->cause] += sign * OVERLAP(segment, &window);
        if (segment->part != segment->cause && cause_is_named(segment->part))
            sums->doing_ns[segment->part] += sign * OVERLAP(segment, &window);
    }
}

/* Earlier chapters saw only the steps beside one that was still open, and so missed its one-offs.
 */
static void add_late_doing(struct sums *sums, const struct chapter *chapter)
{
    struct interval before = {chapter->passages.items->start_ns, chapter->start_ns};
    AUTO_FREE struct intervals seen = {0}, missed = {0};

    vec_for_starting (step, &chapter->run->ledger.steps,
                      &((struct interval){INT64_MIN, before.end_ns}))
        if (mark_follows(chapter->from, step->start_ns, step->end_ns))
            vec_for_each (segment, &step->segments)
                if (cause_is_one_off(segment->cause))
                    intervals_add(&seen, segment->start_ns, segment->end_ns);
    intervals_merge(&seen);
    vec_for_starting (passage, &chapter->passages, &before)
        vec_for_overlapping (segment, &passage->whole->segments, &before)
            if (cause_is_one_off(segment->cause))
                intervals_subtract(INTERSECTION(segment, &before), &seen, &missed);
    intervals_merge(&missed);
    vec_for_each (piece, &missed)
        add_doing(sums, &chapter->run->ledger.segments, *piece, 1);
}

static void add_records(struct sums *sums, const struct chapter *chapter)
{
    const struct process *process = chapter->run->process;

    vec_for_starting (launch, &process->launches, chapter)
        sums->kernels += launch->op->shape->is_kernel;
    vec_for_each (thread, &process->threads) {
        sums->calls += vec_count_starting(&thread->calls, chapter);
        vec_for_starting (span, &thread->spans, chapter)
            sums->unseen_plans += !process->gpu_ops.count && span_builds_plan(span) &&
                                  DETAIL_IN(process, span) == DETAIL_WATCH;
    }
    vec_for_overlapping (stretch, &process->stretches, chapter)
        sums->unrecorded_ns += stretch->level == DETAIL_OFF ? OVERLAP(stretch, chapter) : 0;
}

struct summary summary_of(const struct chapter *chapter, struct incidents *incidents)
{
    const struct explanation *run = chapter->run;
    struct summary summary = {chapter->start_ns, chapter->end_ns, .process_id = run->process->id,
                              .first_step = chapter->from.step};
    struct sums *sums = &summary.sums;
    size_t known = incidents->count;

    add_doing(sums, &run->ledger.segments, INTERVAL_OF(chapter), 1);
    vec_for_each (passage, &chapter->passages) {
        enum scope_kind kind = passage->whole->scope->kind;
        add_scope(&sums->all[kind], chapter, passage);
        if (kind == SCOPE_STEP)
            add_step(&summary, passage);
        if (passage->whole->scope->is_cut && passage->whole->slow)
            add_outlasting_loss(sums, chapter, passage);
        if (kind == SCOPE_IDLE)
            add_doing(sums, &run->ledger.segments, INTERVAL_OF(passage), -1);
        add_cold(&summary, chapter, passage);
    }
    if (chapter->passages.count && chapter->passages.items->start_ns < chapter->start_ns)
        add_late_doing(sums, chapter);
    add_records(sums, chapter);
    add_losses(sums, chapter);
    add_savings(&summary, chapter);
    incidents_find(chapter, incidents);
    for (size_t i = known; i < incidents->count; i++) {
        sums->incidents[incidents->items[i].cause]++;
        add(&sums->incident_ns[incidents->items[i].cause], incidents->items[i].cost_ns);
    }
    return summary;
}

void summary_add_saving(struct summary *summary, const char *remedy, int64_t ns)
{
    vec_for_each (saving, &summary->savings) {
        if (text_is(saving->remedy, remedy)) {
            add(&saving->ns, ns);
            return;
        }
    }
    vec_push(&summary->savings, (struct saving){xstrdup(remedy), ns});
}

void summary_merge(struct summary *into, const struct summary *later)
{
    int64_t *sums = (int64_t *)&into->sums;
    const int64_t *more = (const int64_t *)&later->sums;

    if (!into->process_id) {
        into->process_id = later->process_id;
        into->start_ns = later->start_ns;
        into->first_step = later->first_step;
    }
    into->end_ns = later->end_ns;
    add(&into->thinned_ns, later->thinned_ns);
    for (size_t i = 0; i < sizeof(struct sums) / sizeof(*sums); i++)
        add(&sums[i], more[i]);
    if (later->sums.cold_scopes)
        into->last_cold = later->last_cold;
    latency_merge(&into->latency, &later->latency);
    vec_for_each (saving, &later->savings)
        summary_add_saving(into, saving->remedy, saving->ns);
}

void summary_make_startup(struct summary *summary)
{
    struct sums old = summary->sums, *sums = &summary->sums;
    struct scope_sum *startup = &sums->all[SCOPE_STARTUP];

    *sums = (struct sums){
        .kernels = old.kernels, .calls = old.calls, .unrecorded_ns = old.unrecorded_ns};
    memcpy(sums->doing_ns, old.doing_ns, sizeof(old.doing_ns));
    sums->all[SCOPE_LAUNCH] = old.all[SCOPE_LAUNCH];
    startup->count = 1;
    for (int kind = 0; kind < SCOPE_KIND_COUNT; kind++) {
        for (int cause = 0; cause < CAUSE_COUNT && kind != SCOPE_LAUNCH; cause++) {
            add(&startup->causes[cause], old.all[kind].causes[cause]);
            add(&startup->wall_ns, old.all[kind].causes[cause]);
            add(&sums->doing_ns[cause], kind == SCOPE_IDLE ? old.all[kind].causes[cause] : 0);
        }
    }
    latency_free(&summary->latency);
}

void summary_free(struct summary *summary)
{
    latency_free(&summary->latency);
    vec_for_each (saving, &summary->savings)
        free(saving->remedy);
    vec_free(&summary->savings);
}

void summaries_free(struct summaries *summaries)
{
    vec_for_each (summary, summaries)
        summary_free(summary);
    vec_free(summaries);
}
