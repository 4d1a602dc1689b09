/* Groups each cause's time into findings: warm-up, late spikes, every step, phases and start-up. */
#include "findings/findings.h"

#include "findings/hiding.h"

#define SMALLEST_FINDING (200 * MICROSECONDS)
#define SMALLEST_UNEXPLAINED (2 * MILLISECONDS)
#define SMALLEST_IN_PHASES (10 * MILLISECONDS)
#define RECURRING_PERCENT 5
#define FEWEST_STEPS_TO_RECUR 2
/* A step that pays this many times a recurring cause's usual cost has a spike of its own. */
#define SPIKE_FACTOR 3
/* A loop that still meets new problems after this many steps has inputs that change. */
#define STEPS_TO_SETTLE 3
/* The launch queue holds about a thousand launches. It cannot empty and fill again in less. */
#define QUICKEST_REFILL (10 * MILLISECONDS)

static void keep(const struct ledger *ledger, struct finding_list *list, struct finding finding)
{
    if (!finding.steps.count)
        return;
    finding_examine(&finding, ledger);
    finding.hidden_share = hidden_share(ledger, &finding);
    vec_push(list, finding);
}

/* `excess_ns` is what the step has to answer for. */
static bool is_notable(enum cause cause, int64_t ns, int64_t excess_ns)
{
    if (cause == CAUSE_UNEXPLAINED)
        return ns >= SMALLEST_UNEXPLAINED && ns * 20 >= excess_ns;
    return ns >= SMALLEST_FINDING && ns * 100 >= excess_ns;
}

/* Returns 0 if the step's share of the cause belongs in no finding. */
static unsigned occasion_of(enum cause cause, const struct step *step, bool warming_up)
{
    const struct steady *steady = step->steady;
    int64_t ns = step_cost_of(step, cause);
    int64_t usual_ns = cause == CAUSE_WORK ? 0 : steady->causes[cause];
    bool recurring = steady->step_count >= FEWEST_STEPS_TO_RECUR && cause_is_named(cause) &&
                     usual_ns * 100 >= steady->wall_ns * RECURRING_PERCENT && usual_ns > 0;
    int64_t excess_ns = step_is_judged_active(step) ? step_active_ns(step) - step->usual_active_ns
                                                    : DURATION(step) - steady->wall_ns;
    bool judged = step->slow || !steady->step_count;

    if (recurring && !(step->slow && ns > SPIKE_FACTOR * usual_ns))
        return ns ? IN_EVERY_STEP : 0;
    if (!judged || (cause == CAUSE_WORK && !step->computing_ns) ||
        !is_notable(cause, ns - usual_ns, excess_ns))
        return 0;
    return warming_up ? IN_WARM_UP : IN_LATE_SPIKE;
}

static void gather_in_steps(struct findings *findings, const struct ledger *ledger,
                            enum cause cause)
{
    struct finding groups[] = {{cause, IN_WARM_UP, RECURS_PER_PROCESS},
                               {cause, IN_LATE_SPIKE, RECURS_UNKNOWN},
                               {cause, IN_EVERY_STEP, RECURS_EVERY_STEP}};
    bool warming_up = false;
    int64_t opening = 0;

    vec_for_each (step, &ledger->steps) {
        opening = step->scope->opens_loop ? step->index : opening;
        bool has_new_shape =
            step->index - opening >= STEPS_TO_SETTLE && COVERED(&ledger->repeats.new_problem, step);
        warming_up = step->scope->opens_loop || (warming_up && step->slow && !has_new_shape &&
                                                 step->index == step[-1].index + 1);
        unsigned occasion = occasion_of(cause, step, warming_up);
        for (size_t i = 0; i < ARRAY_LENGTH(groups); i++)
            if (groups[i].occasion == occasion)
                finding_add_step(&groups[i], step);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++)
        keep(ledger, &findings->in_steps, groups[i]);
}

/* An evaluation is there to compute, a server waits between requests, and a program may do as it
 * likes after its last step. */
static bool is_loss_in(const struct ledger *ledger, const struct step *phase, enum cause cause)
{
    enum scope_kind kind = phase->scope->kind;

    if (kind == SCOPE_OTHER &&
        (ledger->scopes->serves || phase->start_ns > vec_last(&ledger->steps)->start_ns))
        return cause_can_move(cause);
    return cause != CAUSE_TRACER && (cause != CAUSE_WORK || kind != SCOPE_EVALUATION);
}

static void gather_in_phases(struct findings *findings, const struct ledger *ledger,
                             enum scope_kind kind, enum cause cause)
{
    struct finding finding = {cause, IN_PHASES,
                              cause_is_one_off(cause) ? RECURS_PER_PROCESS : RECURS_UNKNOWN};
    int64_t ns = 0, all_ns = ledger->process->end_ns - ledger->startup.end_ns;

    vec_for_each (phase, &ledger->phases) {
        if (phase->scope->kind != kind || phase->scope->is_cut ||
            phase->causes[cause] < SMALLEST_FINDING || !is_loss_in(ledger, phase, cause))
            continue;
        finding_add_step(&finding, phase);
        ns += phase->causes[cause];
    }
    if (ns >= SMALLEST_IN_PHASES &&
        (ns * 100 >= all_ns * (cause_is_named(cause) ? 1 : RECURRING_PERCENT) ||
         (ledger->steady.step_count && finding.worst->causes[cause] >= ledger->steady.wall_ns)))
        keep(ledger, &findings->in_steps, finding);
    else
        finding_free(&finding);
}

static void gather_in_startup(const struct ledger *ledger, const struct step *startup,
                              enum cause cause, struct finding_list *list)
{
    struct finding finding = {cause, IN_STARTUP, RECURS_PER_PROCESS};

    if (is_notable(cause, startup->causes[cause], DURATION(startup)))
        finding_add_step(&finding, startup);
    keep(ledger, list, finding);
}

static int largest_first(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;
    int order = COMPARE(right->ns, left->ns) ?: COMPARE(left->cause, right->cause);

    return order ?: time_compare(left->worst, right->worst);
}

static void gather(struct findings *findings, const struct ledger *ledger)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        if (ledger->phases.count && ledger->phases.items->scope->kind == SCOPE_LAUNCH)
            gather_in_startup(ledger, ledger->phases.items, cause, &findings->in_launch);
        gather_in_startup(ledger, &ledger->startup, cause, &findings->in_startup);
        if (ledger->steps.count) {
            gather_in_phases(findings, ledger, SCOPE_EVALUATION, cause);
            gather_in_phases(findings, ledger, SCOPE_CHECKPOINT, cause);
            gather_in_phases(findings, ledger, SCOPE_OTHER, cause);
        }
        if (cause == CAUSE_TRACER)
            continue;
        if (ledger->steps.count)
            gather_in_steps(findings, ledger, cause);
        else if (cause != CAUSE_WORK)
            gather_in_startup(ledger, &ledger->startup, cause, &findings->in_steps);
    }
    vec_sort(&findings->in_steps, largest_first);
    vec_sort(&findings->in_startup, largest_first);
}

struct findings findings_make(const struct scopes *scopes, const struct ledger *ledger)
{
    struct findings findings = {.startup_tree = startup_tree_make(ledger)};

    findings.memory = memory_story_find(ledger);
    gather(&findings, ledger);
    remedies_prescribe(&findings, ledger);
    advice_give(&findings, scopes, ledger);
    findings.losses = losses_find(&findings, ledger);
    vec_for_each (step, &ledger->steps)
        if (step->index)
            latency_add(&findings.latency, step);
    return findings;
}

static void free_list(struct finding_list *list)
{
    vec_for_each (finding, list)
        finding_free(finding);
    vec_free(list);
}

void findings_free(struct findings *findings)
{
    free_list(&findings->in_steps);
    free_list(&findings->in_startup);
    free_list(&findings->in_launch);
    vec_for_each (remedy, &findings->remedies) {
        free(remedy->action);
        vec_free(&remedy->includes);
        vec_free(&remedy->reached);
    }
    vec_free(&findings->remedies);
    vec_free(&findings->advice);
    losses_free(&findings->losses);
    latency_free(&findings->latency);
    startup_tree_free(findings->startup_tree);
}

struct excess step_excess(const struct step *step)
{
    const struct steady *steady = step->steady;
    bool active = step_is_judged_active(step);
    struct excess excess = {active ? step_active_ns(step) : DURATION(step),
                            active ? step->usual_active_ns : step->usual_ns,
                            .less_waiting = active};
    int64_t ns = max64(excess.own_ns - excess.usual_ns, 1);

    excess.explained_percent =
        (int)(100.0 * (double)max64(ns - step->causes[CAUSE_UNEXPLAINED], 0) / (double)ns);
    excess.has_own_norm = !active && (excess.usual_ns - steady->wall_ns) * 20 > ns;
    if (!active && !excess.has_own_norm)
        excess.usual_ns = steady->wall_ns;
    return excess;
}

/* At `watch`. The GPU is also busy between close waits for room: the queue stayed nearly full. */
static int64_t between_full_queues_ns(const struct process *process, const struct step *step)
{
    struct interval gap = {-TIMELINE_LIMIT};
    int64_t ns = 0;

    if (!step->thread)
        return 0;
    vec_for_starting (span, &step->thread->spans, step) {
        if (span->kind != SPAN_QUEUE_FULL)
            continue;
        gap.end_ns = span->start_ns;
        if (DURATION(&gap) > 0 && DURATION(&gap) < QUICKEST_REFILL &&
            DETAIL_IN(process, &gap) != DETAIL_FULL)
            ns += DURATION(&gap) - COVERED(&process->gpu_awaited, &gap) -
                  COVERED(&process->gpu_busy, &gap);
        gap.start_ns = span->end_ns;
    }
    return ns;
}

int64_t step_gpu_work(const struct ledger *ledger, const struct step *step, int64_t *inherited_ns)
{
    int64_t gpu_ns = COVERED(&ledger->process->gpu_busy, step) + step->gpu_awaited_ns +
                     between_full_queues_ns(ledger->process, step);
    int64_t work_ns = step->causes[CAUSE_WORK];

    if (work_ns <= 2 * step->steady->wall_ns || gpu_ns * 2 <= work_ns)
        gpu_ns = 0;
    *inherited_ns = step->scope->kind == SCOPE_STEP &&
                            ledger_step_numbered(ledger, step->index - 1) &&
                            step[-1].queued_ns > gpu_ns / 10
                        ? min64(step[-1].queued_ns, gpu_ns)
                        : 0;
    return gpu_ns;
}
