/* Works out what each remedy would save in this run, and keeps those worth the trouble. */
#include "base/text.h"
#include "causes/claims.h"
#include "causes/conclude.h"
#include "causes/remedy_table.h"

#define SMALLEST_GAIN (1 * MILLISECONDS)
/* Of all that the findings cost, less the waiting of steps that mostly wait. */
#define SMALLEST_GAIN_PERCENT 5

struct prescription {
    struct remedy remedy;
    size_t order;
    int64_t gain_ns, by_cause[CAUSE_COUNT];
    struct intervals reached;
};

static enum phase phase_of(const struct finding *finding)
{
    if (finding->step == STEP_STARTUP)
        return IN_STARTUP;
    return finding->every_step ? IN_EVERY_STEP : finding->late ? IN_LATE_SPIKE : IN_WARM_UP;
}

static void reach_finding(const struct explanation *explanation, const struct remedy_rule *rule,
                          const struct finding *finding, struct prescription *prescription)
{
    vec_for_each (index, &finding->steps) {
        const struct step *step = explanation_step(explanation, *index);
        /* What comes back every step must still be paid once. */
        if (finding->every_step && *index == 0 && !(rule->phases & IN_WARM_UP))
            continue;
        vec_for_overlapping (segment, &explanation->segments, step) {
            double share = segment->cause == finding->cause ? rule->reach(explanation, segment) : 0;
            int64_t ns = (int64_t)(share * (double)DURATION(segment));
            if (ns <= 0)
                continue;
            prescription->gain_ns += ns;
            prescription->by_cause[finding->cause] += ns;
            intervals_add(&prescription->reached, segment->start_ns, segment->end_ns);
        }
    }
}

static struct prescription prescribe(const struct explanation *explanation,
                                     const struct remedy_rule *rule)
{
    struct prescription prescription = {{rule->id, .effect = rule->effect}, rule - remedy_rules};
    struct remedy *remedy = &prescription.remedy;

    if (explanation->steps.count && (rule->phases & IN_STARTUP))
        vec_for_each (finding, &explanation->startup_findings)
            reach_finding(explanation, rule, finding, &prescription);
    vec_for_each (finding, &explanation->findings)
        if (rule->phases & phase_of(finding))
            reach_finding(explanation, rule, finding, &prescription);
    intervals_merge(&prescription.reached);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (prescription.by_cause[cause] > prescription.by_cause[remedy->cause])
            remedy->cause = cause;
    *(rule->effect == REMEDY_REMOVES ? &remedy->saving_ns : &remedy->moved_ns) =
        prescription.gain_ns;
    return prescription;
}

static bool is_lost_in_startup(const struct explanation *explanation,
                               const struct prescription *prescription)
{
    const struct step *startup = &explanation->startup;

    return prescription->gain_ns < DURATION(startup) / 100 * SMALLEST_GAIN_PERCENT &&
           !intervals_covered(&prescription->reached, startup->end_ns,
                              explanation->process->end_ns);
}

static int best_first(const void *a, const void *b)
{
    const struct prescription *left = a, *right = b;

    if (left->remedy.saving_ns != right->remedy.saving_ns)
        return COMPARE(right->remedy.saving_ns, left->remedy.saving_ns);
    return COMPARE(left->order, right->order);
}

static bool overlaps(const struct prescription *prescription, const struct prescription *earlier)
{
    int64_t shared_ns = 0;

    vec_for_each (piece, &prescription->reached)
        shared_ns += intervals_covered(&earlier->reached, piece->start_ns, piece->end_ns);
    return shared_ns * 10 > prescription->gain_ns;
}

/* The most steps that any loop runs before the remedy has nothing left to reach in it. */
static size_t steps_reached(const struct explanation *explanation,
                            const struct prescription *prescription)
{
    size_t most = 1;

    vec_for_each (loop, &explanation->loops)
        for (size_t i = most; i < loop->count; i++)
            if (intervals_covered(&prescription->reached, loop->items[i].start_ns,
                                  loop->items[i].end_ns))
                most = i + 1;
    return most;
}

static char *word_action(const struct explanation *explanation, const struct remedy_rule *rule,
                         const struct prescription *prescription, bool torch)
{
    const char *action = torch && rule->torch_action ? rule->torch_action : rule->action;

    if (!rule->counts_steps)
        return xstrdup(action);

    size_t steps = steps_reached(explanation, prescription);
    return xasprintf("Run %s step%s%s %s", steps == 1 ? "one" : text_count((int64_t)steps).text,
                     text_plural((int64_t)steps),
                     explanation->loops.count > 1 ? " of each loop" : "", action);
}

static void attach(const struct explanation *explanation, struct findings *findings,
                   const struct remedy_rule *rule, const struct remedy *remedy)
{
    vec_for_each (finding, findings) {
        struct prescription own = {0};
        if (!finding->remedy && (rule->phases & phase_of(finding)))
            reach_finding(explanation, rule, finding, &own);
        if (own.gain_ns * 10 >= finding->ns) {
            finding->remedy = remedy;
            finding->saving_ns = rule->effect == REMEDY_REMOVES ? own.gain_ns : 0;
        }
        vec_free(&own.reached);
    }
}

void remedies_prescribe(struct explanation *explanation)
{
    VEC(struct prescription) kept = {0};
    bool torch = explanation_uses_torch(explanation);
    int64_t cost_ns = 0;

    vec_for_each (finding, &explanation->findings)
        if (finding->cause != CAUSE_HOST_STALL || !explanation->focus ||
            !step_is_judged_active(explanation->focus))
            cost_ns += finding->ns;
    for (const struct remedy_rule *rule = remedy_rules; rule < remedy_rules + remedy_rule_count;
         rule++) {
        if (rule->fits && !rule->fits(explanation))
            continue;
        struct prescription prescription = prescribe(explanation, rule);
        if (prescription.gain_ns < max64(SMALLEST_GAIN, cost_ns / 100 * SMALLEST_GAIN_PERCENT) ||
            is_lost_in_startup(explanation, &prescription)) {
            vec_free(&prescription.reached);
            continue;
        }
        prescription.remedy.action = word_action(explanation, rule, &prescription, torch);
        prescription.remedy.caveat = rule->caveat ? xstrdup(rule->caveat) : NULL;
        vec_push(&kept, prescription);
    }
    vec_sort(&kept, best_first);
    for (size_t i = 0; i < kept.count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            kept.items[i].remedy.overlaps |= overlaps(&kept.items[i], &kept.items[earlier]);
        vec_push(&explanation->remedies, kept.items[i].remedy);
    }
    for (size_t i = 0; i < kept.count; i++) {
        attach(explanation, &explanation->findings, &remedy_rules[kept.items[i].order],
               &explanation->remedies.items[i]);
        attach(explanation, &explanation->startup_findings, &remedy_rules[kept.items[i].order],
               &explanation->remedies.items[i]);
        vec_free(&kept.items[i].reached);
    }
    vec_free(&kept);
}
