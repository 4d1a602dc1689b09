#include "cuda/calls.h"

#include <fnmatch.h>

#include "core/system.h"
#include "schema/vocabulary.h"

enum {
    MAX_IDS = 1536,
    FREQUENT_QUERY_COUNT = 200,
};

/*
 * Patterns for a name without its "cuda" or "cu" and without suffixes such as _v2 and _ptsz.
 * The first match counts.
 */
static const struct rule {
    const char *pattern;
    enum call_role role;
} rules[] = {
    {"LaunchHostFunc", ROLE_FREQUENT},
    {"Launch*", ROLE_LAUNCH},
    {"GraphLaunch", ROLE_LAUNCH},
    {"Memcpy*Async", ROLE_FREQUENT},
    {"Memcpy*", ROLE_SYNC}, /* a blocking copy may be all that ends a step */
    {"Memset*", ROLE_FREQUENT},
    {"MemPrefetch*", ROLE_FREQUENT},
    {"EventCreate*", ROLE_FREQUENT},
    {"EventRecord*", ROLE_FREQUENT},
    {"EventDestroy", ROLE_FREQUENT},
    {"StreamWaitEvent", ROLE_FREQUENT},
    {"*Synchronize", ROLE_SYNC},

    /* Pool allocations are routine. One that grows the pool shows in its memory record. */
    {"Malloc*Async", ROLE_SETUP},
    {"MemAlloc*Async", ROLE_SETUP},
    {"Malloc*", ROLE_ALLOCATE},
    {"MemAlloc*", ROLE_ALLOCATE},
    {"*HostAlloc", ROLE_ALLOCATE},
    {"*HostRegister", ROLE_ALLOCATE},
    {"MemCreate", ROLE_ALLOCATE},
    {"Array*Create", ROLE_ALLOCATE},
    {"Free*", ROLE_SETUP},
    {"MemFree*", ROLE_SETUP},
    {"*HostUnregister", ROLE_SETUP},
    {"ArrayDestroy", ROLE_SETUP},
    {"MemAddress*", ROLE_SETUP},
    {"MemMap", ROLE_SETUP},
    {"MemUnmap", ROLE_SETUP},
    {"MemRelease", ROLE_SETUP},
    {"MemSetAccess", ROLE_SETUP},
    {"MemPoolCreate", ROLE_SETUP},
    {"MemPoolDestroy", ROLE_SETUP},
    {"MemPoolTrimTo", ROLE_SETUP},
    {"MemPoolSetAttribute", ROLE_SETUP},
    {"MemGetInfo", ROLE_SETUP},
    {"Ipc*MemHandle", ROLE_SETUP},

    {"ModuleLoad*", ROLE_LOAD},
    {"LibraryLoad*", ROLE_LOAD},
    {"FuncLoad", ROLE_LOAD},
    {"Link*", ROLE_LOAD},
    {"ModuleUnload", ROLE_SETUP},
    {"LibraryUnload", ROLE_SETUP},
    {"ModuleGetFunction", ROLE_QUERY},
    {"ModuleGetGlobal", ROLE_QUERY},
    {"LibraryGetKernel", ROLE_QUERY},
    {"LibraryGetModule", ROLE_QUERY},
    {"LibraryGetGlobal", ROLE_QUERY},
    /* The runtime makes these inside a launch, and they surface once launches go unrecorded. */
    {"KernelGetFunction", ROLE_FREQUENT},
    {"KernelSetAttribute*", ROLE_FREQUENT},
    {"Func[GS]etAttribute*", ROLE_QUERY},
    {"GetFuncBySymbol", ROLE_QUERY},
    {"GetSymbolAddress", ROLE_QUERY},
    {"Occupancy*", ROLE_QUERY},
    {"GetDeviceProperties", ROLE_QUERY},

    {"DevicePrimaryCtxRetain", ROLE_CREATE_CONTEXT},
    {"CtxCreate", ROLE_CREATE_CONTEXT},
    {"CtxDestroy", ROLE_SETUP},
    {"InitDevice", ROLE_SETUP},
    {"*Reset", ROLE_SETUP},
    {"*SetLimit", ROLE_SETUP},
    {"*EnablePeerAccess", ROLE_SETUP},
    {"StreamCreate*", ROLE_SETUP},
    {"StreamDestroy", ROLE_SETUP},

    {"StreamBeginCapture*", ROLE_BEGIN_CAPTURE},
    {"StreamEndCapture", ROLE_END_CAPTURE},
    {"GraphInstantiate*", ROLE_LOAD},
    {"GraphUpload", ROLE_SETUP},
    {"GraphExecUpdate", ROLE_SETUP},
    {"GraphExecDestroy", ROLE_SETUP},
};

static const struct domain {
    CUpti_CallbackDomain id;
    CUpti_ActivityKind kind;
    const char *prefix;
} domains[] = {
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_ACTIVITY_KIND_DRIVER, "cu"},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_ACTIVITY_KIND_RUNTIME, "cuda"},
};

static struct call calls[COUNT_OF(domains)][MAX_IDS];

/* The latest stretch of watch, if CUPTI went on recording every call during it. */
static struct {
    _Atomic int64_t start_ns, end_ns;
} unfiltered;

static enum call_role role_of(const char *name, const char *prefix)
{
    /* Since CUDA 13, <<<>>> compiles to __cudaLaunchKernel. */
    if (text_begins(name, "__cudaLaunchKernel"))
        return ROLE_LAUNCH;
    if (!text_begins(name, prefix))
        return ROLE_IGNORED;
    char stem[96] = "";
    name += strlen(prefix);
    size_t length = strcspn(name, "_");
    memcpy(stem, name, length < sizeof stem ? length : sizeof stem - 1);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const char *pattern = rules[i].pattern;
        if ((*pattern == '*' || *pattern == *stem) && fnmatch(pattern, stem, 0) == 0)
            return rules[i].role;
    }
    return ROLE_IGNORED;
}

void calls_learn(void)
{
    for (size_t d = 0; d < COUNT_OF(domains); d++) {
        for (CUpti_CallbackId id = 1; id < MAX_IDS; id++) {
            const char *name = NULL;
            if (cupti.GetCallbackName(domains[d].id, id, &name) != CUPTI_SUCCESS || !name)
                continue;
            calls[d][id].name = name;
            calls[d][id].role = role_of(name, domains[d].prefix);
        }
    }
}

struct call *call_find(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    struct call *call = id < MAX_IDS ? &calls[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id] : NULL;
    return call && call->role != ROLE_IGNORED ? call : NULL;
}

static bool is_wanted(struct call *call, int level)
{
    if (call->role == ROLE_IGNORED || level == DETAIL_OFF)
        return false;
    if (level == DETAIL_FULL)
        return true;
    if (call->role == ROLE_QUERY)
        return call->count < FREQUENT_QUERY_COUNT;
    return call->role < ROLE_QUERY;
}

bool call_is_surplus(struct call *call, int64_t start_ns)
{
    return start_ns < unfiltered.end_ns && start_ns >= unfiltered.start_ns &&
           !is_wanted(call, DETAIL_WATCH);
}

static void note_unfiltered(int level)
{
    bool watching = unfiltered.end_ns == INT64_MAX;
    if (level == DETAIL_WATCH && !watching) {
        unfiltered.start_ns = clock_now();
        unfiltered.end_ns = INT64_MAX;
    } else if (level == DETAIL_FULL && watching) {
        unfiltered.end_ns = clock_now();
    }
}

/* Without per-call switches a kind stays on throughout: it does not survive being toggled. */
static CUptiResult record_whole_kinds(int level)
{
    static bool enabled;
    CUptiResult result = CUPTI_SUCCESS;
    note_unfiltered(level);
    if (enabled == (level != DETAIL_OFF))
        return result;
    enabled = !enabled;
    for (size_t d = 0; d < COUNT_OF(domains) && !result; d++)
        result = (enabled ? cupti.ActivityEnable : cupti.ActivityDisable)(domains[d].kind);
    return result;
}

CUptiResult calls_record_at(int level)
{
    if (!cupti.ActivityEnableDriverApi || !cupti.ActivityEnableRuntimeApi)
        return record_whole_kinds(level);
    CUptiResult first_error = CUPTI_SUCCESS;
    bool any_switched = false;
    for (size_t d = 0; d < COUNT_OF(domains); d++) {
        for (CUpti_CallbackId id = 1; id < MAX_IDS; id++) {
            struct call *call = &calls[d][id];
            if (call->recorded == is_wanted(call, level))
                continue;
            call->recorded = !call->recorded;
            CUptiResult result = domains[d].id == CUPTI_CB_DOMAIN_RUNTIME_API
                                     ? cupti.ActivityEnableRuntimeApi(id, call->recorded)
                                     : cupti.ActivityEnableDriverApi(id, call->recorded);
            any_switched |= result == CUPTI_SUCCESS;
            first_error = first_error ? first_error : result;
        }
    }
    return any_switched ? CUPTI_SUCCESS : first_error;
}

void calls_enable_callbacks(enum call_role role, bool enable)
{
    for (size_t d = 0; d < COUNT_OF(domains); d++)
        for (CUpti_CallbackId id = 1; id < MAX_IDS; id++)
            if (calls[d][id].role == role)
                cupti.EnableCallback(enable, cupti.subscriber, domains[d].id, id);
}
