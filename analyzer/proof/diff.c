#include "proof/diff.h"

#include "base/text.h"

#include <string.h>

const char *const phase_keys[PHASE_COUNT] = {"startup", "first_step", "later_spikes", "steady"};
const char *const phase_titles[PHASE_COUNT] = {"start-up", "the first step", "later spikes",
                                               "a steady step"};

/*
 * A trace holds one process, so it cannot show how processes differ. These are the least
 * differences that are called real: time on the host varies far more than time on the GPU.
 */
#define HOST_NOISE_PERCENT 25
#define GPU_NOISE_PERCENT 2
static const int64_t least_noise_ns[PHASE_COUNT] = {5 * MILLISECONDS, MILLISECONDS, MILLISECONDS,
                                                    20 * MICROSECONDS};
#define CLEAR_OF_NOISE 3
/* cuInit is up to this much quicker while another process has the GPU open. */
#define DRIVER_WAKING (250 * MILLISECONDS)

int64_t phase_driver_noise(const struct phase_change *phase)
{
    const struct ledger *a = &phase->sides[SIDE_A], *b = &phase->sides[SIDE_B];
    int64_t change_ns = phase_cause_change(phase, CAUSE_DRIVER_INIT);

    if (!a->causes[CAUSE_DRIVER_INIT] || !b->causes[CAUSE_DRIVER_INIT] ||
        (change_ns > 0) != (phase->change_ns > 0))
        return 0;
    return min64(llabs(change_ns), DRIVER_WAKING);
}

int64_t steady_noise(const struct steady *a, const struct steady *b)
{
    /* Twice the sum of two median deviations is about two standard deviations of a difference. */
    return 2 * ((a->step_count ? a->spread_ns : 0) + (b->step_count ? b->spread_ns : 0));
}

static struct ledger ledger_from(int64_t wall_ns, const int64_t causes[CAUSE_COUNT])
{
    struct ledger ledger = {.present = true, .wall_ns = wall_ns};

    memcpy(ledger.causes, causes, sizeof(ledger.causes));
    return ledger;
}

static struct ledger later_spikes(const struct explanation *run)
{
    struct ledger ledger = {.present = true};

    for (size_t i = 1; i < run->steps.count; i++) {
        const struct step *step = &run->steps.items[i];

        if (!step->slow)
            continue;
        ledger.wall_ns += DURATION(step) - step->steady->wall_ns;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            ledger.causes[cause] += step->causes[cause] - step->steady->causes[cause];
    }
    return ledger;
}

static void read_phases(struct diff *diff, enum side side)
{
    const struct explanation *run = diff->sides[side]->slowest;

    diff->phases[PHASE_STARTUP].sides[side] =
        ledger_from(DURATION(&run->startup), run->startup.causes);
    if (run->steps.count)
        diff->phases[PHASE_FIRST_STEP].sides[side] =
            ledger_from(DURATION(run->steps.items), run->steps.items->causes);
    if (run->steady.step_count) {
        diff->phases[PHASE_LATER_SPIKES].sides[side] = later_spikes(run);
        diff->phases[PHASE_STEADY].sides[side] =
            ledger_from(run->steady.wall_ns, run->steady.causes);
    }
}

static int64_t noise_floor(const struct diff *diff, enum phase which)
{
    const struct phase_change *phase = &diff->phases[which];
    enum side shorter = phase->change_ns > 0 ? SIDE_A : SIDE_B;
    int64_t wall_ns = phase->sides[shorter].wall_ns, gpu_ns = 0;

    if (which == PHASE_STEADY)
        gpu_ns = min64(diff->sides[shorter]->slowest->steady.gpu_busy_ns, wall_ns);
    return max64(least_noise_ns[which],
                 (wall_ns - gpu_ns) / 100 * HOST_NOISE_PERCENT + gpu_ns / 100 * GPU_NOISE_PERCENT);
}

static void compare_phase(struct diff *diff, enum phase which)
{
    struct phase_change *phase = &diff->phases[which];
    const struct ledger *a = &phase->sides[SIDE_A], *b = &phase->sides[SIDE_B];
    int64_t scatter_ns =
        steady_noise(&diff->sides[SIDE_A]->slowest->steady, &diff->sides[SIDE_B]->slowest->steady);

    phase->comparable = a->present && b->present;
    if (!phase->comparable)
        return;
    phase->change_ns = b->wall_ns - a->wall_ns;
    phase->noise_ns = max64(scatter_ns, noise_floor(diff, which)) + phase_driver_noise(phase);
    /* Shared machines hiccup: spikes that add up to less than one step mean nothing. */
    if (which == PHASE_LATER_SPIKES)
        phase->noise_ns = max64(phase->noise_ns, diff->sides[SIDE_A]->slowest->steady.wall_ns);
    phase->within_noise = llabs(phase->change_ns) <= phase->noise_ns;
}

/* The time that a run spent, outside its steady steps, on causes that tuning adds to or hides. */
static int64_t cold_cost(const struct diff *diff, enum side side, enum cause cause)
{
    int64_t ns = 0;

    for (int phase = 0; phase < PHASE_STEADY; phase++)
        ns += diff->phases[phase].sides[side].causes[cause];
    return ns;
}

static bool has_own_tuner(const struct explanation *run, const struct explanation *other)
{
    const char *shared = "";

    vec_for_each (search, &run->searches) {
        for (size_t i = 0; i < other->searches.count && strcmp(shared, search->tuner) != 0; i++)
            shared = other->searches.items[i].tuner;
        if (strcmp(shared, search->tuner) != 0)
            return true;
    }
    return false;
}

static bool differ_in_gpu(const struct process *a, const struct process *b)
{
    return a->devices.count && b->devices.count &&
           strcmp(a->devices.items->name, b->devices.items->name) != 0;
}

static int64_t steps_to_pay(int64_t cost_ns, int64_t gain_ns)
{
    return gain_ns > 0 ? (cost_ns + gain_ns - 1) / gain_ns : -1;
}

static void find_break_even(struct diff *diff)
{
    static const enum cause hidden_by_search[] = {CAUSE_LAZY_LOADING, CAUSE_ALLOCATION,
                                                  CAUSE_LIBRARY_SETUP, CAUSE_JIT};
    const struct phase_change *steady = &diff->phases[PHASE_STEADY];
    const struct explanation *a = diff->sides[SIDE_A]->slowest, *b = diff->sides[SIDE_B]->slowest;
    bool a_searches = has_own_tuner(a, b), b_searches = has_own_tuner(b, a);
    enum side tuned = a_searches ? SIDE_A : SIDE_B, plain = a_searches ? SIDE_B : SIDE_A;

    if (a_searches == b_searches || !steady->comparable || differ_in_gpu(a->process, b->process))
        return;

    int64_t cost_ns = cold_cost(diff, tuned, CAUSE_AUTOTUNING), hidden_ns = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(hidden_by_search); i++)
        hidden_ns += cold_cost(diff, plain, hidden_by_search[i]) -
                     cold_cost(diff, tuned, hidden_by_search[i]);
    cost_ns = max64(0, cost_ns - max64(0, hidden_ns));

    /* Where the search is a small part of a compile, the steps changed for the compile's sake. */
    if (cold_cost(diff, tuned, CAUSE_JIT) - cold_cost(diff, plain, CAUSE_JIT) > cost_ns)
        return;

    /* A search only picks kernels, so it gets no credit beyond the GPU time that it saved. */
    const struct steady *with = &diff->sides[tuned]->slowest->steady;
    const struct steady *without = &diff->sides[plain]->slowest->steady;
    int64_t each_step_ns =
        with->causes[CAUSE_AUTOTUNING]
            ? max64(steady->sides[tuned].wall_ns - steady->sides[plain].wall_ns, 0)
            : 0;
    int64_t gain_ns = without->wall_ns - with->wall_ns, gpu_gain_ns = 0;
    if (with->gpu_busy_ns && without->gpu_busy_ns) {
        gpu_gain_ns = without->gpu_busy_ns - with->gpu_busy_ns;
        gain_ns = min64(gain_ns, gpu_gain_ns);
    }
    if (gpu_gain_ns <= with->gpu_busy_ns / 100 * GPU_NOISE_PERCENT || each_step_ns)
        gpu_gain_ns = 0;
    if (gain_ns <= steady->noise_ns)
        gain_ns = 0;

    diff->break_even = (struct break_even){
        .applies = true,
        .tuned = tuned,
        .cost_ns = cost_ns,
        .each_step_ns = each_step_ns,
        .gain_ns = gain_ns,
        .steps = steps_to_pay(cost_ns, gain_ns),
        .gpu_gain_ns = gpu_gain_ns,
        .fewest_steps = steps_to_pay(cost_ns, max64(gain_ns, gpu_gain_ns)),
    };
}

static enum detail_level usual_detail(const struct explanation *run)
{
    size_t counts[DETAIL_LEVEL_COUNT] = {0};
    enum detail_level usual = DETAIL_FULL;

    vec_for_each (step, &run->steps)
        if (++counts[step->detail] > counts[usual])
            usual = step->detail;
    return usual;
}

static bool differ_in_program(const struct diff *diff)
{
    return strcmp(diff->sides[SIDE_A]->timeline->source, diff->sides[SIDE_B]->timeline->source) ==
               0 &&
           strcmp(diff->sides[SIDE_A]->slowest->process->name,
                  diff->sides[SIDE_B]->slowest->process->name) != 0;
}

static void find_warnings(struct diff *diff)
{
    const struct analysis *a = diff->sides[SIDE_A], *b = diff->sides[SIDE_B];
    enum detail_level detail_a = usual_detail(a->slowest), detail_b = usual_detail(b->slowest);

    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct analysis *run = diff->sides[side];

        if (!timeline_is_complete(run->timeline))
            vec_push(&diff->warnings, xasprintf("%c is incomplete.", 'A' + side));
        if (is_gpu_shared(&run->slowest->steady))
            vec_push(&diff->warnings, xasprintf("%c probably shared its GPU.", 'A' + side));
        if (run->processes.count > 1)
            vec_push(&diff->warnings,
                     xasprintf("%c has %zu GPU processes; the slowest is compared.", 'A' + side,
                               run->processes.count));
    }
    if (differ_in_program(diff))
        vec_push(&diff->warnings, xasprintf("A ran %s and B ran %s.", a->slowest->process->name,
                                            b->slowest->process->name));
    for (int which = 0; which < PHASE_COUNT; which++) {
        const struct phase_change *phase = &diff->phases[which];

        if (phase->comparable && !phase->within_noise &&
            llabs(phase->change_ns) < CLEAR_OF_NOISE * phase->noise_ns)
            vec_push(&diff->warnings, xasprintf("The change in %s is near the noise of a busy "
                                                "machine. Repeat both runs to be sure.",
                                                phase_titles[which]));
    }
    if (!a->slowest->steps.count != !b->slowest->steps.count)
        vec_push(&diff->warnings, xasprintf("%c has no steps, so its start-up is its whole run.",
                                            a->slowest->steps.count ? 'B' : 'A'));
    if (strcmp(a->timeline->source, b->timeline->source) != 0)
        vec_push(&diff->warnings,
                 xasprintf("A is from %s and B from %s, which differ in cost and in what they see.",
                           a->timeline->source, b->timeline->source));
    else if (diff->phases[PHASE_STEADY].comparable && detail_a != detail_b)
        vec_push(&diff->warnings,
                 xasprintf("Most steps have detail %s in A and %s in B, which differ in cost.",
                           detail_level_names[detail_a], detail_level_names[detail_b]));
}

void diff_compute(const struct analysis *a, const struct analysis *b, struct diff *diff)
{
    *diff = (struct diff){.sides = {a, b}};
    read_phases(diff, SIDE_A);
    read_phases(diff, SIDE_B);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        compare_phase(diff, phase);
    diff_find_moves(diff);
    diff_find_winners(diff);
    diff_find_properties(diff);
    find_break_even(diff);
    find_warnings(diff);
}

void diff_free(struct diff *diff)
{
    vec_for_each (warning, &diff->warnings)
        free(*warning);
    vec_free(&diff->warnings);
    vec_free(&diff->moves);
    vec_free(&diff->winners);
    vec_free(&diff->properties);
}
