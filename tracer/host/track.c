#include "host/track.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "core/peek.h"
#include "core/record.h"
#include "core/spool_writer.h"
#include "core/system.h"

#define IDLE_AFTER_NS (100 * MILLISECOND)
#define IDLE_POLL_NS (8 * MILLISECOND)
#define FLUSH_NS (250 * MILLISECOND)
#define SLIVER_NS (100 * MICROSECOND)
/* The slowest kernel tick is 10 ms. */
#define STACK_REACH_NS (12 * MILLISECOND)

enum {
    POLLS_PER_USAGE = 50,
    BLOCKED_STACK_BYTES = 16 * 1024,
    /* Where a timer can interrupt a call, only threads that compute at length are captured. */
    RUNNING_POLLS_BEFORE_RISK = 3,
};

static _Atomic int32_t named_threads[1024];

static bool read_cpu_clock(int32_t tid, int64_t *cpu_ns)
{
    struct timespec time;
    if (clock_gettime(task_cpu_clock(tid), &time) != 0)
        return false;
    *cpu_ns = time.tv_sec * SECOND + time.tv_nsec;
    return true;
}

/* Returns whether the thread has begun a wait since the last count. */
static bool recount_waits(struct track *track)
{
    int64_t before = track->waits;
    if (tasks_are_exact())
        track->waits = task_count_waits(track->tid);
    return track->waits != before;
}

/* Returns how long the thread has waited for a CPU since the last count. */
static int64_t recount_queueing(struct track *track)
{
    int64_t before_ns = track->queued_ns;
    if (tasks_are_exact())
        track->queued_ns = task_queued_ns(track->tid);
    return at_least(track->queued_ns - before_ns, 0);
}

static bool is_leaders_name(const char *name)
{
    struct task_status leader;
    return !task_read_status(getpid(), &leader) || strcmp(leader.name, name) == 0;
}

/* A program that is itself called coldspot-something passes that name on to its threads. */
static bool is_tracer_thread(const char *name)
{
    return text_begins(name, "coldspot") && !is_leaders_name(name);
}

void track_name_this_thread(const char *name)
{
    int32_t tid = thread_id();
    named_threads[tid % COUNT_OF(named_threads)] = tid;
    record_thread_name(tid, name);
}

static void record_name(const struct track *track)
{
    char name[64];
    memcpy(name, track->name, sizeof track->name);
    if (track->is_main)
        task_complete_title(name, sizeof name);
    if (named_threads[track->tid % COUNT_OF(named_threads)] != track->tid || !is_leaders_name(name))
        record_thread_name(track->tid, name);
}

static void record_usage(struct track *track)
{
    struct task_status status;
    if (task_read_status(track->tid, &status)) {
        track->usage.major_faults = status.major_faults;
        if (strcmp(status.name, track->name) != 0) {
            memcpy(track->name, status.name, sizeof track->name);
            track->is_ours = is_tracer_thread(track->name);
            if (!track->is_ours)
                record_name(track);
        }
    }
    if (track->is_ours)
        return;
    track->usage.time_ns = track->tiling.end_ns;
    track->usage.run_ns = track->cpu_ns;
    task_read_usage(&track->usage);
    spool_append(&track->usage);
}

/* The kernel dates a thread only to the tick, but it is as old as its running and queueing. */
static int64_t find_birth(int32_t tid, int64_t absent_ns)
{
    int64_t cpu_ns = 0;
    read_cpu_clock(tid, &cpu_ns);
    return at_least(clock_now() - cpu_ns - task_queued_ns(tid), absent_ns);
}

void track_open(struct track *track, int32_t tid, int64_t absent_ns)
{
    int64_t start_ns = absent_ns ? find_birth(tid, absent_ns) : clock_now();
    *track = (struct track){
        .tid = tid,
        .is_main = tid == getpid(),
        .active_ns = start_ns,
        .flushed_ns = start_ns,
        .usage = {SPOOL_HEAD(SPOOL_USAGE, spool_usage), tid},
        .state = STATE_RUNNING,
        .generation = spool_generation(),
        .awaited = {.since_ns = start_ns},
        .tiling = {.tid = tid, .end_ns = start_ns},
    };
    if (!absent_ns) {
        recount_waits(track);
        recount_queueing(track);
        read_cpu_clock(tid, &track->cpu_ns);
    }
    record_usage(track);
}

bool track_leads(const struct track *track)
{
    return track->is_main || track->lines.thread_state;
}

bool track_is_idle(const struct track *track)
{
    return track->is_ours || track->tiling.end_ns - track->active_ns > IDLE_AFTER_NS;
}

static uint32_t unwind_blocked(const struct track *track, const struct task_activity *activity)
{
    static struct stack_copy stack;
    if (!activity->pc)
        return 0;
    stack.pc = activity->pc;
    stack.sp = activity->sp;
    stack.size = peek(stack.sp, stack.bytes, BLOCKED_STACK_BYTES);
    /* If the thread has woken meanwhile, the copy may mix two stacks. */
    int64_t cpu_ns;
    if (read_cpu_clock(track->tid, &cpu_ns) && cpu_ns == track->cpu_ns)
        return unwind_stack(&stack);
    return 0;
}

/*
 * Divides the time since the last poll, of which the thread ran for `ran_ns`, between the states
 * seen then and now. Returns the likeliest moment for it to have moved on.
 */
static int64_t divide_interval(struct track *track, int64_t now, int64_t ran_ns, bool waited,
                               enum thread_state state, uint32_t frame)
{
    struct tiling *tiling = &track->tiling;
    int64_t start = tiling->end_ns, length = now - start, middle = start + length / 2;
    bool was_running = track->state == STATE_RUNNING, is_running = state == STATE_RUNNING;
    int64_t queued_ns = 0;
    if (was_running && is_running && !waited)
        track->queued_ns += length - ran_ns; /* known without asking the kernel */
    else if (was_running || is_running)
        queued_ns = recount_queueing(track);
    if (!tasks_are_exact())
        ran_ns = length / 2 * (was_running + is_running);
    if (length - ran_ns < SLIVER_NS)
        ran_ns = length;
    else if (ran_ns < SLIVER_NS)
        ran_ns = 0;
    queued_ns = queued_ns < SLIVER_NS ? 0 : at_most(queued_ns, length - ran_ns);

    if (was_running && is_running && waited && ran_ns < length) {
        /* A whole wait fell between the two polls, so its kind is unknown. */
        tiling_extend(tiling, start + ran_ns / 2, STATE_RUNNING, 0);
        tiling_extend(tiling, now - ran_ns / 2 - queued_ns, STATE_BLOCKED, 0);
        tiling_extend(tiling, now - ran_ns / 2, STATE_QUEUED, 0);
        tiling_extend(tiling, now, STATE_RUNNING, 0);
        return middle;
    }
    if (was_running) {
        int64_t blocked_ns = is_running ? now : start + ran_ns + queued_ns;
        tiling_extend(tiling, start + ran_ns, STATE_RUNNING, 0);
        tiling_extend(tiling, blocked_ns, STATE_QUEUED, 0);
        tiling_extend(tiling, now, state, frame);
        return is_running ? middle : blocked_ns;
    }
    int64_t woke = is_running ? now - ran_ns : middle - ran_ns / 2;
    tiling_extend(tiling, woke, track->state, track->blocked_frame);
    tiling_extend(tiling, woke + ran_ns, STATE_RUNNING, 0);
    tiling_extend(tiling, now, state, frame);
    return woke;
}

static void stop_capturing(struct track *track)
{
    capture_close(track->capture);
    track->capture = NULL;
}

/* A signal must not be left pending on a thread that blocks it: a signalfd would return it. */
static void request_stack(struct track *track, const struct task_status *status, int64_t period_ns)
{
    if (status->blocked_signals & UINT64_C(1) << (CAPTURE_SIGNAL - 1) ||
        (capture_may_interrupt() && track->running_polls < RUNNING_POLLS_BEFORE_RISK)) {
        stop_capturing(track);
        return;
    }
    if (!track->capture)
        track->capture = capture_open(track->tid, task_cpu_clock(track->tid));
    if (track->capture)
        capture_request(track->capture, period_ns / 2);
}

static void collect_stack(struct track *track)
{
    const struct stack_copy *stack = capture_take(track->capture);
    if (stack)
        tiling_add_stack(&track->tiling, (struct sighting){stack->time_ns, unwind_stack(stack)});
}

static bool observe(struct track *track, int64_t period_ns)
{
    struct task_activity activity;
    int64_t previous_cpu_ns = track->cpu_ns;
    /* Counted first, so that a wait which is counted and still lasts shows in the activity. */
    bool was_running = track->state == STATE_RUNNING, waited = was_running && recount_waits(track);
    if (!task_read_activity(track->tid, &activity) || !read_cpu_clock(track->tid, &track->cpu_ns))
        return false;
    int64_t now = clock_now(), ran_ns = track->cpu_ns - previous_cpu_ns;
    bool is_running = activity.state == STATE_RUNNING;
    if (is_running && !was_running)
        recount_waits(track);
    bool moved = ran_ns > 0 || is_running || activity.state != track->state;
    /* A coarse clock does not show every short run. */
    bool may_have_moved = moved || !tasks_are_exact();
    struct python_position position = track->lines.position;
    bool kept_running = is_running && was_running;
    if (may_have_moved && !(kept_running && python_lines_still_hold(&track->lines, now)))
        position = python_lines_locate(&track->lines, track->tid, now);
    uint32_t frame = moved ? unwind_blocked(track, &activity) : track->blocked_frame;

    track->tiling.reach_ns = STACK_REACH_NS + period_ns;
    int64_t moved_ns = divide_interval(track, now, ran_ns, waited, activity.state, frame);
    python_lines_move(&track->lines, track->tid, position, moved_ns);
    awaited_update(&track->awaited,
                   &(struct awaited_poll){track->tid, &activity, track->lines.thread_state, moved,
                                          moved_ns, ran_ns});
    track->state = activity.state;
    track->blocked_frame = frame;
    track->running_polls = is_running ? track->running_polls + 1 : 0;
    collect_stack(track);
    if (!moved)
        return true;
    track->active_ns = now;
    struct task_status status;
    if (task_read_status(track->tid, &status)) {
        track->is_displaced = status.state == 'R' && status.cpu == sched_getcpu();
        request_stack(track, &status, period_ns);
    } else {
        stop_capturing(track);
    }
    return true;
}

/* An idle thread costs one system call now and then. */
static bool poll_idle(struct track *track, int64_t period_ns)
{
    int64_t now = clock_now(), cpu_ns;
    if (now - track->tiling.end_ns < IDLE_POLL_NS && !track->is_main)
        return true;
    if (!read_cpu_clock(track->tid, &cpu_ns))
        return false;
    if (cpu_ns != track->cpu_ns || (!tasks_are_exact() && track->is_main))
        return observe(track, period_ns);
    tiling_extend(&track->tiling, now, track->state, track->blocked_frame);
    stop_capturing(track);
    return true;
}

/* A thread may wait for longer than the spool remembers the ids of its stack. */
static void renew_ids(struct track *track)
{
    struct task_activity activity;
    int64_t now = track->tiling.end_ns;
    tiling_flush(&track->tiling);
    python_lines_move(&track->lines, track->tid,
                      python_lines_locate(&track->lines, track->tid, clock_now()), now);
    if (track->blocked_frame && task_read_activity(track->tid, &activity))
        track->blocked_frame = unwind_blocked(track, &activity);
}

bool track_poll(struct track *track, int64_t period_ns)
{
    track->is_displaced = false;
    if (track->is_ours)
        return read_cpu_clock(track->tid, &track->cpu_ns);
    if (spool_generation_passed(&track->generation))
        renew_ids(track);
    if (!(track_is_idle(track) ? poll_idle(track, period_ns) : observe(track, period_ns)))
        return false;
    int64_t now = track->tiling.end_ns;
    if (track->cpu_ns != track->usage.run_ns &&
        now - track->usage.time_ns >= POLLS_PER_USAGE * period_ns)
        record_usage(track);
    /* A long wait is recorded in ever longer pieces, so that a kill loses little of it. */
    if (now - track->flushed_ns >= FLUSH_NS + (now - track->active_ns) / 16) {
        tiling_flush(&track->tiling);
        python_lines_flush(&track->lines, track->tid, now);
        awaited_flush(&track->awaited, track->tid, now);
        track->flushed_ns = now;
    }
    return true;
}

void track_flush(struct track *track)
{
    if (track->is_ours)
        return;
    tiling_flush(&track->tiling);
    python_lines_flush(&track->lines, track->tid, track->tiling.end_ns);
    awaited_flush(&track->awaited, track->tid, track->tiling.end_ns);
    if (track->cpu_ns != track->usage.run_ns)
        record_usage(track);
}

void track_close(struct track *track)
{
    collect_stack(track);
    track_flush(track);
    stop_capturing(track);
}
