#include "cuda/policy.h"

/* What a look needs to see. The first step that it counts may have begun before it. */
enum {
    LOOK_STEPS = 3,
    FEWEST_STEPS = 2, /* if they take LOOK_TIME */
    LOOK_PASSES = 4,
    /* Without marks: enough for several whole steps, in which the analyzer finds the repetition. */
    LOOK_KERNELS = 5000,
    LOOK_SYNCS = 48,
    /* With marks, a look waits for them through this many times as much. */
    PATIENCE_FOR_MARKS = 20,
};
#define LOOK_TIME (500 * MILLISECOND)

#define STREAK_GAP (5 * SECOND)

/* How long a streak counts as cold. A search or a compile may rightly go on for a long time. */
static const int64_t patience[COLD_KIND_COUNT] = {
    [COLD_ALLOCATION] = 2 * SECOND,
    [COLD_LOAD] = 10 * SECOND,
    [COLD_NEW_WORK] = 60 * SECOND,
};

static void begin_look(struct policy *policy, int64_t time_ns)
{
    if (time_ns <= policy->look_ns)
        return;
    policy->look_ns = time_ns;
    policy->activity = (struct detail_activity){0};
    policy->is_watching = false;
}

static bool is_routine(const struct policy *policy, enum cold_kind kind)
{
    return policy->streaks[kind].last_ns - policy->streaks[kind].first_ns > patience[kind];
}

void policy_note_activity(struct policy *policy, struct detail_activity activity)
{
    policy->activity.kernels += activity.kernels;
    policy->activity.syncs += activity.syncs;
    policy->activity.ranges += activity.ranges;
    policy->activity.steps += activity.steps;
    policy->activity.passes += activity.passes;
    policy->has_marks |= activity.steps || activity.passes;
}

void policy_note_cold(struct policy *policy, enum cold_kind kind, int64_t time_ns)
{
    struct streak *streak = &policy->streaks[kind];
    if (time_ns <= streak->last_ns)
        return;
    if (!streak->last_ns || time_ns - streak->last_ns > STREAK_GAP)
        streak->first_ns = time_ns;
    streak->last_ns = time_ns;
    /* Without marks, only the end of cold events shows that the first step is over. */
    if ((kind == COLD_NEW_WORK || !policy->has_marks) && !is_routine(policy, kind))
        begin_look(policy, time_ns);
}

/* The steps that follow a long warm-up deserve a look of their own. */
static void look_after_warm_up(struct policy *policy, int64_t now_ns)
{
    for (int kind = policy->has_marks ? COLD_NEW_WORK : COLD_LOAD; kind < COLD_KIND_COUNT; kind++) {
        struct streak *streak = &policy->streaks[kind];
        if (is_routine(policy, kind) && now_ns - streak->last_ns > STREAK_GAP) {
            streak->first_ns = streak->last_ns;
            begin_look(policy, now_ns);
        }
    }
}

static bool has_seen_enough(const struct policy *policy, int64_t look_ns)
{
    const struct detail_activity *seen = &policy->activity;
    uint64_t times = policy->has_marks ? PATIENCE_FOR_MARKS : 1;
    return seen->steps >= LOOK_STEPS ||
           (look_ns >= LOOK_TIME &&
            (seen->steps >= FEWEST_STEPS || seen->passes >= LOOK_PASSES ||
             seen->kernels >= times * LOOK_KERNELS || seen->syncs >= times * LOOK_SYNCS));
}

enum policy_verdict policy_decide(struct policy *policy, int64_t now_ns)
{
    look_after_warm_up(policy, now_ns);
    int64_t look_ns = now_ns - policy->look_ns;
    policy->is_watching = policy->is_watching || has_seen_enough(policy, look_ns);
    if (policy->is_watching)
        return POLICY_WATCH;
    return policy->activity.steps || has_seen_enough(policy, look_ns + LOOK_TIME / 2)
               ? POLICY_LOOK_ENDS_SOON
               : POLICY_LOOK;
}
