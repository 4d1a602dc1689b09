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
    uint64_t kernels_per_tick;
};

static struct run busy_run(void)
{
    return (struct run){{.quiet_since_ns = SECOND}, SECOND, 2000};
}

/* Runs with a cold event of `kind` in every tick, or none. Returns the time spent at full. */
static int64_t advance(struct run *run, int64_t duration, enum cold_kind kind)
{
    int64_t full = 0;
    for (int64_t end = run->now + duration; run->now < end;) {
        run->now += TICK;
        run->policy.activity.kernels += run->kernels_per_tick;
        if (kind != COLD_KIND_COUNT)
            policy_note_cold(&run->policy, kind, run->now);
        full += policy_is_steady(&run->policy, run->now) ? 0 : TICK;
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
    run.kernels_per_tick = 1;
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
    advance(&run, TICK, COLD_NOVELTY);
    int64_t event_ns = run.now;
    advance_quietly(&run, 10 * SECOND);
    policy_note_cold(&run.policy, COLD_NOVELTY, event_ns);
    assert_int_equal(advance_quietly(&run, SECOND), 0);
}

static void allocating_in_every_step_becomes_routine(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance(&run, 100 * SECOND, COLD_ALLOCATION), 2500 * MILLISECOND);
    assert_int_equal(advance(&run, TICK, COLD_NOVELTY), TICK);
}

static void a_long_search_stays_full(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance(&run, 50 * SECOND, COLD_NOVELTY), 50 * SECOND);
}

static void the_steps_after_an_endless_warm_up_are_seen(void **state)
{
    (void)state;
    struct run run = busy_run();
    assert_int_equal(advance(&run, 600 * SECOND, COLD_NOVELTY), 60500 * MILLISECOND);
    assert_int_equal(advance_quietly(&run, 100 * SECOND), 500 * MILLISECOND);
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
