#include "recorder/incident.h"

#include "timeline/lookup.h"

#define SMALLEST_PAUSE (10 * MILLISECONDS)
#define NEIGHBOURS 4 /* the steps before an incident that are kept with it */
/* A stall of 50 ms must count, even if it is sampled a little short. */
#define LARGEST_NOISE (40 * MILLISECONDS)
#define NOISE_PER_JITTER 3
#define JITTER_STEPS 64

/* What it cost, and how much of that each cause has beyond the usual. */
struct cost {
    int64_t ns, causes[CAUSE_COUNT];
};

/* A search, compile or load counts even if it is short, unless every step has as much. */
static struct cost cold_cost(const struct chapter *chapter, const struct passage *passage)
{
    struct cost cost = {0};
    int64_t usual_ns = 0;

    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        if (!cause_is_one_off(cause))
            continue;
        cost.ns += cost.causes[cause] = passage->causes[cause];
        usual_ns += passage->whole->steady->causes[cause];
    }
    if (cost.ns <= 2 * usual_ns)
        return (struct cost){0};

    struct cold_counts counts = cold_counts_among(&chapter->cold_signs, INTERVAL_OF(passage));
    return counts.total > counts.events[COLD_ALLOCATION] ? cost : (struct cost){0};
}

static struct cost step_cost(const struct step *step)
{
    struct excess excess = step_excess(step);
    struct cost cost = {excess.own_ns - excess.usual_ns};

    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        cost.causes[cause] = step->causes[cause] - step->steady->causes[cause];
    cost.causes[CAUSE_TRACER] = 0;
    if (excess.less_waiting)
        cost.causes[CAUSE_HOST_STALL] = 0;
    return cost;
}

/* The time between steps, if most steps have some. */
static int64_t usual_gap(const struct ledger *ledger)
{
    AUTO_FREE VEC(int64_t) gaps = {0};

    vec_for_each (phase, &ledger->phases)
        if (phase->scope->kind == SCOPE_OTHER)
            vec_push(&gaps, DURATION(phase));
    return gaps.count * 2 >= ledger->steps.count ? median64(gaps.items, gaps.count) : 0;
}

/* A loop is held up by all that lies between its steps. A server may wait and work as it likes. */
static struct cost phase_cost(const struct ledger *ledger, const struct passage *passage,
                              int64_t gap_ns)
{
    const struct step *phase = passage->whole;
    bool is_other = phase->scope->kind == SCOPE_OTHER;
    bool is_free = is_other && (ledger->scopes->serves || !ledger->steps.count ||
                                phase->start_ns > vec_last(&ledger->steps)->start_ns);
    struct cost cost = {0};

    vec_for_overlapping (segment, &phase->segments, passage) {
        if (is_free ? !cause_can_move(segment->cause) && segment->reason != REASON_GC
                    : segment->cause == CAUSE_TRACER)
            continue;
        cost.ns += OVERLAP(segment, passage);
        cost.causes[segment->cause] += OVERLAP(segment, passage);
    }
    if (is_other && !is_free) {
        cost.ns -= gap_ns;
        if (cost.ns < max64(gap_ns, ledger->steady.wall_ns / 2))
            cost.ns = 0;
    }
    return cost.ns < SMALLEST_PAUSE ? (struct cost){0} : cost;
}

/* The most that one of the steps before took beyond the usual, without being slow. */
static int64_t jitter_before(const struct ledger *ledger, int64_t time_ns)
{
    size_t end = vec_first_from(&ledger->steps, time_ns);
    int64_t most_ns = 0;

    for (size_t i = end > JITTER_STEPS ? end - JITTER_STEPS : 0; i < end; i++) {
        const struct step *step = &ledger->steps.items[i];
        if (!step->slow && !step->scope->opens_loop && step->usual_ns)
            most_ns = max64(most_ns, DURATION(step) - step->causes[CAUSE_TRACER] - step->usual_ns);
    }
    return most_ns;
}

/* A busy host delays many steps a little and a few by more, and leaves no record of why. */
static bool is_noise(const struct ledger *ledger, const struct passage *passage,
                     const struct cost *cost)
{
    enum scope_kind kind = passage->whole->scope->kind;
    enum cause cause = cause_largest(cost->causes);
    int64_t ns = max64(cost->ns, cost->causes[cause]), collecting_ns = 0;

    if ((kind != SCOPE_STEP && kind != SCOPE_OTHER) || ns >= LARGEST_NOISE ||
        (cause != CAUSE_HOST_STALL && cause_is_named(cause)))
        return false;
    vec_for_overlapping (segment, &passage->whole->segments, passage)
        collecting_ns += segment->reason == REASON_GC ? OVERLAP(segment, passage) : 0;
    return 2 * collecting_ns < cost->ns &&
           ns < max64(SMALLEST_PAUSE, NOISE_PER_JITTER * jitter_before(ledger, passage->start_ns));
}

static struct interval evidence_of(const struct ledger *ledger, const struct passage *passage)
{
    size_t next = vec_first_from(&ledger->steps, passage->start_ns);
    int64_t before_ns = NEIGHBOURS * ledger->steady.wall_ns;

    if (next)
        before_ns = passage->start_ns -
                    ledger->steps.items[next > NEIGHBOURS ? next - NEIGHBOURS : 0].start_ns;
    return (struct interval){passage->start_ns - before_ns,
                             passage->end_ns +
                                 min64(before_ns, NEIGHBOURS * ledger->steady.wall_ns)};
}

static const struct span *longest_record(const struct finding *finding)
{
    const struct span *longest = NULL;

    vec_for_each (each, &finding->evidence.spans)
        if ((*each)->kind != SPAN_NVTX && (*each)->kind != SPAN_PYTHON_LINE &&
            (!longest || DURATION(*each) > DURATION(longest)))
            longest = *each;
    return longest && DURATION(longest) * 100 >= finding->ns ? longest : NULL;
}

/* Only its end is loaded. A line that took more than two whole steps there is where it hung. */
static const char *site_of_cut_step(const struct step *step)
{
    return thread_site_over(step->thread, INTERVAL_OF(step), 2 * step->usual_ns);
}

static struct incident describe(const struct explanation *run, const struct passage *passage,
                                const struct cost *cost)
{
    const struct step *part = passage->whole;
    enum cause cause = cause_largest(cost->causes);
    AUTO(finding_free)
    struct finding own = {cause, step_is_phase(part) ? IN_PHASES : IN_LATE_SPIKE};
    bool has_records = !part->scope->is_cut;
    const struct finding *shared = findings_at(&run->findings, cause, part);
    const struct remedy *remedy = shared ? shared->remedy : NULL;

    if (has_records) {
        finding_add_step(&own, part);
        finding_examine(&own, &run->ledger);
    }
    /* A collection and a sleep share a cause, and so a finding, but not a remedy. */
    if (remedy && (remedy->rule->reach ? shared->reason : remedy->rule->reason) != own.reason)
        remedy = NULL;

    /* A remedy that includes others is the whole run's, and one of those may be enough here. */
    struct remedy for_this = (remedy && !remedy->rule->includes) || !has_records
                                 ? (struct remedy){0}
                                 : remedy_for(&run->findings, &run->ledger, &own);
    remedy = for_this.rule ? &for_this : remedy;

    const struct span *record = longest_record(&own);
    const struct search *search = own.evidence.search;
    struct incident incident = {
        passage->start_ns,
        passage->end_ns,
        .process_id = run->process->id,
        .pid = run->process->pid,
        .rank = run->process->rank,
        .kind = part->scope->kind,
        .step = passage->step,
        .usual_ns = part->slow ? step_excess(part).usual_ns : run->ledger.steady.wall_ns,
        .cost_ns = cost->ns,
        .cause = cause,
        .reason = own.reason,
        .scope_name = xstrdup(part->scope->name),
        .site = xstrdup(has_records ? own.site : site_of_cut_step(part)),
        .name = xstrdup(search   ? search->tuner
                        : record ? record->name
                                 : ""),
        .detail = xstrdup(search   ? search->shape ?: ""
                          : record ? record->detail
                                   : ""),
        .remedy = xstrdup(remedy ? remedy->rule->id : ""),
        .action = xstrdup(remedy ? remedy->action : ""),
        .remedy_steps = remedy && remedy->rule->counts_steps ? remedy->steps : 0,
        .has_records = has_records,
        .evidence = has_records ? evidence_of(&run->ledger, passage) : (struct interval){0}};
    memcpy(incident.causes, passage->causes, sizeof(incident.causes));
    free(for_this.action);
    return incident;
}

/* Warm-up is step 0 and the slow steps that follow it at once. */
static int64_t end_of_warm_up(const struct chapter *chapter)
{
    const struct ledger *ledger = &chapter->run->ledger;
    int64_t end_ns = chapter->from.step ? -TIMELINE_LIMIT : 2 * TIMELINE_LIMIT;

    if (!ledger->steps.count || (chapter->from.step && ledger->steps.items->index))
        return end_ns;
    vec_for_each (step, &ledger->steps) {
        if (step != ledger->steps.items && !step->slow)
            break;
        end_ns = step->start_ns + 1;
    }
    return end_ns;
}

void incidents_find(const struct chapter *chapter, struct incidents *incidents)
{
    const struct ledger *ledger = &chapter->run->ledger;
    int64_t gap_ns = usual_gap(ledger), warm_ns = end_of_warm_up(chapter);

    vec_for_each (passage, &chapter->passages) {
        const struct step *part = passage->whole;
        enum scope_kind kind = part->scope->kind;
        struct cost cost = {0};

        if (passage->start_ns < warm_ns || (part->scope->is_cut && !part->slow) ||
            kind == SCOPE_SHUTDOWN || kind == SCOPE_STARTUP)
            continue;
        if (part->slow)
            cost = step_cost(part);
        else if (kind != SCOPE_STEP && kind != SCOPE_IDLE)
            cost = phase_cost(ledger, passage, gap_ns);
        if (cost.ns <= 0 || is_noise(ledger, passage, &cost))
            cost = cold_cost(chapter, passage);
        if (cost.ns > 0)
            vec_push(incidents, describe(chapter->run, passage, &cost));
    }
}

void incidents_free(struct incidents *incidents)
{
    vec_for_each (incident, incidents) {
        free(incident->scope_name);
        free(incident->site);
        free(incident->name);
        free(incident->detail);
        free(incident->remedy);
        free(incident->action);
    }
    vec_free(incidents);
}
