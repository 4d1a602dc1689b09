#include "cuda/policy.h"

/* Enough for several whole steps, so that short runs are recorded in full throughout. */
enum {
    QUIET_KERNELS = 5000,
    QUIET_SYNCS = 48
};

#define STREAK_GAP (5 * SECOND)

/* How long a streak counts as cold. A search or a compile may rightly go on for a long time. */
static const int64_t patience[COLD_KIND_COUNT] = {
    [COLD_ALLOCATION] = 2 * SECOND,
    [COLD_NOVELTY] = 60 * SECOND,
};

static void restart_quiet(struct policy *policy, int64_t time_ns)
{
    if (time_ns <= policy->quiet_since_ns)
        return;
    policy->quiet_since_ns = time_ns;
    policy->activity = (struct detail_activity){0};
}

static bool is_routine(const struct policy *policy, enum cold_kind kind)
{
    return policy->streaks[kind].last_ns - policy->streaks[kind].first_ns > patience[kind];
}

void policy_note_cold(struct policy *policy, enum cold_kind kind, int64_t time_ns)
{
    struct streak *streak = &policy->streaks[kind];
    if (time_ns <= streak->last_ns)
        return;
    if (!streak->last_ns || time_ns - streak->last_ns > STREAK_GAP)
        streak->first_ns = time_ns;
    streak->last_ns = time_ns;
    if (!is_routine(policy, kind))
        restart_quiet(policy, time_ns);
}

bool policy_is_steady(struct policy *policy, int64_t now_ns)
{
    /* After a very long warm-up, the steps that follow deserve a look of their own. */
    struct streak *novelty = &policy->streaks[COLD_NOVELTY];
    if (is_routine(policy, COLD_NOVELTY) && now_ns - novelty->last_ns > STREAK_GAP) {
        novelty->first_ns = novelty->last_ns;
        restart_quiet(policy, now_ns);
    }
    return now_ns - policy->quiet_since_ns >= POLICY_QUIET_TIME &&
           (policy->activity.kernels >= QUIET_KERNELS || policy->activity.syncs >= QUIET_SYNCS);
}
