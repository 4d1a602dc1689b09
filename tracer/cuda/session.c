#include "cuda/session.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/record.h"
#include "core/settings.h"
#include "core/spool_control.h"
#include "core/spool_writer.h"
#include "core/sync.h"
#include "core/system.h"
#include "cuda/activity.h"
#include "cuda/buffers.h"
#include "cuda/callbacks.h"
#include "cuda/calls.h"
#include "cuda/detail.h"
#include "cuda/jit.h"
#include "cuda/migration.h"
#include "cuda/nvrtc_version.h"
#include "host/sampler.h"

#define FLUSH_PERIOD (250 * MILLISECOND)
#define REQUEST_PATIENCE (3 * SECOND)

enum {
    FIRST_VERSION_WITH_LOADS = 21, /* 12.3 */
    FIRST_VERSION_WITH_THREAD_BUFFERS = 21,
    FIRST_VERSION_OF_13 = 130000,
    ATTRIBUTE_THREAD_BUFFERS = 9, /* not in every CUPTI 12 header */
    CLOCK_READINGS = 4,
};

enum state {
    UNSTARTED,
    STARTING,
    RECORDING,
    STOPPED,
    INHERITED
};
enum request {
    REQUEST_FLUSH = 1,
    REQUEST_STOP = 2,
    REQUEST_RETIRE = 4
};

static struct {
    _Atomic enum state state;
    atomic_bool requested, yielded, lends_clock, failed;
    _Atomic int64_t flushed_ns; /* when the latest flush began */
    _Atomic pid_t pid;
    atomic_int monitor_id;
    atomic_uint requests; /* each is cleared once it has been served */
    struct bell wake, served;
} session;

bool session_was_requested(void)
{
    return session.requested;
}

bool session_is_inherited(void)
{
    return atomic_load_explicit(&session.state, memory_order_relaxed) == INHERITED;
}

void session_after_fork_in_child(void)
{
    if (session.requested)
        session.state = INHERITED;
    session.requested = false;
}

void session_wake_monitor(void)
{
    bell_ring(&session.wake);
}

int32_t session_monitor_id(void)
{
    return session.monitor_id;
}

/* CUPTI cannot unregister a clock, so this one turns into CUPTI's default for the next client. */
static uint64_t read_timestamp(void)
{
    bool lends = atomic_load_explicit(&session.lends_clock, memory_order_relaxed);
    return (uint64_t)clock_read(lends ? CLOCK_MONOTONIC : CLOCK_REALTIME);
}

static void set_flag(int attribute, uint8_t value)
{
    size_t size = sizeof value;
    cupti.ActivitySetAttribute((CUpti_ActivityAttribute)attribute, &size, &value);
}

static void flush(bool forced)
{
    int64_t start_ns = clock_now();
    cupti.ActivityFlushAll(0);
    if (session.failed)
        return;
    activity_count_dropped();
    activity_report_losses(false);
    if (forced) {
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        activity_count_dropped();
        activity_report_losses(true);
        jit_settle_lookups();
    }
    callbacks_record_launch_count();
    session.flushed_ns = start_ns;
    spool_limit_reach(start_ns);
}

/* Leaves CUPTI as a client expects to find it. It is never finalised: that races with launches. */
static void release_cupti(void)
{
    detail_stop();
    flush(true);
    migration_stop(); /* before a flush, it would lose the GPU's records */
    cupti.Unsubscribe(cupti.subscriber);
    set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 0);
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    session.lends_clock = false;
    spool_limit_reach(0);
    session.state = STOPPED;
}

static void serve(unsigned requests)
{
    if (requests & REQUEST_STOP) {
        release_cupti();
    } else {
        flush(true);
        if (requests & REQUEST_RETIRE) {
            spool_limit_reach(0);
            session.state = STOPPED;
        }
    }
    session.requests &= ~requests;
    bell_ring(&session.served);
}

static void wind_up_after_failure(void)
{
    activity_report_losses(false);
    jit_settle_lookups();
    callbacks_record_launch_count();
    spool_limit_reach(0);
    session.state = STOPPED;
    bell_ring(&session.served);
}

static void *monitor_run(void *unused)
{
    session.monitor_id = thread_id();
    int64_t next_flush_ns = clock_now() + FLUSH_PERIOD;
    while (session.state == RECORDING && !session.failed) {
        unsigned seen = bell_count(&session.wake);
        if (session.requests) {
            serve(session.requests);
            continue;
        }
        if (clock_now() >= next_flush_ns) {
            flush(false);
            spool_say_failure();
            next_flush_ns = clock_now() + FLUSH_PERIOD;
        }
        if (session.failed)
            break;
        detail_review();
        buffers_stock_up();
        bell_wait(&session.wake, seen, next_flush_ns);
    }
    if (session.failed)
        wind_up_after_failure();
    return unused;
}

/* The monitor does the work, so that a driver lock that never comes free cannot hang the caller. */
static void request(enum request wanted)
{
    if (session.state != RECORDING || session.pid != getpid())
        return;
    int64_t deadline = clock_now() + REQUEST_PATIENCE;
    session.requests |= wanted;
    session_wake_monitor();
    for (;;) {
        unsigned seen = bell_count(&session.served);
        if (!(session.requests & wanted) || session.state != RECORDING)
            return;
        if (!bell_wait(&session.served, seen, deadline))
            break;
    }
    session.state = STOPPED;
    record_notice(NOTICE_DROPPED, 1,
                  "an unknown number of last records, counted as one, were lost: CUPTI did not "
                  "hand them over in time");
}

void session_flush(void)
{
    request(REQUEST_FLUSH);
}

/* Runs before the exit handlers of CUPTI and the driver, after which neither may be called. */
static void retire(void)
{
    request(REQUEST_RETIRE);
}

void session_note_failure(int error)
{
    if (session.state == STOPPED || atomic_exchange(&session.failed, true))
        return;
    detail_note_failure(session.flushed_ns);
    /* CUPTI's own text is not asked for, since any call would start it again. */
    record_warning(
        NOTICE_CUPTI_FAILED,
        "CUPTI stopped with fatal error %d: CUDA calls and GPU work are not recorded from here on",
        error);
    session_wake_monitor();
}

void session_step_aside(const char *function)
{
    session.yielded = true;
    if (session.state != RECORDING || session.failed)
        return;
    int saved_errno = errno;
    int64_t start_ns = clock_now();
    request(REQUEST_STOP);
    record_warning(NOTICE_OTHER_PROFILER,
                   "another profiler started in this process (%s): CUDA calls and GPU work are not "
                   "recorded from here on",
                   function);
    record_tracer_cost("leaving CUPTI to another profiler", start_ns);
    errno = saved_errno;
}

static void choose_clock(void)
{
    session.lends_clock = true;
    if (cupti.ActivityRegisterTimestampCallback(read_timestamp) == CUPTI_SUCCESS)
        return;
    /* A delay between the two readings adds to the offset, so the least is the truest. */
    for (int reading = 0; reading < CLOCK_READINGS; reading++) {
        uint64_t theirs = 0;
        cupti.GetTimestamp(&theirs);
        int64_t offset = clock_now() - (int64_t)theirs;
        if (!reading || offset < cupti.clock_offset)
            cupti.clock_offset = offset;
    }
}

static CUptiResult start_recording(void)
{
    choose_clock();
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 1);
    /* As CUPTI 13 does by default, so that threads do not queue for one buffer. */
    if (cupti.version >= FIRST_VERSION_WITH_THREAD_BUFFERS && cupti.version < FIRST_VERSION_OF_13)
        set_flag(ATTRIBUTE_THREAD_BUFFERS, 1);
    calls_learn();
    CUptiResult result = cupti.ActivityRegisterCallbacks(buffers_lend, activity_read_buffer);
    if (result != CUPTI_SUCCESS)
        return result;
    callbacks_enable();
    return detail_start();
}

static bool take_cupti(int64_t driver_start_ns)
{
    if (!session.yielded && !cupti_bind())
        return false;
    CUptiResult result = session.yielded ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                         : callbacks_subscribe(driver_start_ns);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        record_warning(NOTICE_OTHER_PROFILER, "another profiler is running in this process: CUDA "
                                              "calls and GPU work are not recorded");
        return false;
    }
    if (result == CUPTI_SUCCESS && (result = start_recording()) != CUPTI_SUCCESS)
        release_cupti();
    if (result != CUPTI_SUCCESS)
        record_warning(NOTICE_NO_CUPTI, "CUDA is not traced: CUPTI failed to start: %s",
                       cupti_result_text(result));
    return result == CUPTI_SUCCESS;
}

static bool start_monitor(void)
{
    pthread_t monitor;
    session.pid = getpid();
    session.state = RECORDING;
    if (!thread_start(&monitor, "coldspot-cupti", monitor_run, NULL)) {
        release_cupti();
        record_warning(NOTICE_NO_CUPTI, "CUDA is not traced: cannot start a thread");
        return false;
    }
    pthread_detach(monitor);
    atexit(retire);
    return true;
}

static void record_sensor(void)
{
    bool sees_loads = cupti.version >= FIRST_VERSION_WITH_LOADS;
    record_property(PROPERTY_SENSOR, "cupti", sees_loads ? "activity records" : "calls");
    if (!sees_loads)
        record_notice(NOTICE_BLIND_SPOT, 0,
                      "CUPTI before 12.3 has no records of module and kernel loading: they show "
                      "only as slow calls");
}

static void start(int64_t start_ns)
{
    session.requested = true;
    spool_start_writer();
    host_note_cuda();
    /* Frameworks set variables of their own just before they start CUDA. */
    settings_record_environment();
    settings_record_cuda_cache();
    nvrtc_record_version();
    if (take_cupti(start_ns) && start_monitor()) {
        record_sensor();
    } else {
        session.state = STOPPED;
        record_moment(SPOOL_DETAIL, start_ns, DETAIL_OFF);
    }
    record_tracer_cost("starting CUPTI", start_ns);
}

void session_start(int64_t start_ns)
{
    enum state unstarted = UNSTARTED;
    if (atomic_compare_exchange_strong(&session.state, &unstarted, STARTING))
        start(start_ns);
}
