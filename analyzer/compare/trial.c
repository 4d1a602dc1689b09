#include "compare/trial.h"

#include "base/text.h"
#include "recorder/whole_run.h"

#include <math.h>

#define LEAST_NOISE_NS (2 * MILLISECONDS)

const char *const trial_verdict_names[TRIAL_VERDICT_COUNT] = {"failed", "net_loss", "within_noise",
                                                              "helps"};

/* Two or three runs can agree by chance, so no part's noise is taken for less than this. */
static const int noise_floor_percent[MEASURE_PART_COUNT] = {
    [MEASURE_LAUNCH] = 20,
    [MEASURE_STEADY_STEPS] = 10,
    [MEASURE_REST] = 5,
};

static void trial_add_run(struct trial *trial, const struct explanation *run)
{
    struct measurement measurement = {0};
    int64_t *values = measurement.values, *causes = values + MEASURE_CAUSES;
    struct interval whole = INTERVAL_OF(&run->ledger.startup);
    int64_t idle_ns = 0;

    /* Steps may overlap, and no time counts twice. */
    vec_for_each (step, &run->ledger.steps) {
        int64_t added_ns = max64(0, step->end_ns - max64(step->start_ns, whole.end_ns));

        if (run->ledger.steady.step_count)
            values[MEASURE_STEADY_STEPS] +=
                step->slow ? min64(step->steady->wall_ns, added_ns) : added_ns;
        whole.end_ns = max64(whole.end_ns, step->end_ns);
    }
    vec_for_starting (phase, &run->scopes.phases, &whole)
        idle_ns += phase->kind == SCOPE_IDLE ? DURATION(phase) : 0;
    if (run->whole) {
        const struct sums *sums = &run->whole->sums;
        idle_ns = sums->all[SCOPE_IDLE].wall_ns;
        int64_t steps_ns = sums->all[SCOPE_STEP].wall_ns - sums->lossy[SCOPE_STEP].lost_ns;
        if (run->ledger.steps.count && run->ledger.steps.items->slow)
            steps_ns -= DURATION(run->ledger.steps.items) - run->ledger.steady.wall_ns;
        values[MEASURE_STEADY_STEPS] = max64(min64(steps_ns, DURATION(&whole) - idle_ns), 0);
    }
    vec_for_overlapping (segment, &run->ledger.segments, &whole)
        causes[segment->cause] += OVERLAP(segment, &whole);
    values[MEASURE_WHOLE] = DURATION(&whole);
    values[MEASURE_STARTUP] = DURATION(&run->ledger.startup);
    values[MEASURE_LAUNCH] = run->ledger.startup.causes[CAUSE_IMPORT] + causes[CAUSE_DRIVER_INIT] +
                             causes[CAUSE_CONTEXT_INIT];
    values[MEASURE_REST] =
        values[MEASURE_WHOLE] - values[MEASURE_LAUNCH] - values[MEASURE_STEADY_STEPS] - idle_ns;
    values[MEASURE_LIFE] = DURATION(run->process);
    values[MEASURE_STEP_COUNT] = whole_run_steps(run);
    if (run->ledger.steps.count)
        values[MEASURE_FIRST_STEP] = DURATION(run->ledger.steps.items);
    if (run->ledger.steady.step_count) {
        values[MEASURE_STEADY_STEP] = run->ledger.steady.wall_ns;
        values[MEASURE_STEADY_SPREAD] = run->ledger.steady.spread_ns;
        memcpy(values + MEASURE_STEADY_CAUSES, run->ledger.steady.causes,
               sizeof(run->ledger.steady.causes));
    }
    vec_push(&trial->runs, measurement);
}

int64_t trial_figure(const struct trial *trial, enum measure measure)
{
    size_t count = trial->runs.count;

    if (!count)
        return 0;

    AUTO_FREE int64_t *values = xcalloc(count, sizeof(*values));
    for (size_t i = 0; i < count; i++)
        values[i] = trial->runs.items[i].values[measure];
    sort_unless_sorted(values, count, sizeof(*values), time_compare);
    int64_t lower = values[(count - 1) / 2];
    return lower + (values[count / 2] - lower) / 2;
}

static int64_t range_of(const struct trial *trial, enum measure measure)
{
    int64_t least = INT64_MAX, most = 0;

    vec_for_each (run, &trial->runs) {
        least = min64(least, run->values[measure]);
        most = max64(most, run->values[measure]);
    }
    return max64(0, most - least);
}

static int64_t drop(const struct trial *trial, const struct trial *cold, enum measure measure)
{
    return trial_figure(cold, measure) - trial_figure(trial, measure);
}

static int64_t noise(const struct trial *trial, const struct trial *cold, enum measure measure,
                     int floor_percent)
{
    return max64(max64(range_of(cold, measure), range_of(trial, measure)) * 3 / 2,
                 trial_figure(cold, measure) / 100 * floor_percent);
}

static unsigned targets_of(const struct trial *trial)
{
    unsigned targets = 0;

    vec_for_each (proposal, &trial->proposals)
        targets |= proposal->rule->experiment.causes;
    return targets;
}

/* How much the causes that its remedies aim at fell, of those whose measures begin at `first`. */
static int64_t targets_drop(const struct trial *trial, const struct trial *cold, enum measure first)
{
    int64_t ns = 0;

    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (targets_of(trial) & CAUSE_BIT(cause))
            ns += drop(trial, cold, first + cause);
    return ns;
}

/* A combination has no cold runs between its own, so it relies on a member's like change. */
static bool is_confirmed(const struct study *study, const struct trial *trial, enum measure part)
{
    if (trial->proposals.count == 1)
        return trial->runs.count >= CONFIRMING_ROUNDS;
    vec_for_each (proposal, &trial->proposals)
        vec_for_each (member, &study->trials)
            if (member != trial && member->proposals.items->rule == proposal->rule &&
                (part == MEASURE_LAUNCH ? member->launch_change : member->steady_change) ==
                    CHANGE_SHOWN &&
                (drop(member, &study->cold, part) > 0) == (drop(trial, &study->cold, part) > 0))
                return true;
    return false;
}

static enum change judge_launch(const struct study *study, const struct trial *trial)
{
    const struct trial *cold = &study->cold;

    if (llabs(drop(trial, cold, MEASURE_LAUNCH)) <=
        noise(trial, cold, MEASURE_LAUNCH, noise_floor_percent[MEASURE_LAUNCH]))
        return CHANGE_NONE;
    return targets_of(trial) & CAUSE_BIT(CAUSE_IMPORT) || is_confirmed(study, trial, MEASURE_LAUNCH)
               ? CHANGE_SHOWN
               : CHANGE_UNCONFIRMED;
}

/* One run shows a change only if most of that lies in the causes that the remedy aims at. */
static enum change judge_steady(const struct study *study, const struct trial *trial)
{
    const struct trial *cold = &study->cold;
    int64_t drop_ns = drop(trial, cold, MEASURE_STEADY_STEP);
    int64_t aimed_ns = targets_drop(trial, cold, MEASURE_STEADY_CAUSES);
    int64_t scatter_ns = 2 * (trial_figure(cold, MEASURE_STEADY_SPREAD) +
                              trial_figure(trial, MEASURE_STEADY_SPREAD));

    if (llabs(drop_ns) <= max64(scatter_ns, noise(trial, cold, MEASURE_STEADY_STEP,
                                                  noise_floor_percent[MEASURE_STEADY_STEPS])))
        return CHANGE_NONE;
    return (drop_ns > 0 ? 2 * aimed_ns > drop_ns : 2 * aimed_ns < drop_ns) ||
                   is_confirmed(study, trial, MEASURE_STEADY_STEP)
               ? CHANGE_SHOWN
               : CHANGE_UNCONFIRMED;
}

/* If the launch and the steady steps both changed for no known reason, so did the machine's speed.
 * Returns what the lesser of the two changes would do to the rest. */
static int64_t load_noise(const struct trial *trial, const struct trial *cold)
{
    if (trial->launch_change != CHANGE_UNCONFIRMED || trial->steady_change != CHANGE_UNCONFIRMED)
        return 0;

    double launch = (double)drop(trial, cold, MEASURE_LAUNCH) /
                    (double)max64(trial_figure(cold, MEASURE_LAUNCH), 1);
    double steady = (double)drop(trial, cold, MEASURE_STEADY_STEP) /
                    (double)trial_figure(cold, MEASURE_STEADY_STEP);
    double share = launch * steady > 0 ? fmin(fabs(launch), fabs(steady)) : 0;
    return (int64_t)fmin(share * (double)trial_figure(cold, MEASURE_REST), (double)TIMELINE_LIMIT);
}

/*
 * Imports vary by more than many remedies save, so a part counts only if its change is shown. A
 * remedy that moves cost would hide it in the launch, which then always counts. An unconfirmed loss
 * may be real, so a saving must also exceed that.
 */
static void measure_saving(struct trial *trial, const struct trial *cold)
{
    enum change changes[MEASURE_PART_COUNT] = {trial->launch_change, trial->steady_change,
                                               CHANGE_SHOWN};

    trial->saving_ns = trial->noise_ns = 0;
    if (!trial_figure(trial, MEASURE_STEP_COUNT) != !trial_figure(cold, MEASURE_STEP_COUNT) ||
        !trial_figure(trial, MEASURE_STEADY_STEP) != !trial_figure(cold, MEASURE_STEADY_STEP)) {
        trial->saving_ns = drop(trial, cold, MEASURE_LIFE);
        trial->noise_ns = noise(trial, cold, MEASURE_LIFE, noise_floor_percent[MEASURE_LAUNCH]);
        return;
    }
    vec_for_each (proposal, &trial->proposals)
        if (proposal->rule->moves)
            changes[MEASURE_LAUNCH] = CHANGE_SHOWN;
    for (int part = 0; part < MEASURE_PART_COUNT; part++) {
        int64_t part_drop = drop(trial, cold, part);

        if (changes[part] == CHANGE_SHOWN) {
            trial->saving_ns += part_drop;
            trial->noise_ns += noise(trial, cold, part, noise_floor_percent[part]);
        } else if (changes[part] == CHANGE_UNCONFIRMED) {
            trial->noise_ns += max64(-part_drop, 0);
        }
    }
    trial->noise_ns = max64(trial->noise_ns + load_noise(trial, cold), LEAST_NOISE_NS);
}

void study_judge(const struct study *study, struct trial *trial)
{
    const struct trial *cold = &study->cold;

    trial->verdict = TRIAL_FAILED;
    if (trial->failure)
        return;
    trial->has_steady =
        trial_figure(trial, MEASURE_STEADY_STEP) && trial_figure(cold, MEASURE_STEADY_STEP);
    trial->steady_change_ns = -drop(trial, cold, MEASURE_STEADY_STEP);
    trial->steady_change = trial->has_steady ? judge_steady(study, trial) : CHANGE_NONE;
    trial->launch_change = judge_launch(study, trial);
    measure_saving(trial, cold);

    /* A run that is faster while the remedy's own causes barely fell was only lucky. */
    if (trial->saving_ns > trial->noise_ns &&
        targets_drop(trial, cold, MEASURE_CAUSES) >= trial->saving_ns / 4)
        trial->verdict = TRIAL_HELPS;
    else
        trial->verdict = trial->saving_ns < -trial->noise_ns ? TRIAL_NET_LOSS : TRIAL_WITHIN_NOISE;
}

char *trial_title(const struct trial *trial)
{
    char *title = NULL;

    vec_for_each (proposal, &trial->proposals)
        text_append(&title, "%s%s", title ? " + " : "", proposal->rule->id);
    return title ? title : xstrdup("cold");
}

static void trial_free(struct trial *trial)
{
    vec_free(&trial->proposals);
    vec_free(&trial->runs);
    free(trial->failure);
}

void study_add_run(struct study *study, struct trial *trial, const struct explanation *run)
{
    trial_add_run(trial, run);
    /* The run that chose the remedies may have been slowed by reading its compilers from disk. */
    if (trial == &study->cold)
        vec_for_each (other, &study->trials)
            proposal_predict(other->proposals.items, run);
}

static bool trial_includes(const struct trial *outer, const struct trial *inner)
{
    return outer != inner && experiment_includes(&outer->proposals.items->rule->experiment,
                                                 &inner->proposals.items->rule->experiment);
}

/* A bundle is the larger change, so it must save more than the caches that it includes. */
static bool is_worth_combining(const struct study *study, const struct trial *trial)
{
    int64_t included_ns = 0;

    if (proposals_use_bundle(&trial->proposals))
        vec_for_each (other, &study->trials)
            if (other->verdict == TRIAL_HELPS && trial_includes(trial, other))
                included_ns += other->saving_ns;
    return trial->verdict == TRIAL_HELPS && trial->saving_ns > included_ns + trial->noise_ns / 2;
}

struct proposals study_combine(const struct study *study)
{
    struct proposals combined = {0};

    vec_for_each (trial, &study->trials) {
        bool included = false;

        vec_for_each (other, &study->trials)
            included |= trial_includes(other, trial) && is_worth_combining(study, other);
        if (is_worth_combining(study, trial) && !included)
            vec_push(&combined, trial->proposals.items[0]);
    }
    return combined;
}

static int64_t merit(const struct trial *trial)
{
    int64_t changes = 2 * proposals_use_bundle(&trial->proposals) + (trial->proposals.count > 1);

    return trial->saving_ns - changes * trial->noise_ns / 2;
}

void study_choose(struct study *study)
{
    study->best = NULL;
    vec_for_each (trial, &study->trials)
        if (trial->verdict == TRIAL_HELPS && (!study->best || merit(trial) > merit(study->best)))
            study->best = trial;
}

void study_free(struct study *study)
{
    trial_free(&study->cold);
    vec_for_each (trial, &study->trials)
        trial_free(trial);
    vec_free(&study->trials);
    vec_free(&study->caches);
    vec_free_all(&study->untried);
}
