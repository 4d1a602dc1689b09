#include "cuda/detail.h"

#include "core/record.h"
#include "core/system.h"
#include "cuda/call_switches.h"
#include "cuda/callbacks.h"
#include "cuda/gate.h"
#include "cuda/session.h"
#include "host/sampler.h"

#define GPU_USE_LASTS (3 * SECOND)
/* With fewer syncs and ranges than this, steps can be told only by counting launches. */
#define MAX_MARK_INTERVAL (2 * SECOND)
/* An event that comes more often than this must not cost a system call each time. */
#define WAKE_INTERVAL (100 * MILLISECOND)
/* A look that cannot end, as when a thread never leaves a call, must not cost one at each step. */
#define LONGEST_PROMPT_LOOK (5 * SECOND)
enum {
    MAX_KERNELS_PER_MARK = 5000,
    MAX_PASSES_BEFORE_BACKWARD = 8
};

static const CUpti_ActivityKind cold_kinds[] = {
    CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_OVERHEAD, CUPTI_ACTIVITY_KIND_JIT,
    CUPTI_ACTIVITY_KIND_MEMORY2};
static const CUpti_ActivityKind gpu_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

static struct {
    _Atomic int64_t cold_ns[COLD_KIND_COUNT], quiet_since_ns, used_ns, changed_ns;
    _Atomic uint64_t kernels, syncs, ranges, steps, passes;
    _Atomic uint64_t places_in_step, passes_in_a_row;
    atomic_int captures;
    atomic_bool wanted_at_once[COLD_KIND_COUNT], progress_wanted_at_once;
    atomic_bool has_steps, step_is_ending, cupti_failed;
} notes;

static struct {
    enum detail_level level;
    bool automatic, has_marks, was_refused;
    int64_t last_mark_ns;
    struct policy policy;
} detail = {.level = DETAIL_OFF};

static void wake_if(atomic_bool *wanted)
{
    if (*wanted && atomic_exchange(wanted, false))
        session_wake_monitor();
}

void detail_note(enum cold_kind kind, int64_t time_ns)
{
    if (time_ns > notes.cold_ns[kind])
        notes.cold_ns[kind] = time_ns;
    wake_if(&notes.wanted_at_once[kind]);
    if (kind != COLD_ALLOCATION)
        host_note_cold();
}

/* A step's own code goes on after its mark, so it counts only when the next is under way. */
static void count_marked_step(void)
{
    if (!atomic_exchange(&notes.step_is_ending, false))
        return;
    notes.steps++;
    wake_if(&notes.progress_wanted_at_once);
}

void detail_note_step(uint32_t place, bool is_first_there)
{
    uint64_t bit = UINT64_C(1) << place % 64;
    bool came_round = atomic_fetch_or(&notes.places_in_step, bit) & bit;
    notes.passes_in_a_row = 0;
    if (is_first_there) {
        notes.has_steps = true;
        notes.step_is_ending = false;
        notes.steps++; /* it belongs to no look, but shows that the program has marks */
        detail_note(COLD_NEW_WORK, clock_now());
    } else if (came_round) {
        count_marked_step();
        notes.places_in_step = bit;
        notes.step_is_ending = true;
    }
}

/* Beside marked steps it is an evaluation, whose kernels no figure needs. */
void detail_note_new_model_call(void)
{
    if (!notes.has_steps)
        detail_note(COLD_NEW_WORK, clock_now());
}

void detail_note_pass(bool in_step)
{
    count_marked_step();
    if (in_step) {
        notes.passes_in_a_row = 0;
    } else if (++notes.passes_in_a_row > MAX_PASSES_BEFORE_BACKWARD) {
        notes.passes++;
        wake_if(&notes.progress_wanted_at_once);
    }
}

void detail_note_activity(struct detail_activity activity)
{
    if (activity.kernels)
        notes.kernels += activity.kernels;
    if (activity.syncs)
        notes.syncs += activity.syncs;
    if (activity.ranges)
        notes.ranges += activity.ranges;
    if (activity.kernels || activity.syncs)
        detail_note_gpu_use(clock_now());
}

void detail_note_gpu_use(int64_t time_ns)
{
    notes.used_ns = time_ns;
}

/* A loop's first kernels are reported late, but their loads are heard at once. */
bool detail_gpu_is_in_use(int64_t now)
{
    return now - notes.used_ns < GPU_USE_LASTS || now - notes.cold_ns[COLD_LOAD] < GPU_USE_LASTS ||
           now - notes.cold_ns[COLD_NEW_WORK] < GPU_USE_LASTS;
}

void detail_note_capture(bool begins)
{
    if (begins)
        notes.captures++;
    else if (notes.captures > 0)
        notes.captures--;
}

int64_t detail_quiet_since(void)
{
    return notes.quiet_since_ns;
}

/* Returns the result for the first kind, which is the one that matters most. */
static CUptiResult switch_kinds(const CUpti_ActivityKind *kinds, size_t count, bool on)
{
    CUptiResult first = CUPTI_SUCCESS;
    for (size_t i = 0; i < count; i++) {
        CUptiResult result = (on ? cupti.ActivityEnable : cupti.ActivityDisable)(kinds[i]);
        first = i == 0 ? result : first;
    }
    return first;
}

static void record_level(enum detail_level level)
{
    int64_t now = clock_now();
    notes.changed_ns = now;
    if (!notes.cupti_failed)
        record_moment(SPOOL_DETAIL, now, level);
}

void detail_note_failure(int64_t since_ns)
{
    notes.cupti_failed = true;
    int64_t changed_ns = notes.changed_ns;
    record_moment(SPOOL_DETAIL, since_ns > changed_ns ? since_ns : changed_ns + 1, DETAIL_OFF);
    host_set_steady(false);
}

/* A stretch is labelled full only from when all is on until anything goes off. */
static CUptiResult set_level(enum detail_level level)
{
    bool full = level == DETAIL_FULL;
    if (!full)
        record_level(level);
    CUptiResult calls_result = calls_record_at(level), kinds_result = CUPTI_SUCCESS;
    if (full || detail.level == DETAIL_FULL)
        kinds_result = switch_kinds(gpu_kinds, COUNT_OF(gpu_kinds), full);
    CUptiResult result = kinds_result ? kinds_result : calls_result;
    if (full && result == CUPTI_SUCCESS)
        record_level(level);
    if (level != DETAIL_WATCH)
        callbacks_count_launches(false);
    detail.level = level;
    host_set_steady(level == DETAIL_WATCH);
    return result;
}

enum urgency {
    IF_SAFE,
    AT_ONCE /* spares the calls that it can see, but does not wait for a safe moment */
};

static void lower_level(enum detail_level level, enum urgency urgency)
{
    bool in_view = calls_hear(ALL_ROLES);
    bool held = (in_view || urgency == AT_ONCE) && gate_hold_entries();
    if (held || urgency == AT_ONCE)
        set_level(level);
    gate_open();
}

/* If CUPTI refuses, the run stays at watch, and the next review tries again. */
static void return_to_full(void)
{
    CUptiResult result = set_level(DETAIL_FULL);
    if (result == CUPTI_SUCCESS)
        return;
    lower_level(DETAIL_WATCH, AT_ONCE);
    if (!detail.was_refused)
        record_notice(NOTICE_OTHER, 0, "CUPTI refused a return to full detail: %s",
                      cupti_result_text(result));
    detail.was_refused = true;
}

int detail_start(void)
{
    const char *choice = env_get(ENV_DETAIL);
    choice = choice && *choice ? choice : "auto";
    bool watch = strcmp(choice, "watch") == 0;
    detail.automatic = !watch && strcmp(choice, "full") != 0;
    if (detail.automatic && strcmp(choice, "auto") != 0)
        record_warning(NOTICE_OTHER, ENV_DETAIL "=%s is not auto, full or watch; using auto",
                       choice);
    detail.last_mark_ns = detail.policy.look_ns = clock_now();
    switch_kinds(cold_kinds, COUNT_OF(cold_kinds), true);
    CUptiResult result = set_level(watch ? DETAIL_WATCH : DETAIL_FULL);
    callbacks_count_launches(watch);
    return result;
}

static void gather_notes(int64_t now)
{
    struct detail_activity news = {.kernels = atomic_exchange(&notes.kernels, 0),
                                   .syncs = atomic_exchange(&notes.syncs, 0),
                                   .ranges = atomic_exchange(&notes.ranges, 0),
                                   .steps = atomic_exchange(&notes.steps, 0),
                                   .passes = atomic_exchange(&notes.passes, 0)};
    policy_note_activity(&detail.policy, news);
    if (news.syncs || news.ranges || news.steps || news.passes)
        detail.last_mark_ns = now;
    for (int kind = 0; kind < COLD_KIND_COUNT; kind++)
        policy_note_cold(&detail.policy, kind, notes.cold_ns[kind]);
}

static bool marks_are_frequent(void)
{
    const struct detail_activity *activity = &detail.policy.activity;
    uint64_t marks = activity->syncs + activity->ranges;
    /* Where kernels were never recorded, start-up's copies could pass for steps. */
    uint64_t enough = detail.automatic ? 3 : 48;
    return activity->steps || activity->passes ||
           (marks >= enough && activity->kernels / marks < MAX_KERNELS_PER_MARK);
}

static void wake_on_cold_events(int64_t now)
{
    for (int kind = 0; kind < COLD_KIND_COUNT; kind++)
        notes.wanted_at_once[kind] = now - notes.cold_ns[kind] > WAKE_INTERVAL;
}

/* A copy can block for a whole step, so it must be heard from long before the drop. */
static unsigned roles_to_hear_before_a_drop(enum policy_verdict verdict)
{
    if (!detail.automatic || detail.level != DETAIL_FULL)
        return 0;
    return verdict == POLICY_LOOK ? ROLES(ROLE_COPY) | ROLES(ROLE_BLOCKING_COPY) : ALL_ROLES;
}

void detail_review(void)
{
    int64_t now = clock_now();
    gather_notes(now);
    enum policy_verdict verdict = policy_decide(&detail.policy, now);
    bool steady = verdict == POLICY_WATCH;
    notes.quiet_since_ns = detail.policy.look_ns;
    if (detail.level == DETAIL_FULL || !detail.automatic)
        detail.has_marks = marks_are_frequent();
    bool may_change = detail.automatic && notes.captures == 0;
    if (may_change && steady && detail.level == DETAIL_FULL)
        lower_level(DETAIL_WATCH, IF_SAFE);
    else if (may_change && !steady && detail.level == DETAIL_WATCH)
        return_to_full();
    if (detail.level == DETAIL_WATCH) {
        calls_record_at(DETAIL_WATCH); /* drops the queries that have turned out to be frequent */
        callbacks_count_launches(!detail.has_marks ||
                                 now - detail.last_mark_ns > MAX_MARK_INTERVAL);
        if (detail.automatic)
            wake_on_cold_events(now);
    } else if (detail.level == DETAIL_FULL && !detail.automatic) {
        host_set_steady(steady);
        if (steady)
            wake_on_cold_events(now);
    }
    /* So that the drop comes no later than it must. */
    notes.progress_wanted_at_once = detail.automatic && detail.level == DETAIL_FULL &&
                                    now - detail.policy.look_ns < LONGEST_PROMPT_LOOK;
    callbacks_review(roles_to_hear_before_a_drop(verdict));
}

void detail_stop(void)
{
    lower_level(DETAIL_OFF, AT_ONCE);
    switch_kinds(cold_kinds, COUNT_OF(cold_kinds), false);
    calls_hear_only(0);
}
