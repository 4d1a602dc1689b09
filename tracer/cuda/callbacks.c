#include "cuda/callbacks.h"

#include <errno.h>

#include "core/record.h"
#include "core/system.h"
#include "cuda/call_switches.h"
#include "cuda/detail.h"
#include "cuda/gate.h"
#include "cuda/migration.h"
#include "cuda/session.h"
#include "frames/lines.h"

#define LAUNCH_COUNT_PERIOD MILLISECOND
#define COLD_ROLES                                                          \
    (ROLES(ROLE_CREATE_CONTEXT) | ROLES(ROLE_ALLOCATE) | ROLES(ROLE_LOAD) | \
     ROLES(ROLE_BEGIN_CAPTURE) | ROLES(ROLE_END_CAPTURE))

/* Not in every CUPTI 12 header. */
enum {
    DOMAIN_STATE = 6,
    STATE_FATAL_ERROR = 1
};

struct state_data {
    CUptiResult result;
};

static struct {
    int32_t tid;
    _Atomic int64_t start_ns;
} driver_init;

static struct {
    _Atomic int64_t total, recorded_total, latest_ns, recorded_ns;
    atomic_bool counting;
} launches;

static atomic_bool has_context;

static THREAD_LOCAL struct {
    int64_t entry_ns;      /* the start of its latest call that might create a context */
    int64_t allocation_ns; /* the start of the one under way */
    int64_t device;
    uint32_t correlations[2]; /* of its latest exit and entry */
    bool in_early_runtime_call, in_context_call, made_context;
} thread;

static void end_driver_init(void)
{
    int64_t start_ns = atomic_exchange(&driver_init.start_ns, 0);
    if (!start_ns)
        return;
    thread.entry_ns = clock_now();
    record_span(&(struct span){.kind = SPAN_DRIVER_INIT,
                               .tid = driver_init.tid,
                               .start_ns = start_ns,
                               .end_ns = thread.entry_ns});
}

static void end_context_init(void)
{
    int64_t now = clock_now();
    record_span(&(struct span){.kind = SPAN_CONTEXT_INIT,
                               .start_ns = thread.entry_ns ? thread.entry_ns : now,
                               .end_ns = now,
                               .value = thread.device});
    thread.entry_ns = 0;
    thread.made_context = false;
    detail_note(COLD_NEW_WORK, now);
}

static void on_context_created(const CUpti_ResourceData *resource)
{
    uint32_t device = 0;
    cupti.GetDeviceId(resource->context, &device);
    thread.device = device;
    thread.made_context = true;
    if (!thread.in_context_call)
        end_context_init();
    if (!atomic_exchange(&has_context, true))
        session_wake_monitor();
}

static void on_context_call(bool entering)
{
    thread.in_context_call = entering;
    if (entering && !(thread.in_early_runtime_call && !has_context))
        thread.entry_ns = clock_now();
    else if (!entering && thread.made_context)
        end_context_init();
    else if (!entering && has_context)
        thread.entry_ns = 0;
}

static void record_launch_total(int64_t time_ns, int64_t total)
{
    if (atomic_exchange(&launches.recorded_total, total) != total)
        record_moment(SPOOL_LAUNCH_COUNT, time_ns, total);
}

/* Both ends of a pause are recorded, since a pause is what a slow step looks like. */
static void count_launch(void)
{
    int64_t now = clock_now();
    int64_t previous_ns = atomic_exchange(&launches.latest_ns, now);
    int64_t total = ++launches.total;
    if (now - launches.recorded_ns < LAUNCH_COUNT_PERIOD)
        return;
    launches.recorded_ns = now;
    detail_note_gpu_use(now);
    if (now - previous_ns > LAUNCH_COUNT_PERIOD / 4)
        record_launch_total(previous_ns, total - 1);
    record_launch_total(now, total);
}

/* The runtime passes a call on to the driver under the same correlation id. */
static bool is_new_call(const CUpti_CallbackData *data)
{
    uint32_t *latest = &thread.correlations[data->callbackSite == CUPTI_API_ENTER];
    bool is_new = *latest != data->correlationId || !data->correlationId;
    *latest = data->correlationId;
    return is_new;
}

static bool failed(const CUpti_CallbackData *data)
{
    const int *result = data->functionReturnValue;
    return result && *result;
}

static void on_capture_call(enum call_role role, const CUpti_CallbackData *data)
{
    bool entering = data->callbackSite == CUPTI_API_ENTER;
    if (!is_new_call(data))
        return;
    if (entering && role == ROLE_BEGIN_CAPTURE)
        detail_note_capture(true);
    else if (!entering && (role == ROLE_END_CAPTURE || failed(data)))
        detail_note_capture(false);
    detail_note(COLD_NEW_WORK, clock_now());
}

static void on_allocation(const struct call *call, const CUpti_CallbackData *data)
{
    bool entering = data->callbackSite == CUPTI_API_ENTER;
    int64_t now = clock_now();
    detail_note(COLD_ALLOCATION, now);
    if (!entering && thread.allocation_ns)
        python_lines_record_own(SPAN_ALLOCATION, thread.allocation_ns);
    thread.allocation_ns = entering ? now : 0;
    if (!entering && strstr(call->name, "Managed") && !failed(data))
        migration_start();
}

static void note_call(const struct call *call, const CUpti_CallbackData *data)
{
    bool entering = data->callbackSite == CUPTI_API_ENTER;
    if (call->domain == CUPTI_CB_DOMAIN_RUNTIME_API && !thread.in_context_call) {
        thread.in_early_runtime_call = entering && !has_context;
        thread.entry_ns = thread.in_early_runtime_call ? clock_now() : 0;
    }
    switch (call->role) {
    case ROLE_LAUNCH:
        if (entering && launches.counting && is_new_call(data))
            count_launch();
        break;
    case ROLE_CREATE_CONTEXT:
        on_context_call(entering);
        break;
    case ROLE_ALLOCATE:
        on_allocation(call, data);
        break;
    case ROLE_LOAD:
        detail_note(COLD_LOAD, clock_now());
        break;
    case ROLE_BEGIN_CAPTURE:
    case ROLE_END_CAPTURE:
        on_capture_call(call->role, data);
        break;
    default:
        break;
    }
}

static void on_call(const struct call *call, const CUpti_CallbackData *data)
{
    if (!call)
        return;
    if (data->callbackSite == CUPTI_API_ENTER)
        gate_enter(call);
    note_call(call, data);
    if (data->callbackSite == CUPTI_API_EXIT)
        gate_leave(call);
}

static void on_fatal_error(const struct state_data *state)
{
    session_note_failure(state ? state->result : CUPTI_ERROR_UNKNOWN);
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data)
{
    (void)unused;
    if (session_is_inherited())
        return;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API)
        on_call(call_at(domain, id), data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED)
        end_driver_init();
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        on_context_created(data);
    else if ((int)domain == DOMAIN_STATE && id == STATE_FATAL_ERROR)
        on_fatal_error(data);
    errno = saved_errno;
}

CUptiResult callbacks_subscribe(int64_t driver_start_ns)
{
    driver_init.tid = thread_id();
    driver_init.start_ns = driver_start_ns;
    return cupti.Subscribe(&cupti.subscriber, on_callback, NULL);
}

void callbacks_enable(void)
{
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    /* A CUPTI that is too old for this refuses it. */
    cupti.EnableCallback(1, cupti.subscriber, (CUpti_CallbackDomain)DOMAIN_STATE,
                         STATE_FATAL_ERROR);
    callbacks_review(0);
}

void callbacks_review(unsigned extra_roles)
{
    unsigned roles = COLD_ROLES | extra_roles | (launches.counting ? ROLES(ROLE_LAUNCH) : 0);
    /* The first context hides in whichever call comes first. */
    roles = has_context ? roles : ALL_ROLES;
    if (calls_hear(roles))
        calls_hear_only(roles);
}

void callbacks_record_launch_count(void)
{
    record_launch_total(launches.latest_ns, launches.total);
}

void callbacks_count_launches(bool counting)
{
    if (launches.counting == counting)
        return;
    callbacks_record_launch_count();
    if (counting)
        record_moment(SPOOL_LAUNCH_COUNT, clock_now(), launches.total);
    launches.counting = counting;
}
