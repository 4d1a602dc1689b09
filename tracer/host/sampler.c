#include "host/sampler.h"

#include <stdatomic.h>
#include <unistd.h>

#include "core/peek.h"
#include "core/record.h"
#include "core/spool_shared.h"
#include "core/spool_writer.h"
#include "core/sync.h"
#include "core/system.h"
#include "host/cpus.h"
#include "host/program.h"
#include "host/track.h"
#include "host/wakes.h"

#define COLD_PERIOD_NS MILLISECOND
#define STEADY_PERIOD_NS (5 * MILLISECOND)
#define LONGEST_PERIOD_NS (100 * MILLISECOND)
#define COLD_LASTS_NS (20 * SECOND)
#define LIST_NS (50 * MILLISECOND)
#define DEADLINE_NS (250 * MILLISECOND)

enum {
    FIRST_TRACKS = 1024,
    /* Polling all threads takes at most this part of one core, and so do the extra polls. */
    COLD_PERIOD_PER_COST = 5,
    STEADY_PERIOD_PER_COST = 50,
    AVERAGED_POLLS = 32,
};

/* The sampler's usual CPU time for a poll, and the part of it for which the program had to wait. */
struct poll_cost {
    int64_t total_ns, taken_ns;
    int64_t leading_ns; /* of the total, for the leading threads */
};

/* How often all threads are polled, and how many polls the leading ones get in that time. */
struct pace {
    int64_t period_ns, leading_polls;
};

static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static pthread_key_t main_thread_key;
static bool has_main_thread_key;
static atomic_bool running, pausing, retired, steady;
static int32_t sampler_tid;
static _Atomic int64_t cold_ns;
static atomic_uint flushes_asked, flushes_done;
static struct bell wake, flushed;

/* These belong to the sampler's thread, and outlast a pause. */
static struct track *tracks;
static size_t track_count, track_capacity, next_listed;
static int64_t listed_ns; /* when the list of threads was last known to be whole */

static bool grow_tracks(void)
{
    size_t capacity = track_capacity ? 2 * track_capacity : FIRST_TRACKS;
    struct track *larger = pages_allocate(capacity * sizeof *tracks);
    if (!larger)
        return false;
    for (size_t i = 0; i < track_count; i++)
        larger[i] = tracks[i];
    pages_free(tracks, track_capacity * sizeof *tracks);
    tracks = larger;
    track_capacity = capacity;
    return true;
}

/* Tracks are in the order in which the kernel lists threads, so a search mostly ends at once. */
static void add_track(int32_t tid)
{
    if (tid == sampler_tid)
        return;
    for (size_t tried = 0; tried < track_count; tried++)
        if (tracks[next_listed++ % track_count].tid == tid)
            return;
    if (track_count < track_capacity || grow_tracks())
        track_open(&tracks[track_count++], tid, listed_ns);
    else
        spool_shared_notice(NOTICE_UNTRACED, 0,
                            "some threads were not sampled, for lack of memory");
}

/* The census misses a thread that begins as another ends, so a thorough look lists now and then. */
static void find_new_threads(bool some_ended, bool is_thorough)
{
    static uint64_t last_census;
    static int64_t next_list_ns;
    int64_t now = clock_now();
    uint64_t census = tasks_census();
    if (census != last_census || some_ended || (is_thorough && now >= next_list_ns) || !listed_ns) {
        next_listed = 0;
        tasks_list(add_track);
        last_census = census;
        next_list_ns = now + LIST_NS;
    }
    listed_ns = now;
}

/* Polls the leading threads, or the others. */
static void poll_tracks(bool leading, int64_t period_ns)
{
    size_t count_before = track_count;
    track_count = 0;
    for (size_t i = 0; i < count_before; i++) {
        if (track_leads(&tracks[i]) == leading && !track_poll(&tracks[i], period_ns)) {
            track_close(&tracks[i]);
            continue;
        }
        if (track_count++ != i)
            tracks[track_count - 1] = tracks[i];
    }
}

static bool any_is_active(void)
{
    for (size_t i = 0; i < track_count; i++)
        if (!track_is_idle(&tracks[i]))
            return true;
    return false;
}

static void note_cost(struct poll_cost *usual, int64_t leading_ns, int64_t others_ns)
{
    int64_t cost_ns = leading_ns + others_ns;
    bool displaced = false;
    for (size_t i = 0; i < track_count; i++)
        displaced |= tracks[i].is_displaced;
    /* gVisor shows no real CPU numbers. */
    int64_t taken_ns = displaced && tasks_are_exact() ? cost_ns : 0;
    usual->total_ns += (cost_ns - usual->total_ns) / AVERAGED_POLLS;
    usual->taken_ns += (taken_ns - usual->taken_ns) / AVERAGED_POLLS;
    usual->leading_ns += (leading_ns - usual->leading_ns) / AVERAGED_POLLS;
}

static struct pace choose_pace(struct poll_cost cost)
{
    int64_t calm_ns = clock_now() - cold_ns;
    int64_t period_ns = at_least(COLD_PERIOD_NS, COLD_PERIOD_PER_COST * cost.total_ns);
    /* A cold run's larger share comes only out of time that the program does not want. */
    period_ns = at_least(period_ns, STEADY_PERIOD_PER_COST * cost.taken_ns);
    if (steady || !any_is_active() || calm_ns > COLD_LASTS_NS)
        period_ns = at_least(STEADY_PERIOD_NS, STEADY_PERIOD_PER_COST * cost.total_ns);
    period_ns = at_most(period_ns, LONGEST_PERIOD_NS);

    /* A large pool must not blur the threads that run the steps. */
    int64_t leading_ns = at_least(STEADY_PERIOD_NS, STEADY_PERIOD_PER_COST * cost.leading_ns);
    return (struct pace){period_ns, at_least(period_ns / leading_ns, 1)};
}

/* Returns the CPU time that it spent on the other threads, and on listing them. */
static int64_t poll_threads(struct pace pace, bool others_too)
{
    size_t count_before = track_count;
    poll_tracks(true, pace.period_ns / pace.leading_polls);
    int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (others_too)
        poll_tracks(false, pace.period_ns);
    find_new_threads(track_count < count_before, others_too);
    int64_t others_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    wakes_record();
    return others_ns;
}

/* Waits out one period, in which the leading threads get their extra polls. */
static void await_next_poll(struct pace pace, unsigned rings)
{
    for (int64_t poll = 1;; poll++) {
        if (bell_wait(&wake, rings, clock_now() + pace.period_ns / pace.leading_polls) ||
            poll == pace.leading_polls)
            return;
        poll_threads(pace, false);
    }
}

static void serve_flushes(unsigned asked)
{
    if (asked == flushes_done)
        return;
    for (size_t i = 0; i < track_count; i++)
        track_flush(&tracks[i]);
    flushes_done = asked;
    bell_ring(&flushed);
}

static bool prepare_thread(void)
{
    /* In a shared table, our files would take descriptors that the program is about to use. */
    if (!thread_isolate_descriptors() || !tasks_open()) {
        record_notice(NOTICE_BLIND_SPOT, 0,
                      "Threads were not sampled: that needs /proc and close_range (Linux 5.9)");
        return false;
    }
    bool can_peek = peek_open();
    if (listed_ns)
        return true;
    cpus_record();
    if (tasks_are_exact())
        record_property(PROPERTY_SENSOR, "waits", "channels and wakes");
    bool stacks = can_peek && capture_install();
    record_property(PROPERTY_SENSOR, "samples", stacks ? "states and stacks" : "states");
    find_new_threads(false, true);
    return true;
}

static void *sample(void *unused)
{
    sampler_tid = thread_id();
    if (!prepare_thread())
        retired = true;
    struct pace pace = {COLD_PERIOD_NS, 1};
    struct poll_cost usual_cost = {0};
    int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    while (!retired) {
        unsigned rings = bell_count(&wake), asked = flushes_asked;
        int64_t others_ns = poll_threads(pace, true);
        serve_flushes(asked);
        if (pausing || !spool_is_recording())
            break;
        int64_t previous_cpu_ns = cpu_ns;
        cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        note_cost(&usual_cost, (cpu_ns - previous_cpu_ns - others_ns) / pace.leading_polls,
                  others_ns);
        pace = choose_pace(usual_cost);
        await_next_poll(pace, rings);
    }
    if (!pausing) {
        retired = true;
        wakes_watch(false);
    }
    flushes_done = flushes_asked;
    bell_ring(&flushed);
    return unused;
}

void sampler_start(void)
{
    lock_acquire(&control);
    if (!running && !retired && spool_is_recording()) {
        cold_ns = cold_ns ? cold_ns : clock_now();
        pausing = false;
        wakes_watch(true);
        spool_start_writer();
        running = thread_start(&thread, "coldspot-sample", sample, NULL);
    }
    lock_release(&control);
}

void sampler_pause(void)
{
    lock_acquire(&control);
    if (running) {
        pausing = true;
        bell_ring(&wake);
        thread_join(thread, &sampler_tid);
        running = false;
    }
    lock_release(&control);
}

/* After main() calls pthread_exit, the process ends with its last thread: that must not be us. */
static void retire(void *unused)
{
    (void)unused;
    host_stop();
    retired = true;
    sampler_pause();
    spool_retire_writer();
}

/* A forked child's main thread is whichever one forked. */
static void retire_with_main_thread(void)
{
    if (has_main_thread_key && thread_id() == getpid())
        pthread_setspecific(main_thread_key, &main_thread_key);
}

void host_start(void)
{
    has_main_thread_key = pthread_key_create(&main_thread_key, retire) == 0;
    retire_with_main_thread();
    if (program_is_built_for_cuda())
        sampler_start();
}

void host_note_cuda(void)
{
    host_note_cold();
    sampler_start();
}

void host_note_cold(void)
{
    int64_t now = clock_now();
    if (now - atomic_exchange(&cold_ns, now) > COLD_LASTS_NS)
        bell_ring(&wake);
}

void host_set_steady(bool is_steady)
{
    if (atomic_exchange(&steady, is_steady) && !is_steady)
        bell_ring(&wake);
}

void host_after_fork_in_child(void)
{
    lock_reset(&control);
    /* A loader may fork its workers anew for each epoch, and that is no cold start. */
    cold_ns = steady ? clock_now() - COLD_LASTS_NS : 0;
    running = steady = false;
    flushes_done = flushes_asked;
    /* The sampler may have been amid moving them. */
    tracks = NULL;
    track_count = track_capacity = 0;
    listed_ns = 0;
    capture_reset();
    wakes_reset();
    unwind_reset();
    python_lines_reset();
    retire_with_main_thread();
}

void host_stop(void)
{
    if (!running)
        return;
    unsigned ticket = ++flushes_asked;
    int64_t deadline = clock_now() + DEADLINE_NS;
    bell_ring(&wake);
    for (;;) {
        unsigned rings = bell_count(&flushed);
        if (retired || flushes_done >= ticket || !bell_wait(&flushed, rings, deadline))
            return;
    }
}
