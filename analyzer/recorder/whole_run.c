#include "recorder/whole_run.h"

#include "frameworks/framework.h"

/* Percentiles are no finer than this. */
#define SAME_STEP_PERCENT 3
/* Of all that steps and phases lost, for a remedy that the loaded windows did not call for. */
#define SMALLEST_SAVING_PERCENT 5

int64_t whole_run_steps(const struct explanation *run)
{
    return run->whole ? summary_steps(run->whole) : (int64_t)run->ledger.steps.count;
}

bool whole_run_has_start(const struct explanation *run)
{
    const struct intervals *holes = &run->process->holes;
    const struct step *first = run->ledger.steps.items;

    return !intervals_covered(holes, run->scopes.run.start_ns,
                              first ? first->end_ns : run->scopes.run.end_ns);
}

const struct scope_sum *whole_run_sum(const struct explanation *run, const struct loss *loss)
{
    const struct sums *sums = &run->whole->sums;

    return loss->kind == LOSS_EVERY_STEP ? &sums->every_step : &sums->lossy[loss->scope];
}

static int costliest_first(const void *a, const void *b)
{
    const struct incident *const *left = a, *const *right = b;

    return COMPARE((*right)->cost_ns, (*left)->cost_ns) ?: time_compare(*left, *right);
}

struct incident_list whole_run_incidents(const struct explanation *run)
{
    struct incident_list list = {0};

    if (run->history)
        vec_for_each (incident, &run->history->incidents)
            if (incident->process_id == run->process->id)
                vec_push(&list, incident);
    vec_sort(&list, costliest_first);
    return list;
}

/* A loss that was loaded in full stays as it is, since its records tell more than sums. */
static void revise_loss(struct explanation *run, enum loss_kind kind, enum scope_kind scope)
{
    struct losses *losses = &run->findings.losses;
    struct loss *loss = NULL, unloaded = {kind, .scope = scope};
    const struct scope_sum *sum = whole_run_sum(run, &unloaded);

    vec_for_each (each, losses)
        if (each->kind == kind && each->scope == scope)
            loss = each;
    if (sum->count <= (loss ? (int64_t)loss->steps.count : 0))
        return;
    if (!loss) {
        vec_push(losses, unloaded);
        loss = vec_last(losses);
    }
    loss->is_summed = kind != LOSS_EVERY_STEP || !loss->example; /* any one step shows that */
    loss->ns = sum->lost_ns;
}

/* The loaded steps are mostly the newest, and the run may have gone at another pace before. */
static void revise_steady(struct explanation *run)
{
    struct steady *steady = &run->ledger.steady;
    const struct latency *latency = &run->whole->latency;
    int64_t median_ns = latency_percentile(latency, 50);

    if (!steady->step_count || !median_ns || run->ledger.loops.count > 1)
        return;
    steady->step_count = (size_t)max64(latency->count - run->whole->sums.lossy[SCOPE_STEP].count,
                                       (int64_t)steady->step_count);
    if (llabs(median_ns - steady->wall_ns) > median_ns / 100 * SAME_STEP_PERCENT)
        steady->wall_ns = latency_median(latency, steady->causes);
}

static struct remedy *remedy_named(const struct findings *findings, const char *id)
{
    vec_for_each (remedy, &findings->remedies)
        if (text_is(remedy->rule->id, id))
            return remedy;
    return NULL;
}

/* An incident has the words for a remedy that no loaded finding asks for. */
static void add_remedy(struct explanation *run, const struct incident_list *incidents,
                       const char *id)
{
    frameworks_for_each (rule, remedies)
        vec_for_each (each, incidents)
            if (text_is(rule->id, id) && text_is((*each)->remedy, id)) {
                vec_push(&run->findings.remedies,
                         (struct remedy){rule, xstrdup((*each)->action), (*each)->cause,
                                         .steps = max64((*each)->remedy_steps, 1)});
                return;
            }
}

/* The place of a remedy in the new order, given the old. */
static size_t place_of(const size_t *order, size_t old)
{
    size_t place = 0;

    while (order[place] != old)
        place++;
    return place;
}

/* Remedies whose saving grew overtake those that save less. The others keep their order. */
static void reorder_remedies(struct findings *findings, const bool *grew)
{
    size_t count = findings->remedies.count;
    struct remedy *old = findings->remedies.items, *new = xcalloc(count + 1, sizeof(*new));
    AUTO_FREE size_t *order = xcalloc(count + 1, sizeof(*order));

    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at && grew[i] && !old[order[at - 1]].rule->stops_growth &&
               old[order[at - 1]].saving_ns < old[i].saving_ns;
             at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    for (size_t i = 0; i < count; i++) {
        new[i] = old[order[i]];
        new[i].part_of = new[i].part_of ? place_of(order, new[i].part_of - 1) + 1 : 0;
        vec_for_each (index, &new[i].includes)
            *index = place_of(order, *index);
    }
    memcpy(old, new, count * sizeof(*new));
    free(new);
}

/* A finding's remedy by name, for as long as the remedies move in memory. */
struct link {
    struct finding *finding;
    const char *id;
};

static struct link link_of(struct finding *finding)
{
    return (struct link){finding, finding->remedy ? finding->remedy->rule->id : NULL};
}

static void revise_remedies(struct explanation *run)
{
    struct findings *findings = &run->findings;
    AUTO_FREE struct incident_list incidents = whole_run_incidents(run);
    AUTO_FREE VEC(struct link) links = {0};
    AUTO_FREE bool *grew = xcalloc(findings->remedies.count + run->whole->savings.count + 1, 1);
    int64_t lost_ns = 0;

    vec_for_each (finding, &findings->in_steps)
        vec_push(&links, link_of(finding));
    vec_for_each (finding, &findings->in_startup)
        vec_push(&links, link_of(finding));
    vec_for_each (loss, &findings->losses)
        add_capped(&lost_ns, loss->kind == LOSS_WAIT ? 0 : loss->ns);
    vec_for_each (saving, &run->whole->savings) {
        if (!remedy_named(findings, saving->remedy) &&
            saving->ns > lost_ns / 100 * SMALLEST_SAVING_PERCENT)
            add_remedy(run, &incidents, saving->remedy);
        struct remedy *remedy = remedy_named(findings, saving->remedy);
        int64_t ns = remedy ? saving->ns - (int64_t)(remedy->hidden_share * (double)saving->ns) : 0;
        if (remedy && ns > remedy->saving_ns) {
            remedy->saving_ns = ns;
            grew[remedy - findings->remedies.items] = true;
        }
    }
    if (findings->remedies.count)
        reorder_remedies(findings, grew);
    vec_for_each (link, &links)
        link->finding->remedy = remedy_named(findings, link->id);
}

/* A long request was summed after those that overtook it. A report gives it one number. */
static void renumber(const struct explanation *run, struct interval time, int64_t *number)
{
    vec_for_starting (step, &run->scopes.steps, &time)
        if (step->start_ns == time.start_ns && step->end_ns == time.end_ns)
            *number = step->index;
}

static void revise(struct explanation *run)
{
    struct latency *latency = &run->findings.latency;

    latency_free(latency);
    latency_merge(latency, &run->whole->latency);
    for (struct latency_step *step = latency->worst; step < latency->worst + LATENCY_WORST; step++)
        renumber(run, (struct interval){step->start_ns, step->start_ns + step->wall_ns},
                 &step->index);
    revise_steady(run);
    revise_loss(run, LOSS_SLOW_STEPS, SCOPE_STEP);
    revise_loss(run, LOSS_EVERY_STEP, SCOPE_STEP);
    revise_loss(run, LOSS_PHASES, SCOPE_EVALUATION);
    revise_loss(run, LOSS_PHASES, SCOPE_CHECKPOINT);
    revise_loss(run, LOSS_PHASES, SCOPE_OTHER);
    losses_rank(&run->findings.losses, &run->ledger);
    revise_remedies(run);
}

static void keep_incidents_within(struct history *history, struct interval window)
{
    struct incidents kept = {0}, dropped = {0};

    vec_for_each (incident, &history->incidents)
        vec_push(OVERLAP(incident, &window) ? &kept : &dropped, *incident);
    incidents_free(&dropped);
    vec_free(&history->incidents);
    history->incidents = kept;
}

/* Sums what is loaded of the stretch. */
static void add_loaded(struct summaries *summaries, const struct explanation *run,
                       struct interval stretch)
{
    AUTO(incidents_free) struct incidents incidents = {0};
    size_t first = vec_first_from(&run->ledger.steps, stretch.start_ns);
    struct mark from = {stretch.start_ns, stretch.start_ns,
                        first < run->ledger.steps.count ? run->ledger.steps.items[first].index : 0};
    AUTO(chapter_free)
    struct chapter chapter =
        chapter_between(run, from, (struct mark){stretch.end_ns, stretch.end_ns});

    if (chapter.passages.count)
        vec_push(summaries, summary_of(&chapter, &incidents));
}

/* A summary cannot be divided, so the loaded records stand in for one that leaves the window. */
static void keep_summaries_within(struct process_history *own, const struct explanation *run,
                                  struct interval window)
{
    struct summaries kept = {0};
    int64_t at_ns = max64(window.start_ns, -TIMELINE_LIMIT);

    vec_for_each (summary, &own->summaries) {
        if (!summary->id || !ENCLOSES(&window, summary)) {
            summary_free(summary);
            continue;
        }
        if (at_ns < summary->start_ns)
            add_loaded(&kept, run, (struct interval){at_ns, summary->start_ns});
        vec_push(&kept, *summary);
        at_ns = summary->end_ns;
    }
    add_loaded(&kept, run, (struct interval){at_ns, min64(window.end_ns, TIMELINE_LIMIT)});
    vec_free(&own->summaries);
    own->summaries = kept;
}

/* The sums of slow steps in the summary that has the step's end. */
static struct scope_sum *slow_sum_at(const struct summaries *summaries, const struct step *step)
{
    struct summary *summary = vec_last_before(summaries, step->end_ns) ?: summaries->items;

    return &summary->sums.lossy[SCOPE_STEP];
}

/* Each chapter judged its steps by their neighbours. A report that has them all judges them once.
 */
static void recount_slow_steps(struct process_history *own, const struct explanation *run)
{
    vec_for_each (summary, &own->summaries)
        summary->sums.lossy[SCOPE_STEP] = (struct scope_sum){0};
    vec_for_each (step, &run->ledger.steps)
        slow_sum_at(&own->summaries, step)->count += step->slow && step->index;
    vec_for_each (loss, &run->findings.losses)
        for (size_t i = 0; loss->kind == LOSS_SLOW_STEPS && i < loss->steps.count; i++)
            slow_sum_at(&own->summaries, loss->steps.items[i])->lost_ns += loss->each_ns.items[i];
}

void whole_run_apply(struct analysis *analysis, struct history *history, struct interval asked)
{
    keep_incidents_within(history, asked);
    vec_for_each (run, &analysis->processes) {
        struct process_history *own =
            (struct process_history *)history_of_process(history, run->process->id);
        struct interval life = INTERSECTION(run->process, &asked);

        vec_for_each (incident, &history->incidents)
            if (incident->process_id == run->process->id)
                renumber(run, INTERVAL_OF(incident), &incident->step);
        run->history = history;
        run->unread_ns = DURATION(&life) > 0 ? COVERED(&run->process->holes, &life) : 0;
        run->unsummed_ns = run->unread_ns;
        if (!own)
            continue;
        if (!ENCLOSES(&asked, &own->total))
            keep_summaries_within(own, run, asked);
        if (!run->unread_ns && own->summaries.count)
            recount_slow_steps(own, run);
        history_add_up(own);
        /* Only a stored summary has seen the records of a hole. */
        vec_for_each (summary, &own->summaries) {
            if (!run->unread_ns || !summary->id)
                continue;
            run->unsummed_ns -= OVERLAP(summary, &life)
                                    ? COVERED(&run->process->holes, &INTERSECTION(summary, &life))
                                    : 0;
            run->whole = &own->total;
        }
        if (run->whole)
            revise(run);
    }
}
