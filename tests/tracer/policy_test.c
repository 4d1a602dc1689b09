// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <cmocka.h>
// clang-format on

#include "cuda/policy.h"

#define TICK (100 * MILLISECOND)

struct run {
    struct policy policy;
    int64_t now;
    struct detail_activity each_tick;
};

static struct run busy_run(void)
{
    return (struct run){{.look_ns = SECOND}, SECOND, {.kernels = 2000}};
}

/* Its first step has just ended, and each tick is another. */
static struct run marked_run(void)
{
    struct run run = busy_run();
    run.each_tick.steps = 1;
    policy_note_cold(&run.policy, COLD_NEW_WORK, run.now);
    return run;
}

/* Runs with a cold event of `kind` in every tick, or none. Returns the time spent at full. */
static int64_t advance(struct run *run, int64_t duration, enum cold_kind kind)
{
    int64_t full = 0;
    for (int64_t end = run->now + duration; run->now < end;) {
        run->now += TICK;
        policy_note_activity(&run->policy, run->each_tick);
        if (kind != COLD_KIND_COUNT)
            policy_note_cold(&run->policy, kind, run->now);
        full += policy_decide(&run->policy, run->now) == POLICY_WATCH ? 0 : TICK;
    }
    return full;
}

static int64_t advance_quietly(struct run *run, int64_t duration)
{
    return advance(run, duration, COLD_KIND_COUNT);
}

static void a_quiet_run_settles_after_half_a_second(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance_quietly(&run, 100 * SECOND), 400 * MILLISECOND);
}

static void a_run_with_little_work_stays_full(void **state)
{
    (void)state;
    struct run run = busy_run();
    run.each_tick.kernels = 1;
    assert_int_equal(advance_quietly(&run, 100 * SECOND), 100 * SECOND);
    run.policy.activity.syncs = 48;
    assert_int_equal(advance_quietly(&run, SECOND), 0);
}

static void every_rare_event_brings_back_full(void **state)
{
    (void)state;
    struct run run = busy_run();
    for (int i = 0; i < 20; i++) {
        advance_quietly(&run, 10 * SECOND);
        assert_int_equal(advance(&run, TICK, i % COLD_KIND_COUNT), TICK);
    }
}

static void an_old_event_changes_nothing(void **state)
{
    (void)state;
    struct run run = busy_run();
    advance(&run, TICK, COLD_NEW_WORK);
    int64_t event_ns = run.now;
    advance_quietly(&run, 10 * SECOND);
    policy_note_cold(&run.policy, COLD_NEW_WORK, event_ns);
    assert_int_equal(advance_quietly(&run, SECOND), 0);
}

static void allocating_in_every_step_becomes_routine(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance(&run, 100 * SECOND, COLD_ALLOCATION), 2500 * MILLISECOND);
    assert_int_equal(advance(&run, TICK, COLD_NEW_WORK), TICK);
}

static void a_long_search_stays_full(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance(&run, 50 * SECOND, COLD_NEW_WORK), 50 * SECOND);
}

static void the_steps_after_an_endless_warm_up_are_seen(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance(&run, 600 * SECOND, COLD_NEW_WORK), 60500 * MILLISECOND);
    assert_int_equal(advance_quietly(&run, 100 * SECOND), 500 * MILLISECOND);
}

static void loads_without_marks_become_routine(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance(&run, 100 * SECOND, COLD_LOAD), 10500 * MILLISECOND);
    assert_int_equal(advance_quietly(&run, 100 * SECOND), 500 * MILLISECOND);
}

static void three_marked_steps_are_enough_and_the_first_prepares_the_drop(void **state)
{
    (void)state;
    struct run run = marked_run();
    assert_int_equal(policy_decide(&run.policy, run.now), POLICY_LOOK);
    advance_quietly(&run, TICK);
    assert_int_equal(policy_decide(&run.policy, run.now), POLICY_LOOK_ENDS_SOON);
    assert_int_equal(advance_quietly(&run, 100 * SECOND), TICK);
}

static void long_steps_are_seen_whole_unless_their_marks_have_ceased(void **state)
{
    (void)state;
    struct run run = marked_run();
    advance_quietly(&run, TICK);
    run.each_tick.steps = 0;
    struct run ceased = run;
    assert_int_equal(advance_quietly(&run, 3 * SECOND), 3 * SECOND);
    run.each_tick.steps = 1;
    assert_int_equal(advance_quietly(&run, TICK), 0);
    assert_int_equal(advance_quietly(&ceased, 100 * SECOND), 4800 * MILLISECOND);
}

static void with_marks_loads_and_allocations_get_no_look(void **state)
{
    (void)state;
    for (enum cold_kind kind = COLD_ALLOCATION; kind <= COLD_LOAD; kind++) {
        struct run run = marked_run();
        assert_int_equal(advance(&run, 100 * SECOND, kind), 2 * TICK);
        assert_int_equal(advance_quietly(&run, 100 * SECOND), 0);
        assert_int_equal(advance(&run, TICK, kind), 0);
    }
}

static void new_work_always_gets_a_look_and_passes_end_it(void **state)
{
    (void)state;
    struct run run = marked_run();
    advance(&run, SECOND, COLD_LOAD);
    run.each_tick = (struct detail_activity){.passes = 1};
    assert_int_equal(advance(&run, TICK, COLD_NEW_WORK), TICK);
    assert_int_equal(advance(&run, 100 * SECOND, COLD_LOAD), 4 * TICK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quiet_run_settles_after_half_a_second),
        cmocka_unit_test(a_run_with_little_work_stays_full),
        cmocka_unit_test(every_rare_event_brings_back_full),
        cmocka_unit_test(an_old_event_changes_nothing),
        cmocka_unit_test(allocating_in_every_step_becomes_routine),
        cmocka_unit_test(a_long_search_stays_full),
        cmocka_unit_test(the_steps_after_an_endless_warm_up_are_seen),
        cmocka_unit_test(loads_without_marks_become_routine),
        cmocka_unit_test(three_marked_steps_are_enough_and_the_first_prepares_the_drop),
        cmocka_unit_test(long_steps_are_seen_whole_unless_their_marks_have_ceased),
        cmocka_unit_test(with_marks_loads_and_allocations_get_no_look),
        cmocka_unit_test(new_work_always_gets_a_look_and_passes_end_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
