/* Which states the sampler gives to a scripted thread, on a scripted clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/peek.h"
#include "core/record.h"
#include "core/spool_writer.h"
#include "core/system.h"
#include "host/track.h"

#define SHORT_WAIT_NS (40 * MICROSECOND)
#define STARVED_NS (60 * MILLISECOND)

static struct scripted_thread {
    int64_t now_ns, cpu_ns, queued_ns, waits;
    enum thread_state state;
    bool hides_status, is_captured;
    int64_t sampled_ns[THREAD_STATE_COUNT];
} thread;
static struct track track;

/* The linker sends clock_gettime here. */
int scripted_clock(clockid_t clock, struct timespec *time) __asm__("__wrap_clock_gettime");

int scripted_clock(clockid_t clock, struct timespec *time)
{
    int64_t ns = clock == CLOCK_MONOTONIC ? thread.now_ns : thread.cpu_ns;
    *time = (struct timespec){ns / SECOND, ns % SECOND};
    return 0;
}

unsigned spool_generation(void)
{
    return 0;
}

void spool_append(const void *record)
{
    if (record == &track.usage)
        return;
    const struct spool_sample *sample = record;
    thread.sampled_ns[sample->state] += sample->end_ns - sample->start_ns;
}

bool tasks_are_exact(void)
{
    return true;
}

clockid_t task_cpu_clock(int32_t tid)
{
    (void)tid;
    return CLOCK_THREAD_CPUTIME_ID;
}

bool task_read_status(int32_t tid, struct task_status *status)
{
    (void)tid;
    *status = (struct task_status){0};
    return !thread.hides_status;
}

bool task_read_activity(int32_t tid, struct task_activity *activity)
{
    (void)tid;
    *activity = (struct task_activity){.state = thread.state};
    return true;
}

int64_t task_count_waits(int32_t tid)
{
    (void)tid;
    return thread.waits;
}

int64_t task_queued_ns(int32_t tid)
{
    (void)tid;
    return thread.queued_ns;
}

struct capture *capture_open(int32_t tid, clockid_t cpu_clock)
{
    (void)tid, (void)cpu_clock;
    thread.is_captured = true;
    return (struct capture *)&thread;
}

void capture_close(struct capture *capture)
{
    (void)capture;
    thread.is_captured = false;
}

/* The thread has no name, totals, stacks or Python. */
// clang-format off
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
void record_thread_name(int32_t tid, const char *name) {}
void task_read_usage(struct spool_usage *usage) {}
void task_complete_title(char *name, size_t capacity) {}
void awaited_update(struct awaited *awaited, const struct awaited_poll *poll) {}
void awaited_flush(struct awaited *awaited, int32_t tid, int64_t now) {}

int32_t thread_id(void)
{
    return 1;
}

bool capture_may_interrupt(void) { return false; }
void capture_request(struct capture *capture, int64_t cpu_ns) {}
const struct stack_copy *capture_take(struct capture *capture) { return NULL; }
size_t peek(uintptr_t address, void *bytes, size_t size) { return 0; }
uint32_t unwind_stack(const struct stack_copy *stack) { return 0; }
bool python_lines_still_hold(const struct python_lines *lines, int64_t now) { return true; }
void python_lines_flush(struct python_lines *lines, int32_t tid, int64_t now) {}
void python_lines_move(struct python_lines *lines, int32_t tid, struct python_position position,
                       int64_t time_ns) {}
struct python_position python_lines_locate(struct python_lines *lines, int32_t tid, int64_t now)
{ return lines->position; }
#pragma GCC diagnostic pop
// clang-format on

static void follow_a_thread_that_has_waited(int64_t waits)
{
    thread = (struct scripted_thread){.now_ns = SECOND, .waits = waits, .state = STATE_RUNNING};
    track_open(&track, 1, 0);
}

static void poll_after(int64_t running_ns, int64_t off_cpu_ns, enum thread_state state)
{
    thread.now_ns += running_ns + off_cpu_ns;
    thread.cpu_ns += running_ns;
    thread.state = state;
    assert_true(track_poll(&track, MILLISECOND));
}

/* As under a CPU quota, which stops the sampler too. */
static void starve_and_expect_queueing(void)
{
    poll_after(MILLISECOND, STARVED_NS, STATE_RUNNING);
    track_close(&track);
    assert_int_equal(thread.sampled_ns[STATE_QUEUED], STARVED_NS);
    assert_int_equal(thread.sampled_ns[STATE_BLOCKED], 0);
}

static void waits_from_before_the_first_poll_do_not_hide_queueing(void **state)
{
    (void)state;
    follow_a_thread_that_has_waited(7);
    starve_and_expect_queueing();
}

static void an_earlier_short_wait_does_not_hide_queueing(void **state)
{
    (void)state;
    follow_a_thread_that_has_waited(0);
    thread.waits++;
    poll_after(MILLISECOND, SHORT_WAIT_NS, STATE_RUNNING);
    starve_and_expect_queueing();
}

static void waking_just_after_a_poll_does_not_hide_queueing(void **state)
{
    (void)state;
    follow_a_thread_that_has_waited(0);
    thread.waits++;
    poll_after(0, MILLISECOND, STATE_SLEEP);
    poll_after(MILLISECOND, SHORT_WAIT_NS, STATE_RUNNING);
    starve_and_expect_queueing();
}

static void a_wait_between_two_polls_is_not_queueing(void **state)
{
    (void)state;
    follow_a_thread_that_has_waited(7);
    thread.waits++;
    poll_after(MILLISECOND, 2 * MILLISECOND, STATE_RUNNING);
    track_close(&track);
    assert_int_equal(thread.sampled_ns[STATE_BLOCKED], 2 * MILLISECOND);
    assert_int_equal(thread.sampled_ns[STATE_QUEUED], 0);
}

static void a_short_wait_does_not_hide_the_queueing_beside_it(void **state)
{
    (void)state;
    follow_a_thread_that_has_waited(0);
    thread.queued_ns += STARVED_NS;
    poll_after(MILLISECOND, STARVED_NS, STATE_RUNNING);
    thread.waits++;
    thread.queued_ns += STARVED_NS;
    poll_after(MILLISECOND, STARVED_NS + SHORT_WAIT_NS, STATE_RUNNING);
    track_close(&track);
    assert_int_equal(thread.sampled_ns[STATE_BLOCKED], SHORT_WAIT_NS);
    assert_int_equal(thread.sampled_ns[STATE_QUEUED], 2 * STARVED_NS);
}

static void a_sleep_begins_after_the_queueing_before_it(void **state)
{
    (void)state;
    follow_a_thread_that_has_waited(0);
    thread.waits++;
    thread.queued_ns += STARVED_NS;
    poll_after(MILLISECOND, STARVED_NS + MILLISECOND, STATE_SLEEP);
    track_close(&track);
    assert_int_equal(thread.sampled_ns[STATE_QUEUED], STARVED_NS);
    assert_int_equal(thread.sampled_ns[STATE_SLEEP], MILLISECOND);
}

static void a_new_thread_has_no_samples_from_before_its_birth(void **state)
{
    (void)state;
    for (int waits = 0; waits <= 1; waits++) {
        thread = (struct scripted_thread){SECOND, MILLISECOND, 2 * MILLISECOND, waits};
        track_open(&track, 1, SECOND - STARVED_NS);
        poll_after(MILLISECOND, 0, STATE_RUNNING);
        track_close(&track);
        assert_int_equal(thread.sampled_ns[STATE_RUNNING], 2 * MILLISECOND);
        assert_int_equal(thread.sampled_ns[STATE_QUEUED], 2 * MILLISECOND);
        assert_int_equal(thread.sampled_ns[STATE_BLOCKED], 0);
    }
}

/* It might block the signal. */
static void a_thread_whose_status_is_unreadable_gives_states_but_no_stacks(void **state)
{
    (void)state;
    follow_a_thread_that_has_waited(0);
    poll_after(MILLISECOND, 0, STATE_RUNNING);
    assert_true(thread.is_captured);
    thread.hides_status = true;
    poll_after(MILLISECOND, 0, STATE_RUNNING);
    assert_false(thread.is_captured);
    track_close(&track);
    assert_int_equal(thread.sampled_ns[STATE_RUNNING], 2 * MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_from_before_the_first_poll_do_not_hide_queueing),
        cmocka_unit_test(an_earlier_short_wait_does_not_hide_queueing),
        cmocka_unit_test(waking_just_after_a_poll_does_not_hide_queueing),
        cmocka_unit_test(a_wait_between_two_polls_is_not_queueing),
        cmocka_unit_test(a_short_wait_does_not_hide_the_queueing_beside_it),
        cmocka_unit_test(a_sleep_begins_after_the_queueing_before_it),
        cmocka_unit_test(a_new_thread_has_no_samples_from_before_its_birth),
        cmocka_unit_test(a_thread_whose_status_is_unreadable_gives_states_but_no_stacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
