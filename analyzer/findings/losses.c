#include "findings/losses.h"

#include "findings/findings.h"

#define MOST_OF_IT_PERCENT 80
#define SLIGHT_PERCENT 3
/* A spike of this many steady steps matters to whoever waits for it, however long start-up was. */
#define STRIKING_FACTOR 3
#define SMALLEST_STRIKING (10 * MILLISECONDS)

static int index_compare(const void *a, const void *b)
{
    const struct step *const *left = a, *const *right = b;

    return COMPARE((*left)->index, (*right)->index);
}

static bool lies_in(const struct finding *finding, const struct step *step)
{
    const struct step **found =
        bsearch(&step, finding->steps.items, finding->steps.count, sizeof(step), index_compare);

    return found && *found == step;
}

const struct finding *findings_at(const struct findings *findings, enum cause cause,
                                  const struct step *step)
{
    vec_for_each (finding,
                  step->scope->kind == SCOPE_STARTUP ? &findings->in_startup : &findings->in_steps)
        if (finding->cause == cause && lies_in(finding, step))
            return finding;
    return NULL;
}

struct gathering {
    struct loss loss;
    int64_t worst_ns, end_ns;
};

/* Of a step that overlaps earlier ones, no more counts than the time that it adds. */
static void gather(struct gathering *gathering, const struct step *step, int64_t lost_ns)
{
    if (lost_ns <= 0)
        return;
    vec_push(&gathering->loss.steps, step);
    vec_push(&gathering->loss.each_ns, min64(lost_ns, max64(step->end_ns - gathering->end_ns, 0)));
    gathering->loss.ns += *vec_last(&gathering->loss.each_ns);
    gathering->end_ns = max64(gathering->end_ns, step->end_ns);
    if (lost_ns > gathering->worst_ns) {
        gathering->worst_ns = lost_ns;
        gathering->loss.example = step;
    }
}

static void keep(struct losses *losses, struct gathering *gathering)
{
    gathering->loss.example_tells_all =
        gathering->worst_ns >= gathering->loss.ns / 100 * MOST_OF_IT_PERCENT;
    if (!gathering->loss.steps.count)
        return;
    gathering->loss.scope = gathering->loss.example->scope->kind;
    vec_push(losses, gathering->loss);
}

static int64_t excess_ns(const struct step *step)
{
    struct excess excess = step_excess(step);

    return excess.own_ns - excess.usual_ns;
}

/* Another profiler's recording may begin anywhere in a run, so only what has a cause is lost. */
static void find_wait(struct losses *losses, const struct findings *findings,
                      const struct ledger *ledger)
{
    const struct startup_node *root = findings->startup_tree;
    const struct step *first = ledger_step_numbered(ledger, 0);
    int64_t ns = root->wall_ns - root->causes[CAUSE_TRACER];

    if (!root->wall_ns && ledger->scopes->startup.is_cut)
        return;
    if (first && first->steady->step_count)
        ns -= first->slow ? DURATION(first) - excess_ns(first) : DURATION(first);
    if (first && !first->slow && first->steady->step_count &&
        !text_is(ledger->timeline->source, "coldspot")) {
        ns = 0;
        vec_for_each (finding, &findings->in_startup)
            ns += cause_is_cost(finding->cause) ? finding->ns : 0;
    }
    if (!first || !first->steady->step_count || ns > first->steady->wall_ns / 10)
        vec_push(losses, (struct loss){LOSS_WAIT, ns});
}

static void find_slow_steps(struct losses *losses, const struct ledger *ledger)
{
    struct gathering slow = {{LOSS_SLOW_STEPS}, .end_ns = -TIMELINE_LIMIT};

    vec_for_each (step, &ledger->steps)
        if (step->slow && step->index)
            gather(&slow, step, excess_ns(step));
    keep(losses, &slow);
}

/* Work after the last step, such as saving the result, holds no step up. */
static void find_phases(struct losses *losses, const struct findings *findings,
                        const struct ledger *ledger, enum scope_kind kind)
{
    struct gathering phases = {{LOSS_PHASES}, .end_ns = -TIMELINE_LIMIT};

    vec_for_each (phase, &ledger->phases) {
        bool is_between = phase->start_ns < vec_last(&ledger->steps)->start_ns;
        int64_t ns = 0;
        if (phase->scope->kind != kind || phase->start_ns < ledger->steps.items->end_ns)
            continue;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            if ((cause_is_named(cause) || (cause == CAUSE_WORK && is_between)) &&
                findings_at(findings, cause, phase))
                ns += phase->causes[cause];
        gather(&phases, phase, ns);
    }
    keep(losses, &phases);
}

/* Zero for a step that spends a steady step's time on each cause, and for the usual reasons. */
static int64_t oddness_ns(const struct step *step, const struct findings *findings,
                          const struct steady *steady)
{
    int64_t ns = 0;

    vec_for_each (finding, &findings->in_steps)
        if (finding->occasion == IN_EVERY_STEP)
            vec_for_each (segment, &step->segments)
                if (segment->cause == finding->cause && segment->reason != finding->reason)
                    ns += DURATION(segment);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        ns += llabs(step->causes[cause] - steady->causes[cause]);
    return ns;
}

/* Inferred steps that mostly wait may be waiting for the next request. */
static void find_every_step(struct losses *losses, const struct findings *findings,
                            const struct ledger *ledger)
{
    struct gathering paying = {{LOSS_EVERY_STEP}, .end_ns = -TIMELINE_LIMIT};
    bool waits_count = true;
    int64_t least_odd_ns = INT64_MAX;

    vec_for_each (advice, &findings->advice)
        waits_count &= advice->kind != ADVICE_MOSTLY_WAITING;
    vec_for_each (step, &ledger->steps) {
        int64_t ns = 0;
        vec_for_each (finding, &findings->in_steps)
            if (step->index && finding->occasion == IN_EVERY_STEP && lies_in(finding, step) &&
                (waits_count || finding->cause != CAUSE_HOST_STALL))
                ns += step->slow ? min64(step->causes[finding->cause],
                                         step->steady->causes[finding->cause])
                                 : step->causes[finding->cause];
        gather(&paying, step, ns);
    }
    vec_for_each (step, &paying.loss.steps) {
        int64_t odd_ns = oddness_ns(*step, findings, &ledger->steady);
        paying.loss.example = odd_ns < least_odd_ns ? *step : paying.loss.example;
        least_odd_ns = min64(least_odd_ns, odd_ns);
    }
    paying.worst_ns = paying.loss.ns;
    keep(losses, &paying);
}

static bool is_striking(const struct ledger *ledger, const struct loss *loss)
{
    if (loss->kind == LOSS_WAIT || loss->kind == LOSS_EVERY_STEP || loss->is_summed)
        return true;

    const struct step *step = loss->example;
    const struct steady *steady = loss->kind == LOSS_SLOW_STEPS ? step->steady : &ledger->steady;
    return DURATION(step) >= max64(STRIKING_FACTOR * steady->wall_ns, SMALLEST_STRIKING) &&
           step->causes[CAUSE_UNEXPLAINED] * 2 < DURATION(step);
}

static int largest_first(const void *a, const void *b)
{
    const struct loss *left = a, *right = b;
    int order = COMPARE(right->ns, left->ns) ?: COMPARE(left->kind, right->kind);

    return order ?: COMPARE(left->scope, right->scope);
}

void losses_rank(struct losses *losses, const struct ledger *ledger)
{
    vec_sort(losses, largest_first);
    vec_for_each (loss, losses)
        loss->is_slight =
            loss->ns < losses->items->ns / 100 * SLIGHT_PERCENT && !is_striking(ledger, loss);
}

struct losses losses_find(const struct findings *findings, const struct ledger *ledger)
{
    struct losses losses = {0};

    find_wait(&losses, findings, ledger);
    if (ledger->steps.count) {
        find_slow_steps(&losses, ledger);
        find_every_step(&losses, findings, ledger);
        find_phases(&losses, findings, ledger, SCOPE_EVALUATION);
        find_phases(&losses, findings, ledger, SCOPE_CHECKPOINT);
        find_phases(&losses, findings, ledger, SCOPE_OTHER);
    }
    losses_rank(&losses, ledger);
    return losses;
}

void losses_free(struct losses *losses)
{
    vec_for_each (loss, losses) {
        vec_free(&loss->steps);
        vec_free(&loss->each_ns);
    }
    vec_free(losses);
}
