/* Works out what each remedy would save in this run, and keeps those worth the trouble. */
#include "findings/findings.h"
#include "frameworks/framework.h"
#include "ledger/tracing_cost.h"

#include <math.h>

#define SMALLEST_GAIN (1 * MILLISECONDS)
/* Of all that the findings cost, less the waiting of steps that mostly wait. */
#define SMALLEST_GAIN_PERCENT 5
/* Less of the dynamic loader than this is only binding a symbol. */
#define OPENING_A_LIBRARY (3 * MILLISECONDS)
/* Less growth than this may be a library's cache of plans filling up. */
#define PRESSING_GROWTH (INT64_C(256) << 20)
#define FEWEST_CAPTURES_TO_RECUR 4
#define LONG_WAY (10 * MILLISECONDS)

struct prescription {
    struct remedy remedy;
    int64_t lasting_ns; /* of its gain, what comes after warm-up */
    int64_t gain_ns, hidden_ns, spared_ns, reached_ns, by_cause[CAUSE_COUNT];
    struct intervals reached;
    const struct segment *costliest;
    bool is_in_every_step; /* it reaches a cost that all steps pay */
    int64_t rank_ns;       /* what orders it: usually its saving */
};

/* The rules that one rule includes in this run. */
NAMED_VEC(inclusion, const struct remedy_rule *);

static struct inclusion inclusion_of(const struct remedy_rule *rule, const struct symptom *symptom)
{
    struct inclusion included = {0};

    frameworks_for_each (other, remedies)
        if (rule->includes && rule->includes(symptom, other))
            vec_push(&included, other);
    return included;
}

static double reach_of(const struct remedy_rule *rule, const struct symptom *symptom)
{
    return rule->reach ? rule->reach(symptom) : symptom->segment->reason == rule->reason;
}

/* The user's own runs do not pay for tracing, so no remedy saves that. */
static int64_t untraced_ns(const struct segment *segment)
{
    /* A tuner's trials last as long as the GPU or its time budget says. */
    if (!segment->thread || segment->cause == CAUSE_AUTOTUNING || segment->part == CAUSE_AUTOTUNING)
        return DURATION(segment);
    return DURATION(segment) - tracing_cost_ns(segment->thread, INTERVAL_OF(segment));
}

static void reach_finding(const struct ledger *ledger, struct symptom symptom,
                          const struct finding *finding, struct prescription *prescription)
{
    const struct remedy_rule *rule = prescription->remedy.rule;

    /* What ends a cost in every step also ends it in those where it spikes. */
    if (!((rule->occasions | (prescription->is_in_every_step ? IN_LATE_SPIKE : 0)) &
          finding->occasion))
        return;

    AUTO_FREE struct inclusion included = inclusion_of(rule, &symptom);
    symptom.earlier_steps =
        (struct interval){symptom.first_step_ns, finding->steps.items[0]->start_ns};
    vec_for_each (segment, &finding->evidence.segments) {
        /* What comes back every step must still be paid once. */
        if (finding->occasion == IN_EVERY_STEP && !(rule->occasions & IN_WARM_UP) &&
            segment->start_ns < ledger->steps.items->end_ns)
            continue;
        symptom.segment = segment;
        double share = reach_of(rule, &symptom);
        vec_for_each (other, &included)
            share = fmax(share, reach_of(*other, &symptom));
        int64_t ns = share > 0 ? (int64_t)(share * (double)untraced_ns(segment)) : 0;
        int64_t hidden_ns = (int64_t)(finding->hidden_share * (double)ns);
        prescription->hidden_ns += hidden_ns;
        ns -= hidden_ns;
        if (ns <= 0)
            continue;
        prescription->gain_ns += ns;
        prescription->lasting_ns += finding->occasion & AFTER_WARM_UP ? ns : 0;
        if (!prescription->costliest || DURATION(segment) > DURATION(prescription->costliest))
            prescription->costliest = segment;
        prescription->spared_ns += rule->reach && segment->reason == rule->reason ? ns : 0;
        prescription->reached_ns += DURATION(segment);
        prescription->by_cause[finding->cause] += ns;
        intervals_add(&prescription->reached, segment->start_ns, segment->end_ns);
    }
}

static bool is_lost_in_startup(const struct ledger *ledger, const struct prescription *prescription)
{
    const struct step *startup = &ledger->startup;

    return prescription->gain_ns < DURATION(startup) / 100 * SMALLEST_GAIN_PERCENT &&
           !intervals_covered(&prescription->reached, startup->end_ns, ledger->process->end_ns);
}

static int best_first(const void *a, const void *b)
{
    const struct prescription *left = a, *right = b;

    return COMPARE(right->rank_ns, left->rank_ns)
               ?: COMPARE(left->remedy.rule->is_fallback, right->remedy.rule->is_fallback);
}

static bool includes(const struct prescription *outer, const struct prescription *inner,
                     const struct symptom *symptom)
{
    const struct remedy_rule *rule = outer->remedy.rule;

    return rule->includes && rule->includes(symptom, inner->remedy.rule);
}

/*
 * A remedy follows a simpler one that it includes, if that brings most of its saving. If another
 * kind saves more than it adds, the better remedies of other kinds come before it too.
 */
static int64_t rank_of(const struct prescription *own, const struct prescription *all, size_t count,
                       const struct symptom *symptom)
{
    int64_t saving_ns = own->remedy.saving_ns, included_ns = 0, other_ns = 0;

    for (const struct prescription *each = all; each < all + count; each++) {
        int64_t *best_ns = includes(own, each, symptom) ? &included_ns : &other_ns;
        *best_ns = max64(*best_ns, each == own ? 0 : each->remedy.saving_ns);
    }
    if (included_ns < saving_ns / 3 * 2)
        return saving_ns;
    return other_ns <= saving_ns - included_ns ? included_ns : min64(included_ns / 2, other_ns);
}

/* A part of an earlier remedy counts half, so that the parts do not crowd out another fix. */
static void demote_parts(const struct prescription *whole, struct prescription *all, size_t count,
                         const struct symptom *symptom)
{
    for (struct prescription *each = all; each < all + count; each++)
        if (includes(whole, each, symptom) && each->rank_ns < whole->rank_ns)
            each->rank_ns /= 2;
}

static bool overlaps(const struct prescription *prescription, const struct prescription *earlier)
{
    int64_t shared_ns = 0;

    vec_for_each (piece, &prescription->reached)
        shared_ns += COVERED(&earlier->reached, piece);
    return shared_ns * 10 > prescription->gain_ns;
}

static size_t steps_reached(const struct ledger *ledger, const struct prescription *prescription)
{
    size_t most = 1;

    vec_for_each (loop, &ledger->loops)
        for (size_t i = most; i < loop->count; i++)
            if (COVERED(&prescription->reached, &loop->items[i]))
                most = i + 1;
    return most;
}

static int64_t saving_of(const struct prescription *prescription)
{
    if (!prescription->remedy.rule->moves)
        return prescription->gain_ns;
    return prescription->spared_ns * 2 > prescription->gain_ns
               ? min64(prescription->spared_ns, prescription->gain_ns)
               : 0;
}

/* Dummy steps are worth running only if the real ones then come much nearer to a steady one. */
static bool moves_little(const struct ledger *ledger, const struct prescription *prescription)
{
    int64_t excess_ns = 0;

    vec_for_each (step, &ledger->steps)
        if (COVERED(&prescription->reached, step))
            excess_ns += step_active_ns(step) - step->usual_active_ns;
    return prescription->gain_ns * 4 < max64(excess_ns, ledger->steady.wall_ns);
}

/* The first problem with sizes in what the remedy reaches, and the thread that met it. */
static void find_first_problem(const struct ledger *ledger, struct prescription *prescription)
{
    const struct interval *first = prescription->reached.items;
    const struct step *step = ledger_step_at(ledger, first->start_ns);
    struct interval window = {first->start_ns, vec_last(&prescription->reached)->end_ns};

    prescription->remedy.thread = step ? step->thread : NULL;
    vec_for_each (thread, &ledger->process->threads) {
        vec_for_starting (span, &thread->spans, &window) {
            const char *colon = strstr(span->detail, ": ");
            if ((span->kind != SPAN_LIBRARY_SETUP && span->kind != SPAN_LIBRARY_RUN &&
                 span->kind != SPAN_SEARCH && span->kind != SPAN_GRAPH_RECORDING) ||
                !strpbrk(span->detail, "123456789"))
                continue;
            prescription->remedy.problem = colon ? colon + 2 : span->detail;
            window.end_ns = span->start_ns;
        }
    }
}

static bool reaches_every_step(const struct findings *findings, const struct ledger *ledger,
                               struct symptom symptom, const struct remedy_rule *rule)
{
    bool reaches = false;

    vec_for_each (finding, &findings->in_steps) {
        struct prescription own = {{rule}};
        if (finding->occasion == IN_EVERY_STEP && !(rule->occasions & IN_LATE_SPIKE))
            reach_finding(ledger, symptom, finding, &own);
        reaches |= own.gain_ns * 2 > finding->ns;
        vec_free(&own.reached);
    }
    return reaches;
}

/* Work that had a head start can only be shortened until its waiter's own work is the longer. */
static int64_t gain_beyond_slack_ns(const struct ledger *ledger, struct symptom symptom,
                                    const struct prescription *prescription)
{
    double share = (double)prescription->gain_ns / (double)intervals_total(&prescription->reached);
    double excess_ns = 0;

    vec_for_each (head_start, &ledger->head_starts) {
        double ns = share * (double)COVERED(&prescription->reached, head_start) -
                    (double)head_start->slack_ns;
        vec_for_each (segment, &head_start->hidden) {
            symptom.segment = segment;
            ns -= reach_of(prescription->remedy.rule, &symptom) * (double)DURATION(segment);
        }
        excess_ns += fmax(ns, 0);
    }
    return min64((int64_t)excess_ns, prescription->gain_ns);
}

static struct prescription prescribe(const struct findings *findings, const struct ledger *ledger,
                                     struct symptom symptom, const struct remedy_rule *rule)
{
    struct prescription prescription = {
        {rule}, .is_in_every_step = reaches_every_step(findings, ledger, symptom, rule)};
    struct remedy *remedy = &prescription.remedy;

    vec_for_each (finding, &findings->in_launch)
        reach_finding(ledger, symptom, finding, &prescription);
    if (ledger->steps.count)
        vec_for_each (finding, &findings->in_startup)
            reach_finding(ledger, symptom, finding, &prescription);
    vec_for_each (finding, &findings->in_steps)
        reach_finding(ledger, symptom, finding, &prescription);
    intervals_merge(&prescription.reached);
    remedy->hidden_share = (double)prescription.hidden_ns /
                           (double)(prescription.hidden_ns + prescription.gain_ns + 1);

    /* Where steps overlap, two findings may hold the same time. */
    int64_t once_ns = intervals_total(&prescription.reached);
    if (once_ns < prescription.reached_ns)
        prescription.gain_ns = (int64_t)((double)prescription.gain_ns * (double)once_ns /
                                         (double)prescription.reached_ns);
    if (prescription.gain_ns)
        prescription.gain_ns -= gain_beyond_slack_ns(ledger, symptom, &prescription);
    if (rule->limit_ns && prescription.gain_ns) {
        prescription.gain_ns = min64(prescription.gain_ns, rule->limit_ns(&symptom));
        prescription.lasting_ns = min64(prescription.lasting_ns, prescription.gain_ns);
    }
    remedy->cause = cause_largest(prescription.by_cause);
    remedy->saving_ns = saving_of(&prescription);
    remedy->moved_ns = prescription.gain_ns - remedy->saving_ns;
    return prescription;
}

static void attach(struct finding_list *list, const struct ledger *ledger, struct symptom symptom,
                   const struct remedy *remedy, bool is_in_every_step)
{
    vec_for_each (finding, list) {
        struct prescription own = {*remedy, .is_in_every_step = is_in_every_step};
        if (!finding->remedy)
            reach_finding(ledger, symptom, finding, &own);
        if (own.gain_ns * 10 >= finding->ns) {
            finding->remedy = remedy;
            finding->saving_ns = min64(saving_of(&own), remedy->saving_ns);
        }
        vec_free(&own.reached);
    }
}

/* Reading ahead gains a lead while the program does what a warm start still has to do, and each
 * wait for the disk uses some of that lead up. */
static void describe_reading(struct symptom *symptom, const struct startup_node *wait,
                             const struct ledger *ledger)
{
    struct interval window = {wait->start_ns, wait->start_ns + wait->wall_ns};
    int64_t disk_ns = 0, hidden_ns = 0, lead_ns = 0;

    vec_for_overlapping (segment, &ledger->segments, &window) {
        int64_t ns = OVERLAP(segment, &window);
        if (segment->part_reason == REASON_DISK) {
            disk_ns += ns;
            hidden_ns += min64(ns, lead_ns);
            lead_ns -= min64(ns, lead_ns);
        } else if (segment->part_reason != REASON_BYTECODE && segment->part != CAUSE_JIT &&
                   segment->cause != CAUSE_AUTOTUNING && segment->cause != CAUSE_TRACER) {
            lead_ns += ns;
        }
    }
    symptom->first_result_ns = window.end_ns;
    symptom->hidden_reading = (double)hidden_ns / (double)max64(disk_ns, 1);
}

/* Whether it ran while earlier kernels still had a long way to go. */
static bool overtakes_kernels(const struct process *process, const struct gpu_op *op)
{
    for (const struct gpu_op *each = op; each-- > process->gpu_ops.items && op - each < 1000;)
        if (each->stream != op->stream && each->end_ns > op->end_ns + LONG_WAY)
            return true;
    return false;
}

static int64_t shortest_full_collection_ns(const struct process *process, struct interval window)
{
    int64_t ns = TIMELINE_LIMIT;

    vec_for_each (thread, &process->threads)
        vec_for_starting (span, &thread->spans, &window)
            if (span->kind == SPAN_GC && span->value == OLDEST_GENERATION)
                ns = min64(ns, DURATION(span));
    return ns;
}

static struct symptom describe_run(const struct findings *findings, const struct ledger *ledger)
{
    struct symptom symptom = {ledger->timeline,
                              ledger->process,
                              &ledger->searches,
                              &ledger->driver_cache_misses,
                              &ledger->unused_imports,
                              &ledger->repeats,
                              .memory_grows = findings->memory.holder == HELD_BY_PROGRAM,
                              .outgrows_blocks = findings->memory.holder == HELD_BY_ALLOCATOR};

    vec_for_each (finding, &findings->in_steps) {
        if (finding->recurs == RECURS_PER_SHAPE && (finding->occasion & AFTER_WARM_UP))
            symptom.per_shape |= CAUSE_BIT(finding->cause);
        if (finding->cause == CAUSE_GRAPH_CAPTURE && finding->recurs == RECURS_EVERY_STEP)
            symptom.captures_each_step = true;
        if (finding->cause == CAUSE_GRAPH_CAPTURE && finding->occasion == IN_LATE_SPIKE)
            symptom.captures_often = finding->steps.count >= FEWEST_CAPTURES_TO_RECUR;
        if (finding->recurs == RECURS_PER_THREAD)
            symptom.per_thread |= CAUSE_BIT(finding->cause);
        if (finding->cause == CAUSE_LIBRARY_SETUP || finding->cause == CAUSE_AUTOTUNING)
            symptom.step_opens_library |= finding->parts[CAUSE_IMPORT] >= OPENING_A_LIBRARY;
    }
    vec_for_each (launch, &ledger->first_launches)
        symptom.first_use_beside_kernels |= overtakes_kernels(ledger->process, launch->op);
    describe_reading(&symptom, findings->startup_tree, ledger);
    symptom.first_step_ns =
        ledger->steps.count ? ledger->steps.items->start_ns : ledger->startup.end_ns;
    symptom.last_step_ns = ledger->steps.count ? vec_last(&ledger->steps)->start_ns : 0;
    symptom.lasting_heap_ns = shortest_full_collection_ns(ledger->process, later_steps(&symptom));
    return symptom;
}

/* What keeps coming back adds up in a longer run, however small it is beside start-up. */
static bool ends_a_lasting_cost(const struct findings *findings, const struct ledger *ledger,
                                const struct prescription *prescription)
{
    int64_t cost_ns = 0, steady_ns = ledger->steady.wall_ns * (int64_t)ledger->steps.count;

    vec_for_each (finding, &findings->in_steps)
        cost_ns += finding->occasion & AFTER_WARM_UP ? finding->ns : 0;
    return !prescription->remedy.rule->moves && prescription->lasting_ns * 2 > cost_ns &&
           prescription->lasting_ns > max64(steady_ns / 5, 10 * SMALLEST_GAIN);
}

static void promote(struct prescription *all, size_t from, size_t to)
{
    struct prescription moved = all[from];

    memmove(all + to + 1, all + to, (from - to) * sizeof(*all));
    all[to] = moved;
}

/* A second way to save what the first saves matters less than a cost that keeps coming back, and
 * nothing matters as much as what ended the run. */
static void promote_urgent(const struct findings *findings, const struct ledger *ledger,
                           struct prescription *all, size_t count)
{
    size_t lasting = 0;

    for (size_t i = 1; i < count; i++) {
        bool is_akin_to_first = includes(&all[i], all, &findings->symptom) ||
                                includes(all, &all[i], &findings->symptom);
        if (!is_akin_to_first && !all[i].remedy.rule->moves &&
            (!lasting || all[i].lasting_ns > all[lasting].lasting_ns))
            lasting = i;
    }
    if (lasting > 1 && ends_a_lasting_cost(findings, ledger, &all[lasting]) &&
        overlaps(&all[1], all))
        promote(all, lasting, 1);

    const struct memory_story *memory = &findings->memory;
    bool is_pressing = memory->died || memory->last_bytes - memory->first_bytes >= PRESSING_GROWTH;
    for (size_t i = 1; i < count && is_pressing; i++)
        if (all[i].remedy.rule->stops_growth)
            promote(all, i, memory->died ? 0 : 1);
}

static bool is_worthwhile(const struct ledger *ledger, const struct prescription *prescription,
                          int64_t cost_ns)
{
    const struct remedy_rule *rule = prescription->remedy.rule;

    if (rule->stops_growth)
        return true;
    return prescription->gain_ns >= max64(SMALLEST_GAIN, cost_ns / 100 * SMALLEST_GAIN_PERCENT) &&
           !is_lost_in_startup(ledger, prescription) &&
           !(rule->counts_steps && moves_little(ledger, prescription));
}

static bool suits(const struct remedy_rule *rule, const struct symptom *symptom)
{
    return (!rule->fits || rule->fits(symptom)) && !remedy_is_in_force(rule, symptom);
}

static char *action_of(const struct prescription *prescription, struct symptom symptom)
{
    const struct remedy_rule *rule = prescription->remedy.rule;

    symptom.segment = prescription->costliest;
    return (rule->word ? rule->word(&symptom) : NULL)
               ?: xstrdup(frameworks_spell(symptom.timeline, symptom.process, rule->id)
                              ?: rule->action);
}

struct remedy remedy_for(const struct findings *findings, const struct ledger *ledger,
                         const struct finding *finding)
{
    struct prescription best = {.gain_ns = finding->ns / 2};

    frameworks_for_each (rule, remedies) {
        struct prescription own = {{rule}};
        if (rule->includes || rule->stops_growth)
            continue;
        reach_finding(ledger, findings->symptom, finding, &own);
        vec_free(&own.reached);
        if (own.gain_ns > best.gain_ns && suits(rule, &findings->symptom))
            best = own;
    }
    if (best.remedy.rule)
        best.remedy.action = action_of(&best, findings->symptom);
    return best.remedy;
}

void remedies_prescribe(struct findings *findings, const struct ledger *ledger)
{
    struct symptom symptom = findings->symptom = describe_run(findings, ledger);
    AUTO_FREE VEC(struct prescription) kept = {0};
    int64_t cost_ns = 0;

    vec_for_each (finding, &findings->in_steps)
        if (finding->occasion != IN_PHASES &&
            (finding->cause != CAUSE_HOST_STALL || !ledger->focus ||
             !step_is_judged_active(ledger->focus)))
            cost_ns += finding->ns;
    frameworks_for_each (rule, remedies) {
        if (!suits(rule, &symptom))
            continue;
        struct prescription prescription = prescribe(findings, ledger, symptom, rule);
        if (!is_worthwhile(ledger, &prescription, cost_ns) &&
            !ends_a_lasting_cost(findings, ledger, &prescription)) {
            vec_free(&prescription.reached);
            continue;
        }
        prescription.remedy.action = action_of(&prescription, symptom);
        prescription.remedy.steps = (int64_t)steps_reached(ledger, &prescription);
        prescription.remedy.obstacle = remedy_obstacle(rule, ledger->process);
        if (rule->counts_steps)
            find_first_problem(ledger, &prescription);
        vec_push(&kept, prescription);
    }
    vec_for_each (each, &kept)
        each->rank_ns = rank_of(each, kept.items, kept.count, &symptom);
    vec_for_each (each, &kept)
        demote_parts(each, kept.items, kept.count, &symptom);
    vec_order(&kept, best_first);
    promote_urgent(findings, ledger, kept.items, kept.count);
    vec_for_each (each, &kept) {
        vec_for_each (other, &kept) {
            each->remedy.overlaps |= other < each && overlaps(each, other);
            if (other < each && includes(other, each, &symptom))
                each->remedy.part_of = (size_t)(other - kept.items) + 1;
            if (includes(each, other, &symptom))
                vec_push(&each->remedy.includes, (size_t)(other - kept.items));
        }
        each->remedy.reached = each->reached;
        vec_push(&findings->remedies, each->remedy);
    }
    vec_for_each (each, &kept) {
        const struct remedy *remedy = &findings->remedies.items[each - kept.items];
        attach(&findings->in_steps, ledger, symptom, remedy, each->is_in_every_step);
        attach(&findings->in_startup, ledger, symptom, remedy, false);
    }
}
